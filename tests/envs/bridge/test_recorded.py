"""Exact agreement with the values recorded from bridge_learning and OpenSpiel."""

import numpy as np
from numpy.testing import assert_array_equal

from jaxrl.envs import bridge
from tests.envs.bridge import games
from tests.envs.bridge.games import conditions, recorded

LABELS = ("s", "belief", "belief_he", "belief_he_one_hot")


def test_scores_and_imps():
    data = recorded("scoring")
    level, *others = np.indices(data["score"].shape)
    assert_array_equal(bridge.duplicate_score(level + 1, *others), data["score"])
    assert_array_equal(bridge.imps(data["imp_difference"]), data["imp"])


def test_whole_games_by_replay():
    data = recorded("games")
    states = games.replay(data["trajectories"], *conditions(data))
    assert states.terminated.all() and (states.first_illegal == -1).all()
    for name, values in vars(bridge.contract(states)).items():
        assert_array_equal(values, data[name], name)
    assert_array_equal(states.declarer_tricks, data["declarer_tricks"])
    assert_array_equal(bridge.score_ns(states), data["score_ns"])
    assert_array_equal(states.reward, np.outer(data["score_ns"], [1, -1, 1, -1]))


def test_whole_games_step_by_step_from_an_empty_table():
    data = recorded("games")
    states = games.replay(data["trajectories"][:, :0], *conditions(data))
    returns = 0
    for index, actions in enumerate(data["trajectories"].T):
        live, legal = actions >= 0, games.mask(states)
        assert_array_equal(states.terminated, ~live)
        if index < 52:
            assert (states.current_player == -1).all() and (legal.sum(1) == 52 - index).all()
        else:
            assert_array_equal(legal, data["legal_mask"][:, index])
            expected = np.where(live, data["current_player"][:, index], -4)
            assert_array_equal(states.current_player, expected)
        states = games.step(states, actions)
        returns += states.reward
    assert states.terminated.all() and not states.truncated.any()
    assert_array_equal(returns, np.outer(data["score_ns"], [1, -1, 1, -1]))


def test_auctions_in_the_env():
    data = recorded("belief")
    states = games.replay(data["trajectories"], *conditions(data))
    assert_array_equal(states.phase, data["phase"])
    assert_array_equal(states.current_player, data["current_player"])
    assert_array_equal(games.mask(states), data["legal_mask"])
    assert_array_equal(games.observe(states, data["observer"])["auction"], data["s"])


def test_belief_samples():
    data = recorded("belief")
    dataset = bridge.BeliefData.from_trajectories(
        data["trajectories"], *conditions(data), observer=data["observer"]
    )
    samples = dataset.all_data()
    assert tuple(sorted(samples)) == tuple(sorted(LABELS))
    for name in LABELS:
        assert samples[name].dtype == np.float32
        assert_array_equal(samples[name], data[name], name)
    to_act = data["kind"] <= 2
    assert_array_equal(np.asarray(dataset.at().observer)[to_act], data["observer"][to_act])


def test_play_observations():
    data = recorded("play")
    states = games.replay(data["trajectories"], *conditions(data))
    assert_array_equal(states.current_player, data["current_player"])
    assert_array_equal(states.turn != states.current_player, data["dummy_to_play"])
    assert_array_equal(states.declarer_tricks, data["declarer_tricks"])
    assert_array_equal(games.mask(states), data["legal_mask"])
    seen = games.observe(states, data["observer"])
    assert_array_equal(seen["auction"], data["s"])
    assert_array_equal(seen["play"], data["play_obs"])
    others = (data["observer"][:, None] + [1, 2, 3]) % 4
    hidden = np.take_along_axis(np.asarray(states.hands), others[..., None], 1)
    assert_array_equal(hidden.reshape(-1, 156), data["belief"])
