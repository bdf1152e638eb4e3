"""The swappable parts of the env. Each is a pytree of settings, and keeps no state of its own."""

from typing import TYPE_CHECKING, Any, ClassVar

import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree

from jaxrl.core import Space
from jaxrl.core.pytree import Polymorphic
from jaxrl.envs.saoe.market import Market
from jaxrl.envs.saoe.orders import Order
from jaxrl.envs.saoe.state import Bars, SaoeState, Step

if TYPE_CHECKING:
    from jaxrl.envs.saoe.env import Saoe


class Part(Polymorphic):
    def validate(self, env: "Saoe") -> None:
        """Raise `InputError` for a bad setting. `jaxrl.make` calls it, and may pass tracers."""


class Action(Part):
    """Turns an action into the shares to ask for. The env clips them to `[0, position]`."""

    def space(self, env: "Saoe") -> Space:
        raise NotImplementedError(f"{type(self).__name__} must define space")

    def __call__(self, env: "Saoe", state: SaoeState, action: Array) -> Float[Array, ""]:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class Observation(Part):
    """Turns a state into what a policy sees, which must not depend on bars from `cur_tick` on."""

    def space(self, env: "Saoe") -> PyTree[Space]:
        raise NotImplementedError(f"{type(self).__name__} must define space")

    def __call__(self, env: "Saoe", state: SaoeState) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class Reward(Part):
    """Turns the state after a step into that step's reward."""

    def __call__(self, env: "Saoe", state: SaoeState) -> Float[Array, ""]:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class Execution(Part):
    """Turns the shares that a step asks for into fills and fees."""

    ends_when_filled: ClassVar[bool] = True

    def fill(self, env: "Saoe", state: SaoeState, bars: Bars, asked: Array) -> Step:
        raise NotImplementedError(f"{type(self).__name__} must define fill")

    def lot_size(self, market: Market, order: Order) -> Float[Array, ""]:
        """Shares in a lot, or 0 if any amount can be dealt."""
        return jnp.zeros(())

    @property
    def uses_quotes(self) -> bool:
        return False
