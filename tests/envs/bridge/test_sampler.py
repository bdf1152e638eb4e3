import collections
import functools
import itertools

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from jaxrl.envs import bridge
from tests.envs.bridge import games

KEY, DRAWS = jax.random.key(0), 4000
MARGIN = 4.5 * 0.5 / DRAWS**0.5  # standard errors of a frequency, for hundreds of comparisons


@functools.cache
def after(num_cards):
    """Recorded games that were not passed out, stopped after some cards."""
    data = games.recorded("games")
    data = games.take(
        {k: data[k] for k in ("trajectories", "dealer", "vul_ns", "vul_ew")}, data["level"] > 0
    )
    trajectories = games.cut(
        data["trajectories"], (data["trajectories"] >= 0).sum(1) - 52 + num_cards
    )
    return trajectories, games.replay(trajectories, *games.conditions(data))


def draw(state, beliefs):
    return np.asarray(bridge.sample_deals(KEY, state, beliefs, DRAWS))


def frequencies(deals, state):
    others = (state.current_player + np.arange(1, 4)) % 4
    return (deals[:, None] == others[:, None]).mean(0)


def as_trajectories(deals, trajectories):
    """Each trajectory with its deal replaced."""
    dealt = np.argsort(deals, axis=1).reshape(-1, 4, 13).transpose(0, 2, 1).reshape(-1, 52)
    return np.hstack([dealt, trajectories[:, 52:]])


def mixture(state, seed):
    """Sharp but consistent beliefs: the marginals of a few shuffles of the hidden cards."""
    random, deals = np.random.default_rng(seed), np.tile(state.deal, (5, 1))
    hidden = deals[0] != state.current_player
    deals[:, hidden] = random.permuted(deals[:, hidden], axis=1)
    return frequencies(deals[[0, 0, 0, 0, 0, 1, 1, 2, 3, 4]], state)


@pytest.mark.parametrize("seed", range(3))
def test_draws_follow_the_marginals(seed):
    state = games.take(after(0)[1], seed)
    beliefs = mixture(state, seed)
    deals = draw(state, beliefs)
    assert ((deals[..., None] == np.arange(4)).sum(1) == 13).all()
    assert np.abs(frequencies(deals, state) - beliefs).max() < MARGIN
    assert len(set(map(bytes, deals))) > 0.99 * DRAWS


def possible_deals(trajectory, state):
    """Every placing of the hidden cards under which the play so far was legal."""
    deal, unplayed = np.array(state.deal), np.asarray(state.hands).any(0)
    hidden = unplayed & (deal != state.current_player) & (deal != state.declarer ^ 2)
    placings = sorted(set(itertools.permutations(deal[hidden])))
    deals = np.tile(deal, (len(placings), 1))
    deals[:, hidden] = placings
    rows = as_trajectories(deals, np.tile(trajectory, (len(deals), 1)))
    return deals[games.replay(rows, state.dealer).first_illegal == -1]


@pytest.mark.slow
@pytest.mark.parametrize("num_cards", [38, 45])
def test_endings_match_an_enumeration(num_cards):
    trajectories, states = after(num_cards)
    in_doubt = 0
    for row in range(5):
        state = games.take(states, row)
        possible = possible_deals(trajectories[row], state)
        in_doubt += len(possible) > 1
        counts = collections.Counter(map(bytes, draw(state, None)))
        assert set(counts) == set(map(bytes, possible))
        assert np.abs(np.array([*counts.values()]) / DRAWS - 1 / len(possible)).max() < MARGIN

        uneven = np.random.default_rng(row).choice(len(possible), 3)
        beliefs = frequencies(np.concatenate([possible, *[possible[uneven]] * 5]), state)
        assert np.abs(frequencies(draw(state, beliefs), state) - beliefs).max() < MARGIN
    assert in_doubt >= 2


@pytest.mark.slow
def test_any_beliefs_give_deals_that_fit_the_play():
    random, count = np.random.default_rng(0), 16
    data = games.take(games.random_games(), slice(count))
    lengths = random.integers(52, (data["trajectories"] >= 0).sum(1) + 1)
    trajectories = games.cut(data["trajectories"], lengths)
    states = games.replay(trajectories, *games.conditions(data))
    # Beliefs that contradict the hand sizes and the voids, down to all zeros.
    beliefs = (random.random((count, 3, 52)) < random.random((count, 3, 1)) ** 3) * 1.0
    beliefs[:3] = np.eye(3)[..., None]
    player = random.integers(4, size=count).astype(np.int8)
    sample = jax.jit(jax.vmap(lambda s, b, p: bridge.sample_deals(KEY, s, b, 1, p)[0]))
    deals = np.asarray(sample(states, beliefs, player))

    assert ((deals[..., None] == np.arange(4)).sum(1) == 13).all()
    imagined = games.replay(as_trajectories(deals, trajectories), *games.conditions(data))
    assert (imagined.first_illegal == -1).all()
    for name, seen in games.observe(imagined, player).items():
        assert_array_equal(seen, games.observe(states, player)[name])
    # The imagined position differs in its hidden cards alone, so it must give the same draws.
    assert_array_equal(sample(imagined, beliefs, player), deals)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beliefs": np.ones((52, 3))}, "must have shape"),
        ({"beliefs": -np.ones((3, 52))}, "beliefs must be"),
        ({"beliefs": np.full((3, 52), np.nan)}, "beliefs must be"),
        ({"num_deals": 0}, "num_deals must be"),
        ({"player": 5}, "player must be a seat"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        bridge.sample_deals(KEY, games.take(after(0)[1], 0), **options)
