import chex
import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jaxrl
from jaxrl.envs import bridge
from jaxrl.testing import check_env
from tests.envs.bridge import games
from tests.envs.bridge.games import SUITS_DEAL, actions, conditions, random_games


def random_positions(seed):
    """Each random game, cut anywhere after its deal."""
    data = random_games()
    lengths = np.random.default_rng(seed).integers(52, (data["trajectories"] >= 0).sum(1) + 1)
    return games.cut(data["trajectories"], lengths), *conditions(data)


def test_the_contract_of_an_env():
    check_env(games.ENV)


@pytest.mark.slow
def test_the_contract_with_every_option_in_float64(float64):
    options = {"dealer": 2, "vul_ns": True, "vul_ew": False, "reward": "imps"}
    env = jaxrl.make("bridge", observation="features", **options)
    check_env(env)
    state = env.reset(jax.random.key(0))
    assert (state.current_player, state.vul_ns, state.vul_ew) == (2, True, False)
    assert env.step(state, 0).reward.tolist() == [-24, 24, -24, 24]


def test_reset_deals_fairly():
    data = random_games()
    deals = data["trajectories"][:, :52]
    assert_array_equal(np.sort(deals), np.broadcast_to(np.arange(52), deals.shape))
    counts = (np.argsort(deals)[..., None] % 4 == np.arange(4)).sum(0)
    chi_square = ((counts - games.ROWS / 4) ** 2 / (games.ROWS / 4)).sum()
    assert 100 < chi_square < 220  # 153 degrees of freedom, and 3 deviations either way
    assert len(set(zip(*conditions(data), strict=True))) == 16


def test_random_games_agree_with_open_spiel():
    pyspiel = pytest.importorskip("pyspiel", reason="needs OpenSpiel: pip install '.[dev]'")
    data = random_games()
    trajectories, dealer, vul_ns, vul_ew = random_positions(seed=0)
    states = games.replay(trajectories, dealer, vul_ns, vul_ew)
    masks, seen = games.mask(states), games.observe(states, states.current_player.astype(np.int8))
    scores = np.asarray(bridge.score_ns(data["states"]))
    for row, turn in enumerate(dealer):
        # OpenSpiel observes correctly only when North deals, so the table is turned to suit it.
        own, other = (vul_ew[row], vul_ns[row]) if turn % 2 else (vul_ns[row], vul_ew[row])
        options = {"dealer_vul": bool(own), "non_dealer_vul": bool(other)}
        options |= {"use_double_dummy_result": False, "num_tricks_in_observation": 13}
        theirs = pyspiel.load_game("bridge", options).new_initial_state()
        whole = data["trajectories"][row]
        turned = [*np.roll(whole[:52].reshape(13, 4), -turn, 1).ravel(), *whole[52:]]
        stop = (trajectories[row] >= 0).sum()
        for action in turned[:stop]:
            theirs.apply_action(action)
        assert theirs.legal_actions() == np.flatnonzero(masks[row]).tolist()
        if not theirs.is_terminal():
            assert theirs.current_player() == (states.current_player[row] - turn) % 4
            ours = seen["play" if states.num_played[row] else "auction"][row]
            assert_array_equal(theirs.observation_tensor()[4 : 4 + len(ours)], ours)
        for action in turned[stop : (whole >= 0).sum()]:
            theirs.apply_action(action)
        assert theirs.returns()[0] == scores[row] * (-1) ** turn


def test_rotating_the_seats_changes_nothing():
    trajectories, dealer, vul_ns, vul_ew = random_positions(seed=1)
    turn = (1 + np.arange(games.ROWS) % 3).astype(np.int8)
    comes_from = (np.arange(4) - turn[:, None]) % 4
    turned = trajectories.copy()
    deals = trajectories[:, :52].reshape(-1, 13, 4)
    turned[:, :52] = np.take_along_axis(deals, comes_from[:, None], 2).reshape(-1, 52)
    sides = np.where(turn % 2, (vul_ew, vul_ns), (vul_ns, vul_ew))
    before = games.replay(trajectories, dealer, vul_ns, vul_ew)
    after = games.replay(turned, (dealer + turn) % 4, *sides)
    observer = (np.arange(games.ROWS) % 4).astype(np.int8)
    chex.assert_trees_all_equal(
        games.observe(before, observer), games.observe(after, (observer + turn) % 4)
    )
    assert_array_equal(games.mask(before), games.mask(after))
    assert_array_equal(np.take_along_axis(before.reward, comes_from, 1), after.reward)


@pytest.mark.parametrize(
    "observation", ["original", pytest.param("features", marks=pytest.mark.slow)]
)
def test_moving_hidden_cards_changes_no_observation(observation):
    observe = games.observe
    if observation == "features":
        observe = games.in_batches(jaxrl.make("bridge", observation=observation).observe)
    states, random = games.replay(*random_positions(seed=4)), np.random.default_rng(0)
    observer = random.integers(4, size=games.ROWS).astype(np.int8)
    deals, unplayed = np.array(states.deal), np.asarray(states.hands).any(1)
    dummy = np.where(states.num_played > 0, states.declarer ^ 2, observer)
    for deal, hidden in zip(
        deals, unplayed & (deals != observer[:, None]) & (deals != dummy[:, None]), strict=True
    ):
        deal[hidden] = random.permutation(deal[hidden])
    moved = games.in_batches(bridge.with_deal)(states, deals)
    assert (moved.hand_words != states.hand_words).any((1, 2)).mean() > 0.9
    chex.assert_trees_all_equal(observe(states, observer), observe(moved, observer))


