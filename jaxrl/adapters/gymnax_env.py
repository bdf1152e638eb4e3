"""gymnax's envs under jaxrl's contract."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from jaxrl.adapters.foreign import action_box, checked_point, in_dtypes_of, typed_like, wrong_kind
from jaxrl.core import Box, Discrete, Env, Space, State
from jaxrl.core.checks import check_number
from jaxrl.core.errors import InputError
from jaxrl.core.extras import require

RewardFunction = Callable[[Array, Array, Any], ArrayLike]


class GymnaxState(State):
    """`inner` is gymnax's own state. Its observations may be random, so the last one is kept."""

    inner: Any
    observation: Any
    key: PRNGKeyArray


class GymnaxEnv(Env[GymnaxState]):
    """`params` are gymnax's, and leaves of this pytree, so they can be swept with `vmap`."""

    params: Any
    source: Any = struct.field(pytree_node=False)
    reward: RewardFunction | None = struct.field(pytree_node=False)
    # The observation space, flattened, since a static field must be hashable.
    observed: tuple[Any, tuple[Space, ...]] = struct.field(pytree_node=False)
    action_space: Space = struct.field(pytree_node=False, default=Discrete(1))
    max_steps: int = struct.field(pytree_node=False, default=1)
    num_objectives: int = struct.field(pytree_node=False, default=1)
    reference_point: Any = struct.field(pytree_node=False, default=None)

    _trains_briefly = True

    @property
    def observation_space(self) -> Any:
        return jax.tree.unflatten(*self.observed)

    def _reset(self, key: PRNGKeyArray) -> GymnaxState:
        key, reset_key = jax.random.split(key)
        observation, inner = self.source.reset_env(reset_key, self.params)
        return GymnaxState(inner, observation, key)

    def _step(self, state: GymnaxState, action: Array) -> GymnaxState:
        key, step_key = jax.random.split(state.key)
        observation, inner, reward, ended = self._transition(step_key, state.inner, action)
        if hasattr(self.source, "is_truncated"):
            truncated = self.source.is_truncated(inner, self.params) & ~ended
        else:
            # Before gymnax 1.0 one flag served for both endings. A termination is an ending that
            # would also have come with more time. XLA shares the work of the two steps.
            limit = self.params.max_steps_in_episode + 1
            longer = self.replace(params=self.params.replace(max_steps_in_episode=limit))
            truncated = ended & ~longer._transition(step_key, state.inner, action)[3]
        moved = state.replace(
            inner=inner,
            observation=observation,
            reward=reward,
            terminated=ended & ~truncated,
            truncated=truncated,
        )
        return typed_like(moved, state).replace(key=key)

    def _observe(self, state: GymnaxState) -> Any:
        return in_dtypes_of(state.observation, self.observation_space)

    def _transition(self, key: PRNGKeyArray, inner: Any, action: Array) -> tuple[Any, ...]:
        # `step_env`, unlike `step`, does not reset.
        action = action.astype(self.action_space.dtype)
        observation, inner, reward, ended, _ = self.source.step_env(key, inner, action, self.params)
        reward = jnp.squeeze(reward)
        if self.reward is not None:
            reward = jnp.asarray(self.reward(reward, action, inner)).squeeze()
        return observation, inner, reward, jnp.asarray(ended, bool).reshape(())


def from_gymnax(
    env: Any,
    params: Any = None,
    *,
    reward: RewardFunction | None = None,
    reference_point: Sequence[float] | None = None,
) -> Env:
    """A gymnax env as a jaxrl env. `state.inner` is its own state, and `env.params` its parameters.

    Args:
        env: A gymnax env, or a name for `gymnax.make`.
        params: Its parameters; by default, its own. `max_steps_in_episode` becomes `max_steps`.
        reward: `(reward, action, next gymnax state) -> reward`, to use in place of its own. A
            vector `[objectives]` makes the env multi-objective, as PGMORL needs.
        reference_point: The origin for hypervolume, `[objectives]`, in units of return.
    """
    gymnax = require("gymnax", "gymnax")
    source = gymnax.make(env)[0] if isinstance(env, str) else env
    if not isinstance(source, gymnax.environments.environment.Environment):
        raise wrong_kind(
            "env must be a name or an unwrapped env, the first result of gymnax.make", env
        )
    params = source.default_params if params is None else params
    check_number("max_steps_in_episode", params.max_steps_in_episode, low=1, high=2**31 - 1)
    max_steps = math.ceil(params.max_steps_in_episode)  # some of gymnax's are floats
    key = jax.random.key(0)
    observation, inner = jax.eval_shape(source.reset_env, key, params)
    leaves, structure = jax.tree.flatten(_observed(source.observation_space(params), observation))
    actions = _action_space(source.action_space(params))
    made = GymnaxEnv(params, source, reward, (structure, tuple(leaves)), actions, max_steps)
    action = jnp.zeros(actions.shape, actions.dtype)
    rewards = jax.eval_shape(made._transition, key, inner, action)[2]
    if rewards.ndim > 1:
        raise InputError(f"a reward must be a number or a vector, not of shape {rewards.shape}")
    point = checked_point(reference_point, rewards.size)
    return made.replace(num_objectives=rewards.size, reference_point=point)


def _observed(declared: Any, example: Any) -> Any:
    """Spaces from the shapes of an observation, since those declared are often not kept to."""
    parts = getattr(declared, "spaces", None)
    if isinstance(example, dict) and isinstance(parts, Mapping):
        return type(example)({name: _observed(parts.get(name), x) for name, x in example.items()})
    if hasattr(declared, "n") and getattr(example, "shape", None) == ():
        return Discrete(int(declared.n))
    return jax.tree.map(lambda leaf: Box(shape=leaf.shape), example)


def _action_space(declared: Any) -> Space:
    if hasattr(declared, "n"):
        return Discrete(int(declared.n))
    if not hasattr(declared, "low"):
        raise InputError(f"actions must be Discrete or Box, not {type(declared).__name__}")
    return action_box(declared.low, declared.high, declared.shape)
