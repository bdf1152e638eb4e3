"""Gymnasium's and MO-Gymnasium's envs under jaxrl's contract. They step on the host."""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, PRNGKeyArray, UInt

from jaxrl.adapters import host_spaces
from jaxrl.adapters.foreign import DEFAULT_MAX_STEPS, checked_point, in_dtypes_of, wrong_kind
from jaxrl.adapters.host_episodes import DIGEST_BYTES, Episodes
from jaxrl.core import Box, Env, MultiDiscrete, Space, State
from jaxrl.core.callbacks import call_host
from jaxrl.core.checks import check_count
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import select

_MOST_STEPS = 1_000_000
_MAKERS = 'an id, or a function that makes one env, such as lambda: gymnasium.make("CartPole-v1")'
# Under any other wrapper, the returns may not be those of the env's own front.
_KEEP_RETURNS = (
    gymnasium.ObservationWrapper,
    gymnasium.wrappers.OrderEnforcing,
    gymnasium.wrappers.PassiveEnvChecker,
    gymnasium.wrappers.RecordEpisodeStatistics,
    gymnasium.wrappers.TimeLimit,
)


class HostState(State):
    """All that is needed to replay the episode, and what its last step showed."""

    seed: UInt[Array, ""]
    actions: Array  # [max_steps, *action], of which the first `step_count` were taken
    digest: UInt[Array, " bytes"]  # a hash of the episode so far: see `host_episodes`
    observation: Any
    mask: Bool[Array, " actions"] | None


class HostEnv(Env[HostState]):
    """`source` is the env's id and options, by which a run tells it from one of the same shapes."""

    episodes: Episodes = struct.field(pytree_node=False)
    source: str = struct.field(pytree_node=False, default="")
    max_steps: int = struct.field(pytree_node=False, default=DEFAULT_MAX_STEPS)
    reference_point: Any = struct.field(pytree_node=False, default=None)
    objective_names: tuple[str, ...] = struct.field(pytree_node=False, default=())
    limit_is_guessed: bool = struct.field(pytree_node=False, default=False)

    @property
    def observation_space(self) -> Any:
        return jax.tree.map(host_spaces.observed, self.episodes.parts)

    @property
    def action_space(self) -> Space:
        return self.episodes.action_space

    @property
    def num_objectives(self) -> int:
        return self.episodes.num_objectives

    @property
    def restricts_actions(self) -> bool:
        return self.episodes.masked

    @property
    def calls_host(self) -> bool:
        return True

    def known_front(self) -> np.ndarray | None:
        """The env's own `pareto_front` without discount, `[points, objectives]`, if it has one."""
        env: Any = self.episodes.example
        while isinstance(env, _KEEP_RETURNS):
            env = env.env
        if env is not env.unwrapped or not hasattr(env, "pareto_front"):
            return None
        return np.asarray(env.pareto_front(gamma=1.0), float)

    def action_mask(self, state: HostState) -> Array | None:
        return state.mask

    def _reset(self, key: PRNGKeyArray) -> HostState:
        return self._start(key, wanted=True)

    def _restart(self, state: HostState, key: PRNGKeyArray) -> HostState:
        return select(state.done, self._begin(self._start(key, wanted=state.done)), state)

    def _step(self, state: HostState, action: Array) -> HostState:
        if not isinstance(space := self.action_space, Box):
            sizes = space.sizes if isinstance(space, MultiDiscrete) else space.mask_shape[-1]
            action = jnp.clip(action, 0, np.array(sizes) - 1)
        actions = state.actions.at[state.step_count - 1].set(action.astype(state.actions.dtype))
        return self._advance(state.replace(actions=actions), ~state.done, actions)

    def _observe(self, state: HostState) -> Any:
        return in_dtypes_of(state.observation, self.observation_space)

    def _start(self, key: PRNGKeyArray, wanted: ArrayLike) -> HostState:
        space = self.action_space
        actions = jnp.zeros((self.max_steps, *space.shape), host_spaces.stored_dtype(space))
        seed = jax.random.bits(key, dtype=jnp.uint32) >> 1  # some envs take no more than an int32
        blank = HostState(seed, actions, jnp.zeros(DIGEST_BYTES, jnp.uint8), None, None)
        return self._advance(blank, wanted, actions[:1])

    def _advance(self, state: HostState, wanted: ArrayLike, actions: Array) -> HostState:
        """One call to the host. Under `vmap`, it skips the envs that are not `wanted`."""
        given = wanted, state.seed, state.step_count, state.digest, actions
        digest, shown = _on_host(self._compute, self.episodes.outcome, *map(jnp.asarray, given))
        parts, structure = jax.tree.flatten(self.episodes.parts)
        leaves = (shown[f"observation {number}"] for number in range(len(parts)))
        return state.replace(
            digest=digest,
            observation=jax.tree.unflatten(structure, leaves),
            mask=shown.get("mask"),
            reward=shown["reward"].squeeze(),
            terminated=shown["terminated"],
            truncated=shown["truncated"] & ~shown["terminated"],
        )

    def _compute(
        self, wanted: np.ndarray, seeds: np.ndarray, counts: np.ndarray, *rest: Any
    ) -> Any:
        digests, shown = self.episodes.advance(wanted, seeds, counts, *rest)
        if self.limit_is_guessed and counts.max() == self.max_steps:
            ended = shown["terminated"] | shown["truncated"]
            if (wanted & ~ended & (counts == self.max_steps)).any():
                warnings.warn(
                    f"the env declares no time limit, so an episode was cut at {self.max_steps} "
                    "steps; choose the limit with from_gymnasium(..., max_steps=)",
                    stacklevel=1,
                )
        return digests, shown


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _on_host(compute: Callable[..., Any], outcome: np.dtype, *arrays: Array) -> Any:
    def result(field: np.dtype) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(field.shape, jax.dtypes.canonicalize_dtype(field.base))

    fields = {name: result(outcome[name]) for name in outcome.names or ()}
    return call_host(compute, (jax.ShapeDtypeStruct((DIGEST_BYTES,), np.uint8), fields), *arrays)