def test_the_play_observation_starts_with_the_contract():
    bidding, leading = (SUITS_DEAL + actions(calls) for calls in ("1C Pass", "1C Pass Pass Pass"))
    seen = games.observe(games.replay([bidding, leading]), np.int8([1, 1]))["play"]
    assert not seen[0].any()
    east = 21 + np.arange(1, 52, 4)
    assert np.flatnonzero(seen[1]).tolist() == [0, 7, 12, 15 + 3, 19, *east, 2829, 2842]


def test_every_action_outside_the_mask_forfeits():
    states = games.replay(*random_positions(seed=5))
    states = games.take(states, ~states.terminated)
    tried = np.random.default_rng(0).integers(-2, 93, len(states.turn)).astype(np.int8)
    legal = np.pad(games.mask(states), ((0, 0), (0, 5)))[np.arange(len(tried)), tried]
    after = games.step(states, tried)
    assert 20 < legal.sum() < len(legal) - 20
    assert_array_equal(after.first_illegal, np.where(legal, -1, 52 + states.step_count))
    before, after = games.take((states, after), ~legal)
    assert after.terminated.all() and not games.mask(after).any()
    assert_array_equal(after.hand_words, before.hand_words)
    offends = np.arange(4) % 2 == before.turn[:, None] % 2
    assert_array_equal(after.reward, np.where(offends, -7600, 7600))


def test_replay_halts_before_the_first_illegal_action():
    contract = SUITS_DEAL + actions("1NT Pass Pass Pass")
    revoke = [1, 0, *SUITS_DEAL[2:], *contract[52:]]  # East now has the two of clubs
    cases = [
        ([0, 1, 2, 1, 4], 3),
        ([0, 1, 52], 2),
        ([0, -1, 2], 1),
        (SUITS_DEAL + actions("X"), 52),
        (SUITS_DEAL + actions("1D 1C 1H"), 53),
        (SUITS_DEAL + actions("1C Pass X"), 54),
        (SUITS_DEAL + actions("1C XX"), 53),
        (SUITS_DEAL + actions("1C X X"), 54),
        (SUITS_DEAL + actions("1C D2"), 53),
        (SUITS_DEAL + actions("Pass Pass Pass Pass Pass"), 56),
        ([*SUITS_DEAL, 52, -1, 52], 53),
        ([*SUITS_DEAL, 90], 52),
        ([*SUITS_DEAL, -2], 52),
        (contract + actions("C2"), 56),
        (contract + actions("Pass"), 56),
        (revoke + actions("D3 H2 S2 C3"), 59),
    ]
    halted = games.replay([trajectory for trajectory, _ in cases])
    before = games.replay([trajectory[:place] for trajectory, place in cases])
    assert halted.first_illegal.tolist() == [place for _, place in cases]
    chex.assert_trees_all_equal(halted.replace(first_illegal=before.first_illegal), before)
    assert (before.first_illegal == -1).all()


def test_replay_equals_stepping():
    data = random_games()
    replayed = games.replay(data["trajectories"], *conditions(data))
    chex.assert_trees_all_equal(replayed.replace(reward=0), data["states"].replace(reward=0))


def test_dropping_the_play_keeps_the_deal_and_calls():
    auction = SUITS_DEAL + actions("1NT Pass Pass Pass")
    rows = [auction + actions("D2 H2"), [*auction, -1, -1], SUITS_DEAL + [52] * 4 + [-1, -1]]
    assert bridge.drop_play(rows).tolist() == [rows[1], rows[1], rows[2]]
    assert bridge.drop_play(rows[0]).tolist() == rows[1]


def test_actions_have_names():
    names = [bridge.action_name(action) for action in range(90)]
    assert [names[i] for i in (0, 51, 52, 53, 54, 55, 89)] == "C2 SA Pass X XX 1C 7NT".split()  # noqa: SIM905
    assert [bridge.action_id(name.lower()) for name in names] == list(range(90))
    assert actions("♥10 2c c2 3n") == [34, 60, 0, 69]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jaxrl.make("bridge", dealer=4), "dealer must be a seat from 0"),
        (lambda: jaxrl.make("bridge", dealer="N"), "dealer must be a seat .*, not 'N'"),
        (lambda: jaxrl.make("bridge", dealer=[0, 1]), "one value each"),
        (lambda: jaxrl.make("bridge", vul_ns="no"), "vul_ns must be True or False"),
        (lambda: jaxrl.make("bridge", observation="all"), "observation must be one of"),
        (lambda: jaxrl.make("bridge", reward="mp"), "reward must be one of"),
        (lambda: bridge.replay(np.zeros((2, 60), int)), "use jax.vmap"),
        (lambda: bridge.replay([0.5]), "must be integers"),
        (lambda: bridge.replay([0], dealer=-1), "dealer must be a seat"),
        (lambda: bridge.action_name(-1), "from 0 to 89"),
        (lambda: bridge.action_id("8C"), "neither a call"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
