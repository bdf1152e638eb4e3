"""The contract that every env keeps."""

import dataclasses
from typing import Any, ClassVar, Generic, TypeVar

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray, PyTree

from jaxrl.core.errors import InputError
from jaxrl.core.foreign import not_an_env
from jaxrl.core.pytree import Polymorphic, jit, select, strongly_typed
from jaxrl.core.spaces import Space


class State(struct.PyTreeNode):
    """Everything about an episode that changes. An env subclasses it to add its own fields.

    Attributes:
        reward: For the last step: `()`, `[objectives]`, `[players]` or `[players, objectives]`.
        terminated: The task itself ended, so no further reward exists.
        truncated: The episode was cut short, as a rule by `max_steps`.
        step_count: Steps since the reset.
    """

    # `Env.reset` turns these defaults into arrays.
    reward: Float[Array, "..."] = struct.field(default=0.0, kw_only=True)
    terminated: Bool[Array, ""] = struct.field(default=False, kw_only=True)
    truncated: Bool[Array, ""] = struct.field(default=False, kw_only=True)
    step_count: Int[Array, ""] = struct.field(default=0, kw_only=True)

    @property
    def done(self) -> Bool[Array, ""]:
        """Whether the episode is over, for either reason."""
        return self.terminated | self.truncated


StateT = TypeVar("StateT", bound=State)


class Env(Polymorphic, Generic[StateT]):
    """An immutable pytree with pure, jitted `reset`, `step` and `observe` for one instance.

    A subclass supplies `_reset`, `_step`, `_observe`, the two spaces and `max_steps`. With
    `num_players > 1` all players move at once, and observations, masks and actions have a leading
    player axis. An observation leaf that is the same for every player may give that axis size 1.

    Examples:
        >>> import jax, jaxrl
        >>> class Count(jaxrl.Env):
        ...     # It pays 1 for saying whether the steps so far are odd.
        ...     observation_space = action_space = jaxrl.Discrete(2)
        ...     max_steps = 4
        ...
        ...     def _reset(self, key):
        ...         return jaxrl.State()
        ...
        ...     def _observe(self, state):
        ...         return state.step_count % 2
        ...
        ...     def _step(self, state, action):
        ...         return state.replace(reward=1.0 * (action != state.step_count % 2))
        >>> def copy(observation, mask, key):
        ...     return observation
        >>> print(jaxrl.evaluate(Count(), copy, jax.random.key(0), num_episodes=2))
        [4. 4.]
    """

    # Whether a run waits longer for its compilation than for its updates, with the usual settings.
    _trains_briefly: ClassVar[bool] = False

    @property
    def observation_space(self) -> PyTree[Space]:
        """A space, or a pytree of spaces, that describes what `observe` returns."""
        raise NotImplementedError(f"{type(self).__name__} must define observation_space")

    @property
    def action_space(self) -> Space:
        """The space of the `action` argument of `step`."""
        raise NotImplementedError(f"{type(self).__name__} must define action_space")

    @property
    def max_steps(self) -> int:
        """The longest episode. `step` truncates one that has not ended by then."""
        raise NotImplementedError(f"{type(self).__name__} must define max_steps")

    @property
    def num_players(self) -> int:
        return 1

    @property
    def num_objectives(self) -> int:
        return 1

    @property
    def reference_point(self) -> Float[ArrayLike, " objectives"] | None:
        """The origin for hypervolume, in units of return. None unless rewards are vectors."""
        return None

    @property
    def objective_names(self) -> tuple[str, ...]:
        """A name for each objective, for reports and plots."""
        return tuple(f"objective {number}" for number in range(self.num_objectives))

    def known_front(self) -> Float[ArrayLike, "points objectives"] | None:
        """The best undiscounted returns, if they are known, to hold a learnt front against."""
        return None

    @property
    def restricts_actions(self) -> bool:
        """False promises that `action_mask` never forbids anything, so rollouts skip it."""
        return True

    @property
    def calls_host(self) -> bool:
        """True if `step` calls code outside XLA, which rules out gradients and export."""
        return False

    @jit
    def reset(self, key: PRNGKeyArray) -> StateT:
        """The first state of an episode."""
        return self._begin(self._reset(key))

    @jit
    def step(self, state: StateT, action: ArrayLike) -> StateT:
        """The state after `action`. A finished state stays as it is, with zero reward."""
        action = jnp.asarray(action)
        if action.shape != self.action_space.shape:
            raise InputError(
                f"{type(self).__name__} takes an action of shape {self.action_space.shape}, "
                f"not {action.shape}; use jax.vmap for a batch"
            )
        count = state.step_count + 1
        moved = self._step(state.replace(step_count=count), action)
        out_of_time = (count >= self.max_steps) & jnp.logical_not(moved.terminated)
        moved = moved.replace(step_count=count, truncated=moved.truncated | out_of_time)
        return select(state.done, state.replace(reward=jnp.zeros_like(state.reward)), moved)

    @jit
    def observe(self, state: StateT) -> PyTree[Array]:
        """What the players see, as `observation_space` describes it."""
        return self._observe(state)

    def action_mask(self, state: StateT) -> Bool[Array, "..."] | None:
        """True for each legal choice, or None where all actions are always legal."""
        return None

    def _reset(self, key: PRNGKeyArray) -> StateT:
        """The first state. The fields of `State` itself may keep their defaults."""
        raise NotImplementedError(f"{type(self).__name__} must define _reset")

    def _step(self, state: StateT, action: Array) -> StateT:
        """The next state, with `reward` and `terminated` set. `step_count` counts this step."""
        raise NotImplementedError(f"{type(self).__name__} must define _step")

    def _observe(self, state: StateT) -> PyTree[Array]:
        raise NotImplementedError(f"{type(self).__name__} must define _observe")

    def _validate(self) -> None:
        """Raise `InputError` for a bad option. `make` calls it once, and may pass tracers."""

    def _restart(self, state: StateT, key: PRNGKeyArray) -> StateT:
        """`reset`, whose result counts only if `state` is finished. A costly one can use that."""
        return self.reset(key)

    def _resolved_options(self) -> dict[str, Any]:
        """The fields that are chosen by the machine, as chosen here, for a run to record."""
        return {}

    def _begin(self, state: StateT) -> StateT:
        """`state` with the shapes and strong types that `step` returns, so loops compile once."""
        return strongly_typed(state.replace(reward=jnp.zeros(reward_shape(self))))


