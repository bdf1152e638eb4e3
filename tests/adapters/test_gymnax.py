"""Slow as a whole, since importing gymnax takes seconds."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl.adapters import from_gymnax
from jaxrl.algorithms.ppo import PPO
from jaxrl.networks import MLP

pytestmark = pytest.mark.slow
KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def gymnax():
    return pytest.importorskip("gymnax", reason="needs gymnax: pip install '.[gymnax]'")


def test_a_continuous_env_with_two_objectives_gives_gymnaxs_numbers(gymnax):
    source, params = gymnax.make("Pendulum-v1")
    env = from_gymnax(
        source,
        params.replace(max_steps_in_episode=4),
        reward=lambda reward, action, state: [reward, -(action[0] ** 2)],
        reference_point=(-100, -20),
    )
    assert (env.action_space, env.num_objectives) == (jaxrl.Box(-2, 2, (1,)), 2)

    state, action = env.reset(KEY), jnp.array([1.5])
    step = jax.jit(source.step_env)
    for _ in range(4):
        observation, _, reward, *_ = step(KEY, state.inner, action, params)
        state = env.step(state, action)
        np.testing.assert_allclose(env.observe(state), observation, atol=1e-6)
        np.testing.assert_allclose(state.reward, [reward.squeeze(), -2.25], 1e-6)
    assert state.truncated and not state.terminated


def test_ppo_learns_a_gymnax_env_whose_episodes_terminate(gymnax):
    source, params = gymnax.make("Catch-bsuite")
    env = from_gymnax(source, params.replace(max_steps_in_episode=20))
    ppo = PPO(total_steps=30_000, num_envs=32, num_steps=None, num_epochs=2, learning_rate=0.02)
    info = ppo.train(KEY, env, MLP((16,)))[1]
    assert info.episode_return[0] < 0 and info.episode_return[-1] > 0.5
    assert (info.env_steps == 32 * 9).all()  # the ball falls nine rows


def test_misuse_is_explained(gymnax):
    with pytest.raises(ValueError, match=r"the first result of gymnax\.make"):
        from_gymnax(gymnax.make("Catch-bsuite"))
    with pytest.raises(ValueError, match="reference_point needs 1 numbers"):
        from_gymnax("Catch-bsuite", reference_point=(0, 0))
