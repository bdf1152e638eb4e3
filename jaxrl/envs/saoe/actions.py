"""Actions that name a volume outright. `schedules` has those that scale a plan."""

from numbers import Integral
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array

from jaxrl.core import Box, Discrete, Space
from jaxrl.core.checks import check_choice, check_count, check_number
from jaxrl.envs.saoe.parts import Action
from jaxrl.envs.saoe.state import SaoeState

if TYPE_CHECKING:
    from jaxrl.envs.saoe.env import Saoe


class Volume(Action):
    """The action is the number of shares."""

    def space(self, env: "Saoe") -> Space:
        return Box(0.0, np.inf, ())

    def __call__(self, env: "Saoe", state: SaoeState, action: Array) -> Array:
        return action


class Categorical(Action):
    """qlib's categorical action: it picks a share of the whole order.

    Attributes:
        values: The shares. A whole number n stands for 0, 1/n, ..., 1.
        max_step: If given, step number `max_step`, from 1, and later ones ask for all that is left.
        finish: Whether the last step of the order's own window does so.
    """

    values: Any = struct.field(pytree_node=False, default=4)
    max_step: int | None = None
    finish: bool = struct.field(pytree_node=False, default=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.ndim(self.values):
            object.__setattr__(self, "values", tuple(np.asarray(self.values).tolist()))

    def space(self, env: "Saoe") -> Space:
        return Discrete(len(self._shares()))

    def __call__(self, env: "Saoe", state: SaoeState, action: Array) -> Array:
        volume = state.order.amount * pick(self._shares(), action)
        is_last = self.finish & (env.next_tick(state) >= state.order.end_tick)
        if self.max_step is not None:
            is_last |= state.cur_step >= self.max_step - 1
        return jnp.where(is_last, state.position, volume)

    def validate(self, env: "Saoe") -> None:
        if isinstance(self.values, tuple):
            check_count("the number of values", len(self.values))
            check_number("each of values", self.values, high=1)
        else:
            check_count("values", self.values, high=10_000)
        check_choice("finish", self.finish, (False, True))
        if self.max_step is not None:
            check_number("max_step", self.max_step, low=1)

    def _shares(self) -> Any:
        whole = isinstance(self.values, Integral)
        return np.arange(self.values + 1) / self.values if whole else self.values


def pick(choices: Any, action: Array) -> Array:
    """The choice that `action` numbers. One out of range counts as the nearest."""
    return jnp.asarray(choices, float)[jnp.clip(action, 0, len(choices) - 1).astype(jnp.int32)]
