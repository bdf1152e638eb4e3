import re
from xml.etree import ElementTree

import jax

from jaxrl.envs.bridge.diagram import calls_of
from tests.envs.bridge import games
from tests.envs.bridge.games import SUITS_DEAL, actions

OPENING = SUITS_DEAL + actions("Pass 1H X XX Pass Pass Pass S2 CA D2 H2 HA")


def test_a_position_prints_as_a_diagram():
    assert (
        str(games.position(OPENING, 1, True, False))
        == """\
Dealer: East. Vulnerable: NS.

                North
                S -
                H -
                D -
                C KQJT98765432
West                            East
S AKQJT9876543                  S -
H -                             H -
D -                             D AKQJT9876543
C -                             C -
                South
                S -
                H KQJT9876543
                D -
                C -

West   North  East   South
              Pass   1H
X      XX     Pass   Pass
Pass

Lead   West   North  East   South
West   S2     CA     D2     H2
South                       HA

Contract: 1HXX by South. Declarer has 1 of 1 tricks. West to play."""
    )


def test_the_last_line_says_how_things_stand():
    data = games.recorded("games")
    row = data["score_ns"].argmax()
    ended = data["trajectories"][row], *(values[row] for values in games.conditions(data))
    text, dealt = (str(games.position(ended[0][:stop], *ended[1:])) for stop in (None, 52))
    assert text.endswith(f"North-South score +{data['score_ns'][row]}.")
    assert text.split("\n\n")[1] == dealt.split("\n\n")[1]  # the hands are shown again
    assert str(games.position(SUITS_DEAL[:10])).endswith("42 cards are still to be dealt.")
    assert str(games.position(SUITS_DEAL + [52] * 4)).endswith("Passed out.")
    assert "Action 52 was illegal." in str(games.position([*SUITS_DEAL, 53]))


def test_every_auction_is_recovered_from_its_bits():
    data = games.recorded("games")
    states = games.replay(data["trajectories"], *games.conditions(data))
    for row, trajectory in enumerate(data["trajectories"]):
        assert calls_of(games.take(states, row)) == trajectory[trajectory >= 52].tolist()


def test_a_notebook_gets_html_with_suit_symbols():
    html = games.position(OPENING, 1)._repr_html_()
    text = " ".join(ElementTree.fromstring(html).itertext())
    assert re.search(r"South ♠ +- ♥ +KQJT9876543", text) and "1HXX by South" in text


def test_batches_and_shapes_fall_back_on_their_fields():
    batch = games.replay([OPENING, OPENING], 1)
    for states in (batch, jax.eval_shape(lambda state: state, games.take(batch, 0))):
        assert str(states).startswith("BridgeState(") and states._repr_html_() is None
