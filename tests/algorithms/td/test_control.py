"""Sarsa and the actor-critic, against RLPark and against exact answers."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl import Box, Discrete
from jaxrl.algorithms import Learner, td
from jaxrl.algorithms.td.control import actor_critic
from jaxrl.algorithms.td.control.online import Move
from tests import probes
from tests.algorithms.td.streams import assert_close, recorded

KEY = jax.random.key(0)


@pytest.mark.parametrize(
    ("name", "space", "tolerance"),
    # RLPark adds 1e-7 to a standard deviation.
    [("actor_softmax", Discrete(3), 1e-10), ("actor_normal", Box(shape=()), 1e-6)],
)
def test_the_actor_critic_matches_rlpark(name, space, tolerance, float64):
    record, critic = recorded(name), td.TD(gamma=0.9, lam=0.6, alpha=0.1)
    learner = td.ActorCritic(
        critic=critic, alpha=0.02, lam=0.6, natural=False, scale_by_reward=False
    )
    stream = td.Transition(*map(record.get, ("x", "reward", "x_next", "first")))
    learnt, info = critic.run(critic.init(6), stream)
    zeros = np.zeros_like(record["actor_weights"])
    actor, _ = jax.lax.scan(
        lambda state, row: (actor_critic.actor_step(learner, space, state, *row), None),
        actor_critic.ActorCriticState(None, zeros, zeros, 0.0),
        (stream.x, Move(None, None, record["action"], stream.reward, stream.first), info.td_error),
    )
    assert_close(learnt.weights, record["critic_weights"], 1e-10)
    assert_close(actor.weights, record["actor_weights"], tolerance)


def test_sarsa_bootstraps_from_a_truncated_episode_but_not_a_terminated_one():
    learner = td.Sarsa(predictor=td.TD(gamma=0.8, lam=0.5, alpha=0.02), total_steps=2000)
    assert isinstance(learner, Learner)
    for terminates, value in ((False, 5), (True, 1)):
        env = probes.Endless(terminates)
        state, info = learner.train(KEY, env)
        values = state.policy.weights[0] @ state.policy.coder.dense(np.ones(1))
        assert values.max() == pytest.approx(value, abs=1e-3)
        assert (info.env_steps, info.episode_return) == (2000, 1 if terminates else 3)


@pytest.mark.slow
def test_sarsa_solves_nim():
    """Turns, masks, a whole-number observation, and a loss that comes on the other's move."""
    predictor = td.SparseAutostepTD(gamma=1.0, lam=0.0, init_alpha=0.05)
    learner = td.Sarsa(predictor=predictor, epsilon=0.5, total_steps=6000, num_steps=500)
    state, _ = learner.train(KEY, probes.Nim())
    best = [state.policy.act(stones, np.arange(2) < stones) + 1 for stones in (1, 2, 4, 5)]
    assert best == [1, 2, 1, 2]
    values = state.policy.weights[0, :, 1:6].max(0) + state.policy.weights[0, :, -1].max()
    np.testing.assert_array_equal(np.sign(values), [1, 1, -1, 1, 1])
    warm = learner.init(KEY, probes.Nim())._with_policy(state.policy)
    np.testing.assert_array_equal(warm.learnt.weights, state.learnt.weights)


@pytest.mark.slow
def test_the_actor_critic_takes_players_who_move_at_once():
    state, _ = td.ActorCritic(alpha=0.02, total_steps=2000).train(KEY, probes.Teams())
    returns = jaxrl.evaluate(probes.Teams(), state.policy.replace(greedy=True), KEY)
    np.testing.assert_array_equal(returns, np.tile([2, 4], (100, 1)))


@pytest.mark.slow
def test_a_continuous_actor_finds_the_best_action_for_each_weighting():
    def action(weights):
        learner = td.ActorCritic(weights=weights, total_steps=10_000)
        return learner.train(KEY, probes.TradeOff())[0].policy.act(jnp.array([100.0]))

    actions = jax.jit(jax.vmap(action))(np.array([[1, 0], [1e3, 1e2], [0, 1e-3]]))
    np.testing.assert_allclose(actions[:, 0], [1, 0, -1], atol=0.1)


def seeing(space):
    return type("Seeing", (probes.Guess,), {"observation_space": space})()


@pytest.mark.parametrize(
    ("space", "features", "active"),
    [
        (Box(0, 1, (2,)), 8 * 8**2, 8),
        (Box(0, 1, (4,)), 6 * 8 * 8**2, 6 * 8),
        (Box(0, 1, (5, 4)), 20 * 8 * 8, 20 * 8),
        (Discrete(500), 500, 1),
        (Box(0, 10, (2,), int), 11**2, 1),
        ({"level": Box(0, 1, (1,)), "mode": Discrete(30)}, 8 * 8**2 + 30, 8 + 1),
    ],
)
def test_tiles_suit_the_observation(space, features, active):
    coder = td.Tiles()._coder(KEY, seeing(space))
    assert (coder.num_features, coder.num_active) == (features + 1, active + 1)


def test_each_whole_observation_has_a_tile_of_its_own():
    coder = td.Tiles()._coder(KEY, seeing(jaxrl.MultiDiscrete((3, 7))))
    assert len(set(coder(np.argwhere(np.ones((3, 7))))[:, 0].tolist())) == 21


@pytest.mark.parametrize(
    ("learner", "env", "message"),
    [
        (td.Sarsa(), probes.TradeOff(), "one Discrete action"),
        (td.Sarsa(), seeing(Box(0, 1, (84, 84))), "7,056 numbers is more than the 512.* as coder"),
        (td.Sarsa(epsilon=2.0), probes.Guess(), "epsilon must be"),
        (td.Sarsa(predictor=td.Autostep()), probes.Guess(), "one TD learner"),
        (td.Sarsa(predictor=td.TD(alpha=-1.0)), probes.Guess(), "alpha must be"),
        (td.Sarsa(tiles=td.Tiles(together=2)), probes.Guess(), "together must be"),
        (td.ActorCritic(coder=td.Tiles()), probes.Guess(), "TileCoder of the 1 observed"),
        (td.ActorCritic(weights=(1.0,)), probes.TradeOff(), "weights needs 2"),
    ],
)
def test_bad_settings_are_refused(learner, env, message):
    with pytest.raises(jaxrl.InputError, match=message):
        learner.init(KEY, env)
