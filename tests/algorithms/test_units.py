"""With defaults, what is learnt does not depend on an env's units."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct
from hypothesis import example, given, settings
from hypothesis import strategies as st

from jaxrl import Box, Discrete, Env
from jaxrl.algorithms.dqn import DQN
from jaxrl.algorithms.pgmorl import PGMORL
from jaxrl.algorithms.ppo import PPO
from jaxrl.networks import MLP
from tests.probes import Cue

KEY, NETWORK = jax.random.key(0), MLP((16,))
CUES = np.linspace(-1, 1, 9, dtype=np.float32)
SCALES = st.floats(-6, 6).map(lambda power: 10.0**power)
SHIFTS = st.floats(-100, 100)
pytestmark = pytest.mark.usefixtures("float64")  # in which rounding stays far below the tolerance


class Track(Env):
    """Match a cue, in any units: each quantity is `scale * (plain + shift)`."""

    seen: tuple[float, float] = (1.0, 0.0)
    paid: tuple[float, float] = (1.0, 0.0)
    dial: tuple[float, float] = struct.field(pytree_node=False, default=(1.0, 0.0))

    max_steps = 5
    observation_space = Box(shape=(2,))

    @property
    def action_space(self):
        return Box(*(self.dial[0] * (end + self.dial[1]) for end in (-1, 1)), shape=(1,))

    def plain(self, action):
        return action[0] / self.dial[0] - self.dial[1]

    def gain(self, cue, action):
        return -((action - cue) ** 2)

    def _reset(self, key):
        return Cue(jax.random.uniform(key, minval=-1, maxval=1))

    def _step(self, state, action):
        gain = self.gain(state.cue, self.plain(action))
        return state.replace(cue=-0.9 * state.cue, reward=self.paid[0] * (gain + self.paid[1]))

    def _observe(self, state):
        return self.seen[0] * (jnp.stack([state.cue, state.step_count / 5]) + self.seen[1])


class Steps(Track):
    action_space = Discrete(3)

    def plain(self, action):
        return action - 1.0


class Thrifty(Track):
    num_objectives = 2

    def gain(self, cue, action):
        return jnp.stack([-((action - cue) ** 2), -(action**2)])


@jax.jit
def actions(env, policy):
    start, cues = env.reset(KEY), jnp.asarray(CUES).astype(float)
    return jax.vmap(lambda x: env.plain(policy.act(env.observe(start.replace(cue=x)))))(cues)


def by_ppo(env):
    return actions(env, PPO(total_steps=40_000).train(KEY, env, NETWORK)[0].policy)


def by_dqn(env):
    dqn = DQN(total_steps=64_000, buffer_size=2000, learning_rate=5e-3)  # for so small a network
    return dqn.train(KEY, env, NETWORK)[0].policy


@functools.cache
def in_plain_units(learn, kind):
    return learn(kind())


@settings(max_examples=6)
@given(SCALES, SHIFTS, SCALES, SHIFTS)
@example(1e-6, 100.0, 1e6, -100.0)
@example(1e6, -100.0, 1e-6, 100.0)
def test_ppo_in_any_units_of_observation_and_reward(seen, seen_shift, paid, paid_shift):
    expected = in_plain_units(by_ppo, Track)
    assert abs(expected - CUES).mean() < 0.2
    found = by_ppo(Track((seen, seen_shift), (paid, paid_shift)))
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("dial", [(1e-6, 50.0), (1e6, -3.0)])
def test_ppo_in_any_units_of_action(dial):
    np.testing.assert_allclose(by_ppo(Track(dial=dial)), in_plain_units(by_ppo, Track), atol=1e-6)


@pytest.mark.slow
@settings(max_examples=6)
@given(SCALES, SHIFTS, SCALES, SHIFTS)
@example(1e-6, 100.0, 1e6, -100.0)
@example(1e6, -100.0, 1e-6, 100.0)
def test_dqn_in_any_units(seen, seen_shift, paid, paid_shift):
    expected = in_plain_units(by_dqn, Steps)
    assert actions(Steps(), expected)[np.array([0, 4, 8])].tolist() == [-1, 0, 1]
    found = by_dqn(Steps((seen, seen_shift), (paid, paid_shift)))
    jax.tree.map(
        functools.partial(np.testing.assert_allclose, atol=1e-6), found.params, expected.params
    )


def by_pgmorl(env):
    algorithm = PGMORL(warmup_iterations=10, generation_iterations=5)
    algorithm = algorithm.replace(ppo=algorithm.ppo.replace(total_steps=25 * 1024))
    returns = algorithm.front(algorithm.train(KEY, env, NETWORK)[0]).returns
    return returns / env.paid[0] - env.max_steps * env.paid[1]


@pytest.mark.slow
@settings(max_examples=3)
@given(SCALES, SCALES, SCALES, SHIFTS)
@example(1e-6, 1e6, 1e-6, 100.0)
def test_pgmorl_in_any_units_of_each_objective(seen, first, second, shift):
    expected = in_plain_units(by_pgmorl, Thrifty)
    assert len(expected) > 20 and expected.max(0).min() > -0.1
    found = by_pgmorl(Thrifty((seen, shift), (np.array([first, second]), shift)))
    np.testing.assert_allclose(found, expected, atol=1e-4)


class Flat(Steps):
    def gain(self, cue, action):
        return -1 + 0.01 * action


@pytest.mark.slow
def test_a_nearly_flat_reward_is_learnt_in_float32():
    with jax.enable_x64(False):
        state, info = PPO(total_steps=300_000).train(KEY, Flat())
        assert np.isfinite(info.loss).all() and (actions(Flat(), state.policy) == 1).all()
