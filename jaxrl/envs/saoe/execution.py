"""Execution models: how the volume that a step asks for becomes fills."""

from typing import TYPE_CHECKING, Any, Literal

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from jaxrl.core.checks import check_choice, check_number
from jaxrl.core.errors import InputError
from jaxrl.envs.saoe.market import Market
from jaxrl.envs.saoe.metrics import over_the_day
from jaxrl.envs.saoe.orders import BUY, Order
from jaxrl.envs.saoe.parts import Execution
from jaxrl.envs.saoe.state import Bars, SaoeState, Step, ratio

if TYPE_CHECKING:
    from jaxrl.envs.saoe.env import Saoe

_NEGLIGIBLE = 1e-5  # qlib's bound for an ask in shares, and for a fill in money


class Simple(Execution):
    """qlib's simple simulator, which has no fees or lots.

    A step's volume is spread evenly over its bars, and the window's last bar takes all the rest.
    What `vol_threshold` cuts off a bar stays in the position.
    """

    def fill(self, env: "Saoe", state: SaoeState, bars: Bars, asked: Array) -> Step:
        cap, even = _cap(env, bars), asked / jnp.maximum(bars.inside.sum(), 1) * bars.inside
        fills = jnp.minimum(even, cap)
        # Counting what was cut, not what was dealt, leaves exactly 0 after an uncapped order.
        left = state.position - asked + jnp.sum(even - fills)
        forced = jnp.minimum(left * (bars.tick == state.order.end_tick - 1), cap - fills)
        fills += forced
        return Step(asked, fills.sum(), left - forced.sum(), fills, jnp.zeros_like(fills))


