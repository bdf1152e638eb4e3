import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from tests import probes

KEY = jax.random.key(0)


@pytest.mark.parametrize(
    ("env", "seats", "reward"),
    [(probes.Teams(), 2, (2, 1)), (probes.TradeOff(), 1, (1, 2)), (probes.Nim(), 1, (2, 1))],
    ids=repr,
)
def test_every_kind_of_env_is_lifted_to_players_and_objectives(env, seats, reward):
    trajectory = jax.eval_shape(lambda: jaxrl.rollout(env, None, KEY, num_envs=3, num_steps=7))
    assert trajectory.reward.shape == (7, 3, *reward)
    assert trajectory.active.shape == (7, 3, env.num_players)
    assert trajectory.action.shape[:3] == (7, 3, seats)


def test_the_last_state_is_kept_and_each_reset_is_fresh():
    trajectory = jaxrl.rollout(
        jaxrl.make("cartpole", max_steps=3), None, KEY, num_envs=4, num_steps=7
    )
    np.testing.assert_array_equal(trajectory.state.step_count[:, 0], [1, 2, 3, 1, 2, 3, 1])
    np.testing.assert_array_equal(trajectory.state.truncated[:, 0], [0, 0, 1, 0, 0, 1, 0])
    observation = trajectory.observation[:, :, 0]
    np.testing.assert_array_equal(observation[1:3], trajectory.state.physics[:2])
    starts = np.asarray(observation[::3]).reshape(12, 4)
    assert abs(starts).max() <= 0.05
    assert len(np.unique(starts, axis=0)) == 12


def test_a_rollout_goes_on_from_a_state():
    env = probes.Endless()
    first = jaxrl.rollout(env, None, KEY, num_envs=2, num_steps=2)
    second = jaxrl.rollout(env, None, KEY, num_steps=2, state=first.final_state)
    np.testing.assert_array_equal(second.state.step_count, [[3, 3], [1, 1]])


def test_whole_episodes_of_a_turn_based_env():
    trajectory = jaxrl.rollout(probes.Nim(), lambda stones, mask, key: 0, KEY, num_envs=32)
    stones = np.asarray(trajectory.observation[0, :, 0])
    time = np.arange(5)[:, None, None]
    expected = (time % 2 == np.arange(2)) & (time < stones[:, None])
    np.testing.assert_array_equal(trajectory.active, expected)
    np.testing.assert_array_equal(trajectory.reward.sum(0)[:, 0, 0], np.where(stones % 2, 1, -1))


def test_a_function_policy_gets_the_envs_own_layout():
    def perfect(observation, mask, key):
        assert mask.shape == (2, 5)
        cue = (observation["shared"][0, 0] > 0).astype(int)
        return jnp.stack([jnp.full(2, cue), jnp.arange(2)], axis=1)

    returns = jaxrl.evaluate(probes.Teams(), perfect, KEY, num_episodes=5)
    np.testing.assert_array_equal(returns, [[2, 4]] * 5)


def test_random_play_obeys_the_mask():
    returns = jaxrl.evaluate(probes.Guess(), None, KEY, num_episodes=3000)
    assert returns.max() == 1
    assert returns.mean() == pytest.approx(1 / 3, abs=0.035)


def test_a_turn_based_env_observes_for_any_player():
    env = probes.PrivateRecall()
    state = env.reset(KEY).replace(secrets=jnp.array([0, 1]))
    assert (env.observe(state), env.observe(state, 1)) == (-1, 1)


def test_an_action_of_the_wrong_shape_is_refused():
    env = probes.Guess()
    with pytest.raises(ValueError, match=r"shape \(\), not \(2,\); use jax.vmap"):
        env.step(env.reset(KEY), jnp.zeros(2, int))
