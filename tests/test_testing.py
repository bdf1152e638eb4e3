import itertools

import jax
import jax.numpy as jnp
import pytest
from flax import struct

import jaxrl
from jaxrl.envs import registry
from jaxrl.testing import check_env
from tests import probes

ROBOTS = [name for name, path in registry._BUILT_IN.items() if ".locomotion." in path]
SLOW = {*ROBOTS, "bridge-bidding"} - {"hopper-v5"}


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=[pytest.mark.slow] * (n in SLOW)) for n in jaxrl.available()],
)
def test_every_registered_env_keeps_the_contract(name):
    if name in ROBOTS:
        pytest.importorskip("mujoco", reason='needs pip install ".[mujoco]"')
    env = jaxrl.make(name)
    check_env(env.replace(max_steps=100) if name.endswith("-v5") else env)


@pytest.mark.mjx
def test_a_robot_on_mjx_keeps_it_with_no_host_callback():
    jax.clear_caches()  # or JAX keeps one of MJX's constants in the precision of an earlier test
    check_env(jaxrl.make("mo-swimmer", physics="mjx", max_steps=5))


def test_rice_keeps_it_with_negotiation_and_the_split_observation():
    check_env(jaxrl.make("rice", negotiation=True, observation="split"))


@pytest.mark.parametrize("env", [probes.Teams(), probes.TradeOff(), probes.Nim()], ids=repr)
def test_every_kind_of_env_can_keep_it(env):
    check_env(env)


class Walker(jaxrl.State):
    position: jax.Array
    key: jax.Array


class Walk(jaxrl.Env):
    observation_space = jaxrl.Box(shape=(2,))
    action_space = jaxrl.Discrete(2)
    max_steps = 4

    def _reset(self, key):
        return Walker(jnp.zeros(2), key)

    def _step(self, state, action):
        return state.replace(position=self.move(state.position + action), reward=1.0)

    def _observe(self, state):
        return state.position

    def move(self, position):
        return position


def test_the_base_of_the_broken_envs_is_sound():
    check_env(Walk())


calls = itertools.count()


class HiddenCounter(Walk):
    def move(self, position):
        return position + next(calls)


@jax.custom_batching.custom_vmap
def leaky(position):
    return position


leaky.def_vmap(lambda size, batched, positions: (positions[::-1] + 1, True))


class MixesBatch(Walk):
    def move(self, position):
        return leaky(position)


class Grows(Walk):
    def step(self, state, action):
        return super().step(state, action).replace(position=jnp.zeros(3))


class ChangesDtype(Walk):
    def _reset(self, key):
        return Walker(jnp.zeros(2, int), key)

    def move(self, position):
        return position + 0.5


class WeakStart(Walk):
    def reset(self, key):
        return super().reset(key).replace(position=jnp.full(2, 0.0))

    def move(self, position):
        return position + jnp.zeros(2)


class Tagged(Walker):
    tag: object = struct.field(pytree_node=False, default=None)


class Retraces(Walk):
    """Its static field is new after every second step, which `reset` and one step cannot show."""

    def _reset(self, key):
        return Tagged(jnp.zeros(2), key, tag=next(self.tags))

    def step(self, state, action):
        return super().step(state, action).replace(tag=next(self.tags))

    def reset(self, key):
        return self._begin(self._reset(key))

    tags = itertools.chain([0, 0], itertools.count(1))


class PaysAfterTheEnd(Walk):
    def step(self, state, action):
        return super().step(state, action).replace(reward=jnp.ones(()))


class MovesAfterTheEnd(Walk):
    def step(self, state, action):
        return super().step(state, action).replace(position=state.position + 1)


class NeverEnds(Walk):
    def step(self, state, action):
        return super().step(state, action).replace(truncated=jnp.asarray(False))


class CallsHost(Walk):
    def move(self, position):
        return jax.pure_callback(lambda x: x, position, position, vmap_method="sequential")


class Prints(Walk):
    def move(self, position):
        jax.debug.print("{}", position)
        return position


class CpuOnly(Walk):
    def move(self, position):
        return jax.lax.linalg.schur(jnp.diag(position))[0].diagonal()


class BranchesOnLeaf(Walk):
    stride: int = 1

    def move(self, position):
        return position * (2 if self.stride > 1 else 1)


class WrongSpace(Walk):
    observation_space = jaxrl.Box(shape=(3,))


class LeavesSpace(Walk):
    observation_space = jaxrl.Box(-1, 1, (2,))

    def move(self, position):
        return position + 1


class NanReward(Walk):
    def _step(self, state, action):
        return state.replace(reward=jnp.nan)


@pytest.mark.parametrize(
    ("broken", "rule"),
    [
        (HiddenCounter, "jit equals eager"),
        (MixesBatch, "vmap equals a loop"),
        (Retraces, "one trace only"),
        (Grows, "shapes and dtypes are stable"),
        (ChangesDtype, "shapes and dtypes are stable"),
        (WeakStart, "shapes and dtypes are stable"),
        (PaysAfterTheEnd, "finished states absorb"),
        (MovesAfterTheEnd, "finished states absorb"),
        (NeverEnds, "episodes end by max_steps"),
        (CallsHost, "no host callback"),
        (Prints, "no host callback"),
        (CpuOnly, "lowers for cuda and tpu"),
        (BranchesOnLeaf, "traced argument"),
        (WrongSpace, "shapes fit the spaces"),
        (LeavesSpace, "within the spaces"),
        (NanReward, "values are finite"),
    ],
)
def test_each_broken_rule_is_caught_and_named(broken, rule):
    with pytest.raises(AssertionError, match=f"breaks the rule '[^']*{rule}"):
        check_env(broken())
