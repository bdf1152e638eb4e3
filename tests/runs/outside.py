"""An env and a learner as a user would write them, both of which compile in a moment."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

import jaxrl


class Room(jaxrl.Env):
    """The best action is `comfort`."""

    comfort: float = 22.0

    max_steps = 2
    observation_space = jaxrl.Box(shape=(1,))
    action_space = jaxrl.Box(16.0, 28.0, shape=(1,))

    def _reset(self, key):
        return jaxrl.State()

    def _step(self, state, action):
        return state.replace(reward=-((action[0] - self.comfort) ** 2))

    def _observe(self, state):
        return (state.step_count / 2)[None]


class Broken(Room):
    def _step(self, state, action):
        return int("warm")


class Dial(NamedTuple):
    setting: jax.Array

    def act(self, observation, mask, key):
        return self.setting


class Progress(NamedTuple):
    policy: Dial
    key: jax.Array


class Ascent(NamedTuple):
    """Noisy gradient ascent on the first reward."""

    rate: float = 0.1
    updates: int = 40

    def init(self, key, env, network):
        return Progress(Dial(jnp.array([16.0])), key)

    def step(self, state, env):
        key, noise_key = jax.random.split(state.key)
        setting = state.policy.setting
        reward, slope = jax.value_and_grad(lambda x: env.step(env.reset(key), x).reward)(setting)
        setting += self.rate * (slope + 0.1 * jax.random.normal(noise_key))
        return Progress(Dial(setting), key), {"episode_return": 2 * reward, "env_steps": 1}

    def num_updates(self, env):
        return self.updates
