"""The state of an order, and views of the bars that it trades in."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from jaxrl.core import State
from jaxrl.envs.saoe.orders import Order

BASIS_POINTS = 1e4


class Step(struct.PyTreeNode):
    """What a step did.

    Attributes:
        asked: Shares that the action asked for.
        sent: Shares that were asked of the market, summed over the step's bars.
        position: Shares left afterwards.
        fills: Shares dealt in each of `Saoe.step_bars`.
        fees: Money paid for each of those fills.
    """

    asked: Float[Array, "..."]
    sent: Float[Array, "..."]
    position: Float[Array, "..."]
    fills: Float[Array, "... ticks_per_step"]
    fees: Float[Array, "... ticks_per_step"]


class SaoeState(State):
    """All that changes while an order is worked.

    Attributes:
        order: The order.
        cur_step: Steps taken: 0 at the start, wherever in the day the window begins.
        cur_tick: The first bar that has not yet closed.
        position: Shares left to trade, positive for both directions.
        history: `[max_steps]`, a row for each step so far and zeros after.
        last_step: The newest of those rows.
        arrival_price: The first price of the window.
        twap_excess: The window's mean price less `arrival_price`. Float32 holds the difference far
            more exactly than the mean. Like `day_volume` it is of the future, so no observation
            may use it.
        day_volume: The market's volume over the whole day.
    """

    order: Order
    cur_step: Int[Array, ""]
    cur_tick: Int[Array, ""]
    position: Float[Array, ""]
    history: Step
    last_step: Step
    arrival_price: Float[Array, ""]
    twap_excess: Float[Array, ""]
    day_volume: Float[Array, ""]

    @property
    def twap_price(self) -> Float[Array, ""]:
        """The mean price of the window's bars, leaving out suspended ones."""
        return self.arrival_price + self.twap_excess


class Bars(struct.PyTreeNode):
    """A run of one day's bars. `inside` marks those of the step or window that was asked for."""

    tick: Int[Array, " ticks"]
    price: Float[Array, " ticks"]
    volume: Float[Array, " ticks"]
    change: Float[Array, " ticks"]
    suspended: Bool[Array, " ticks"]
    inside: Bool[Array, " ticks"]

    @property
    def tradable(self) -> Bool[Array, " ticks"]:
        return self.inside & ~self.suspended


def advantage(state: SaoeState, price: Array, excess: Array | float | None = None) -> Array:
    """Basis points gained by dealing at `price`, not at `arrival_price + excess` (the TWAP)."""
    excess = state.twap_excess if excess is None else excess
    scale = state.order.sign * BASIS_POINTS / (state.arrival_price + excess)
    return (price - state.arrival_price - excess) * scale


def ratio(numerator: Array, denominator: Array, otherwise: Array | float = 0.0) -> Array:
    """A quotient, or `otherwise` where the denominator is not positive. Gradients stay finite."""
    known = denominator > 0
    return jnp.where(known, numerator / jnp.where(known, denominator, 1), otherwise)
