"""Orders: checking and generating them."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import PRNGKeyArray

from jaxrl.core.checks import check_count, check_number
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import is_traced
from jaxrl.envs.saoe.clock import parse_span, ticks_between
from jaxrl.envs.saoe.market import Market

SELL, BUY = 0, 1
_SIZE = (0.01, 0.05)
_AMOUNT_WITHOUT_PAST = 1000.0


class Order(struct.PyTreeNode):
    """One order, or a batch of them with leaves `[orders]`; `orders[index]` picks from a batch.

    Attributes:
        day: A row of the market.
        amount: Shares, positive for both directions.
        direction: `SELL` or `BUY`.
        start_tick, end_tick: The half-open window of bars. By default, the whole day.
    """

    day: Any
    amount: Any
    direction: Any
    start_tick: Any = 0
    end_tick: Any = None

    @property
    def sign(self) -> Any:
        """+1 for a sell and -1 for a buy: what a higher price is worth."""
        return 1 - 2 * self.direction

    @property
    def shape(self) -> tuple[int, ...]:
        """`()` for one order, and `(orders,)` for a batch."""
        return np.broadcast_shapes(*(np.shape(value) for value in vars(self).values()))

    def __iter__(self) -> Iterator["Order"]:
        if not self.shape:
            raise TypeError("a single order cannot be iterated over")
        return (self[index] for index in range(self.shape[0]))

    def __getitem__(self, index: Any) -> "Order":
        return jax.tree.map(lambda leaf: leaf[index] if np.ndim(leaf) else leaf, self)


def completed(order: Order, market: Market) -> Order:
    """`order` as arrays of one shape, brought within the market, since traced code cannot raise."""
    day = jnp.clip(jnp.asarray(order.day, jnp.int32), 0, market.num_days - 1)
    length = market.num_ticks[day]
    start = jnp.clip(jnp.asarray(order.start_tick, jnp.int32), 0, length - 1)
    end = length if order.end_tick is None else jnp.asarray(order.end_tick, jnp.int32)
    amount = jnp.maximum(jnp.asarray(order.amount, float), 1e-12)
    direction = jnp.clip(jnp.asarray(order.direction, jnp.int32), SELL, BUY)
    return Order(
        *jnp.broadcast_arrays(day, amount, direction, start, jnp.clip(end, start + 1, length))
    )


def check_orders(orders: Order, market: Market, batch: bool) -> None:
    """Raise `InputError` unless `orders` is one order, or a `batch`, that fits `market`."""
    if not isinstance(orders, Order):
        raise InputError(f"expected a saoe.Order, not {type(orders).__name__}")
    shape = orders.shape
    if len(shape) != batch or 0 in shape:
        wanted = "a batch, with leaves [orders]" if batch else "one order; use jax.vmap for a batch"
        raise InputError(f"expected {wanted}, but the shape is {shape}")
    if is_traced((orders, market.num_ticks)):
        return

    def require(name: str, low: Any, high: Any, meaning: str) -> Any:
        values = np.broadcast_to(getattr(orders, name), shape).ravel()
        if values.dtype.kind not in "biuf":
            raise InputError(f"the order's {name} must be a number: {meaning}")
        good = (values >= low) & (values <= high)
        good &= name == "amount" or values == np.floor(values.astype(float))
        if not good.all():
            which = f"order {good.argmin()}" if batch else "the order"
            raise InputError(f"{which} has {name} {values[good.argmin()]}, but needs {meaning}")
        return values

    day = require("day", 0, market.num_days - 1, f"a day from 0 to {market.num_days - 1}")
    length = np.asarray(market.num_ticks)[day.astype(int)]
    require("amount", 1e-12, 1e18, "a positive, finite number of shares")
    require("direction", SELL, BUY, "saoe.SELL (0) or saoe.BUY (1)")
    start = require("start_tick", 0, length - 1, "a tick of its day, from 0 to num_ticks - 1")
    if orders.end_tick is not None:
        require("end_tick", start + 1, length, "one after start_tick, up to its day's num_ticks")


def draw_order(key: PRNGKeyArray, market: Market) -> Order:
    """A whole-day order for 1% to 5% of the usual volume, on a day that has a past if any has."""
    when, size, side = jax.random.uniform(key, (3,))
    has_past = market.previous >= 0
    eligible = jnp.cumsum(has_past | ~has_past.any())
    day = jnp.searchsorted(eligible, when * eligible[-1], side="right")
    exists = jnp.arange(market.max_ticks) < market.num_ticks[day]
    usual = jnp.sum(market.usual_volume[day], where=exists)
    amount = jnp.where(
        usual > 0, usual * (_SIZE[0] + size * (_SIZE[1] - _SIZE[0])), _AMOUNT_WITHOUT_PAST
    )
    return Order(day, amount, side < 0.5)


def generate_orders(
    market: Market,
    seed: int = 0,
    *,
    per_day: int = 2,
    size: tuple[float, float] = _SIZE,
    window: tuple[str, str] | None = None,
) -> Order:
    """A batch of orders sized from past volume alone, so that an amount gives nothing away.

    Days with no earlier volume, or no bar to trade in, get none.

    Args:
        market: The market.
        seed: The source of the sizes.
        per_day: Orders for each instrument-day, selling and buying in turn.
        size: The range of an amount, as a share of the window's usual volume.
        window: Clock times from and until which to trade. By default, the whole day.
    """
    check_count("seed", seed, low=0)
    check_count("per_day", per_day, high=10_000)
    check_number("size", size, low=1e-12, high=1e3)
    if np.shape(size) != (2,) or size[0] > size[1]:
        raise InputError(f"size must be a smallest and a largest share, not {size}")
    days = np.arange(market.num_days)
    start, end = window_ticks(market, days, window)
    ticks = np.arange(market.max_ticks)
    inside = (ticks >= start[:, None]) & (ticks < end[:, None])
    usual = np.sum(np.asarray(market.usual_volume), axis=1, where=inside)
    day = np.repeat(days[(usual > 0) & (inside & ~np.asarray(market.suspended)).any(1)], per_day)
    if not len(day):
        raise InputError(
            "orders are sized from the volume of earlier days, and no day has any in the window; "
            "give more days, or orders of your own"
        )
    amount = usual[day] * np.random.default_rng(seed).uniform(*size, len(day))
    return as_batch(day, amount, np.arange(len(day)) % 2, start[day], end[day])


def window_ticks(market: Market, day: np.ndarray, window: Any) -> tuple[np.ndarray, np.ndarray]:
    """The ticks, on each of `day`, of a pair of clock times; for None, of the whole day."""
    if window is None:
        return np.zeros_like(day), np.asarray(market.num_ticks)[day]
    parts = parse_span("window", window)
    if len(parts) > 1:
        raise InputError(f"window must be one pair of times, not {window!r}")
    return ticks_between(market, day, *parts[0])


def within_bars(orders: Order, first: int, end: int) -> Order:
    """A batch of `orders`, cut to the ticks from `first` until `end`."""
    start, stop = np.maximum(orders.start_tick, first), np.minimum(orders.end_tick, end)
    if (is_empty := start >= stop).any():
        raise InputError(f"order {is_empty.argmax()} has none of the bars {first} until {end}")
    return as_batch(orders.day, orders.amount, orders.direction, start, stop)


def as_batch(day: Any, amount: Any, direction: Any, start: Any, end: Any) -> Order:
    whole = (np.asarray(each, np.int32) for each in (direction, start, end))
    return jax.device_put(Order(np.asarray(day, np.int32), np.asarray(amount, float), *whole))