@_on_host.defjvp
def _refuse_gradients(*_: Any) -> Any:
    raise InputError(
        "an env from from_gymnasium steps on the host, so it has no gradient; use a learner that "
        "needs none, such as PPO, or write the env in JAX"
    )


def adapt(
    make_env: Any,
    max_steps: int | None,
    reference_point: Sequence[float] | None,
    objective_names: Sequence[str] | None,
) -> HostEnv:
    """The work of `from_gymnasium`, which documents the arguments."""
    if isinstance(make_env, str):
        make_env = functools.partial(_make, make_env)
    if isinstance(make_env, gymnasium.Env | gymnasium.vector.VectorEnv):
        raise InputError(f"from_gymnasium needs many copies of the env, so it takes {_MAKERS}")
    if not callable(make_env):
        raise wrong_kind(f"from_gymnasium takes {_MAKERS}", make_env)
    episodes = Episodes(make_env)
    if not episodes.seem_reproducible():
        limits = (
            "PPO and DQN can train on it, but PGMORL and resuming need to go back to earlier states"
        )
        warnings.warn(f"{episodes.complaint()}. {limits}", stacklevel=3)
    example, size = episodes.example, episodes.num_objectives
    limit = _time_limit(example) if max_steps is None else max_steps
    steps = DEFAULT_MAX_STEPS if limit is None else limit
    check_count("max_steps", steps, high=_MOST_STEPS)
    if reference_point is None and size > 1 and _never_negative(example):
        reference_point = (0.0,) * size
    names = objective_names
    if names is None or not len(names):
        names = [f"objective {number}" for number in range(size)]
    if isinstance(names, str) or len(names) != size:
        raise InputError(f"objective_names needs {size} names, one per objective")
    point = checked_point(reference_point, size)
    source = _source(example.unwrapped)
    return HostEnv(
        episodes, source, steps, point, tuple(map(str, names)), limit_is_guessed=limit is None
    )


def _make(name: str) -> gymnasium.Env:
    try:
        return gymnasium.make(name, disable_env_checker=True)  # it objects to vector rewards
    except gymnasium.error.Error as error:
        unknown = isinstance(error, gymnasium.error.NameNotFound) and ":" not in name
        hint = f' For an env of MO-Gymnasium, write "mo_gymnasium:{name}"' if unknown else ""
        raise InputError(f"{error}{hint}") from None


def _source(env: gymnasium.Env) -> str:
    if env.spec is None:
        return type(env).__name__
    options = (
        f"{name}={value!r}"
        for name, value in sorted(env.spec.kwargs.items())
        if isinstance(value, int | float | str) and name != "render_mode"
    )
    return " ".join([env.spec.id, *options])


def _time_limit(env: Any) -> int | None:
    """The shortest of its `TimeLimit`s. One that was added by hand may be in no spec."""
    limits = []
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, gymnasium.wrappers.TimeLimit):
            limits.append(env._max_episode_steps)
        env = env.env
    return min(limits, default=None)


def _never_negative(env: gymnasium.Env) -> bool:
    declared = env.has_wrapper_attr("reward_space")
    return declared and bool(np.all(env.get_wrapper_attr("reward_space").low >= 0))