class TurnBasedState(State):
    """The state of a game in which one player, `current_player`, moves at a time."""

    current_player: Int[Array, ""] = struct.field(default=0, kw_only=True)


TurnBasedStateT = TypeVar("TurnBasedStateT", bound=TurnBasedState)


class TurnBasedEnv(Env[TurnBasedStateT]):
    """An env that observes and acts for its current player, and rewards all players.

    A subclass supplies `_observe_as` in place of `_observe`. Observations, masks and actions have
    no player axis.
    """

    @property
    def teams(self) -> tuple[int, ...]:
        """Each player's side, counted from 0, for play against an opponent. By default, its own."""
        return tuple(range(self.num_players))

    @jit
    def observe(self, state: TurnBasedStateT, player: ArrayLike | None = None) -> PyTree[Array]:
        """What `player` sees; by default, the player to move."""
        return self._observe_as(
            state, state.current_player if player is None else jnp.asarray(player)
        )

    def _observe_as(self, state: TurnBasedStateT, player: Int[Array, ""]) -> PyTree[Array]:
        raise NotImplementedError(f"{type(self).__name__} must define _observe_as")


def check_static(env: Env) -> None:
    """Raise `InputError` unless `env` is ours, and all that sets its shapes is static."""
    if not isinstance(env, Env):
        raise InputError(not_an_env(env))
    sizes = ("max_steps", "num_players", "num_objectives", "observation_space", "action_space")
    for field in dataclasses.fields(env):
        if field.name in sizes and field.metadata.get("pytree_node", True):
            raise InputError(
                f"{type(env).__name__}.{field.name} must be static: drop its annotation, or "
                "declare it with flax.struct.field(pytree_node=False, default=...)"
            )


def reward_shape(env: Env) -> tuple[int, ...]:
    """`[players, objectives]` without the axes of size 1."""
    return tuple(size for size in (env.num_players, env.num_objectives) if size > 1)