class Exchange(Execution):
    """qlib's backtest exchange. Nothing is forced, and every step runs even with nothing left.

    A bar's shortfall rolls to the next bar of the same step.

    Attributes:
        open_cost, close_cost: The fee for a buy and for a sell, as a share of the value.
        min_cost: The smallest fee for a bar with a fill, in money.
        impact_cost: Adds this times the squared share of the bar's volume to the fee rate.
        trade_unit: Real shares in a lot, or None. Odd lots stay unfilled.
        limit_threshold: No buys while `market.change` is at least this, and no sells while it is at
            most minus this. None sets no limit.
        deal_price: "quote" buys at the ask and sells at the bid, where those are positive.
        cumulative_threshold: The order's fills stay within this share of the day's volume so far,
            the bar itself included. None sets no limit.
        cash: The money in the account when the order starts. A buy stops where it runs out, and a
            sell where `holdings` do. None limits neither.
        holdings: The shares in the account then. In a backtest each instrument has one account,
            which its orders use in turn, as in qlib.
    """

    open_cost: float = 0.0005
    close_cost: float = 0.0015
    min_cost: float = 5.0
    impact_cost: float = 0.0
    trade_unit: float | None = 100.0
    limit_threshold: float | None = None
    deal_price: Literal["close", "quote"] = struct.field(pytree_node=False, default="close")
    cumulative_threshold: float | None = None
    cash: Any = None
    holdings: Any = 0.0

    ends_when_filled = False

    def fill(self, env: "Saoe", state: SaoeState, bars: Bars, asked: Array) -> Step:
        order = state.order
        cap, lot = _cap(env, bars), self.lot_size(env.market, order)
        if self.limit_threshold is not None:
            cap = jnp.where(-order.sign * bars.change >= self.limit_threshold, 0, cap)
        slots = bars.inside.sum()
        # qlib's tenth of a share absorbs rounding, but float32 needs more for large orders.
        tenth = ratio(jnp.asarray(0.1), env.market.factor[order.day])
        slack = jnp.maximum(tenth, 4 * jnp.finfo(asked.dtype).eps * asked)

        def in_lots(shares: Array) -> Array:
            whole = jnp.floor(ratio(shares + slack, lot)) * lot
            return jnp.where((lot > 0) & (shares > 0), whole, shares)

        def deal_bar(carry: Any, bar: Any) -> tuple[Any, Any]:
            (left, cash), (slot, bar, cap, running_cap) = carry, bar
            ask = slice_of(asked, left, slot, slots, lot)
            ask = jnp.where(bar.tradable & (ask > _NEGLIGIBLE), ask, 0)
            allowed, before = jnp.minimum(ask, cap), order.amount - state.position + asked - left
            if running_cap is not None:
                allowed = jnp.clip(running_cap - before, 0, allowed)
            if cash is None:
                dealt = in_lots(allowed)
            else:
                rate = self._fee_rate(order, allowed, bar.volume)
                bought = in_lots(jnp.minimum(allowed, self._affordable(cash, rate) / bar.price))
                held = self.holdings - before
                sold = jnp.where(jnp.isclose(allowed, held), held, in_lots(held.clip(0, allowed)))
                can_pay = cash + sold * bar.price >= self._fee(sold * bar.price, rate)
                dealt = jnp.where(order.direction == BUY, bought, sold * can_pay)
                cash += order.sign * dealt * bar.price - self._fee(dealt * bar.price, rate)
            return (left - dealt, cash), (ask, allowed, dealt)

        by_bar = jnp.cumsum(bars.inside), bars, cap, self._running_cap(env, order, bars)
        cash = None if self.cash is None else self.cash + cash_flow(env, state)
        (left, _), (asks, allowed, fills) = jax.lax.scan(deal_bar, (asked, cash), by_bar)
        fees = self._fee(fills * bars.price, self._fee_rate(order, allowed, bars.volume))
        return Step(asked, asks.sum(), state.position - asked + left, fills, fees)

    def _fee_rate(self, order: Order, shares: Array, volume: Array) -> Array:
        rate = jnp.where(order.direction == BUY, self.open_cost, self.close_cost)
        return rate + self.impact_cost * ratio(shares, volume, 1.0) ** 2

    def _fee(self, value: Array, rate: Array) -> Array:
        return jnp.where(value > _NEGLIGIBLE, jnp.maximum(value * rate, self.min_cost), 0)

    def _affordable(self, cash: Array, rate: Array) -> Array:
        """The largest value to buy that leaves enough for its fee."""
        return jnp.minimum(cash / (1 + rate), cash - self.min_cost).clip(0)

    def _running_cap(self, env: "Saoe", order: Order, bars: Bars) -> Array | None:
        if self.cumulative_threshold is None:
            return None
        so_far = jnp.cumsum(env.bars(order, 0, env.market.max_ticks).volume)
        return self.cumulative_threshold * so_far[bars.tick]

    def lot_size(self, market: Market, order: Order) -> Array:
        if self.trade_unit is None:
            return jnp.zeros(())
        return ratio(jnp.asarray(self.trade_unit, float), market.factor[order.day])

    @property
    def uses_quotes(self) -> bool:
        return self.deal_price == "quote"

    def validate(self, env: "Saoe") -> None:
        for name in ("open_cost", "close_cost"):
            check_number(name, getattr(self, name), high=1)
        for name in ("min_cost", "impact_cost", "holdings"):
            check_number(name, getattr(self, name), high=1e18)
        if self.cash is not None:
            check_number("cash", self.cash, high=1e18)
        for name in ("trade_unit", "limit_threshold", "cumulative_threshold"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), low=1e-12)
        check_choice("deal_price", self.deal_price, ("close", "quote"))
        if self.uses_quotes and (env.market.bid is None or env.market.ask is None):
            raise InputError("deal_price='quote' needs a market with bid and ask")


def cash_flow(env: "Saoe", state: SaoeState) -> Float[Array, ""]:
    """What the order's fills and fees so far have added to the account's money."""
    prices = env.bars(state.order, 0, env.market.max_ticks).price
    value = jnp.sum(over_the_day(env, state, state.history.fills) * prices)
    return state.order.sign * value - state.history.fees.sum()


def slice_of(total: Array, left: Array, slot: Array, slots: Array, lot: Array) -> Array:
    """What slot number `slot`, from 1, asks to keep `total` on an even pace, in whole lots."""
    behind = total * slot / slots - (total - left)
    # Being exactly half a lot behind is common. Such a tie must round to the even number of lots on
    # every device, so it is recognised despite floating-point error.
    halves = jnp.round(ratio(2 * behind, lot))
    is_tie = abs(halves * lot / 2 - behind) <= 2 * jnp.finfo(behind.dtype).eps * total
    lots = jnp.round(jnp.where(is_tie, halves / 2, ratio(behind, lot)))
    behind = jnp.where(lot > 0, lots * lot, behind)
    return jnp.where(slot >= slots, left, jnp.minimum(behind, left))


def _cap(env: "Saoe", bars: Bars) -> Float[Array, " ticks"]:
    if env.vol_threshold is None:
        return jnp.where(bars.tradable, jnp.inf, 0.0)
    return jnp.where(bars.tradable & (bars.volume > 0), env.vol_threshold * bars.volume, 0)
