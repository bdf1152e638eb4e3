"""Intraday bars of many instrument-days, stored once for all envs."""

import pkgutil
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from jaxrl.core.checks import check_number
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import is_traced
from jaxrl.envs.saoe import features as derive

if TYPE_CHECKING:
    import pandas as pd

MAX_BARS = 50_000_000  # days times ticks


class Market(struct.PyTreeNode):
    """A row for each instrument and day, padded to the longest. A tick is one bar of a day.

    Build one with `from_arrays`, `from_frame`, `load_bars` or `synthetic_market`.

    Attributes:
        price: The deal price, carried forward over suspended bars and padding.
        volume: Shares traded by the market.
        suspended: Bars in which nothing can be dealt, padding included.
        features: What a policy may see of a bar once it has closed.
        num_ticks: Each day's length.
        date: As the number yyyymmdd.
        instrument: An index into `instrument_names`.
        previous: The row of the same instrument's day before, or -1.
        usual_volume: The mean volume at this time of day over up to 20 earlier days; 0 with none.
        volatility: The deviation of a bar's log return over those days; 0 with none.
        change: The relative price change that price limits test.
        factor: Real shares per adjusted share, for lots. NaN turns lots off.
        time: Each bar's start, in seconds from the day's midnight, if known.
        bid, ask: Quotes, if known.
        features_prev: Yesterday's features, where they are not simply those of `previous`.
        synthetic: Whether the bars are made up.
        anonymous: Whether the data did not name its one instrument, so orders may call it anything.
    """

    price: Float[Array, "days ticks"]
    volume: Float[Array, "days ticks"]
    suspended: Bool[Array, "days ticks"]
    features: Float[Array, "days ticks features"]
    num_ticks: Int[Array, " days"]
    date: Int[Array, " days"]
    instrument: Int[Array, " days"]
    previous: Int[Array, " days"]
    usual_volume: Float[Array, "days ticks"]
    volatility: Float[Array, " days"]
    change: Float[Array, "days ticks"]
    factor: Float[Array, " days"]
    time: Int[Array, "days ticks"] | None = None
    bid: Float[Array, "days ticks"] | None = None
    ask: Float[Array, "days ticks"] | None = None
    features_prev: Float[Array, "days ticks features"] | None = None
    instrument_names: tuple[str, ...] = struct.field(pytree_node=False, default=())
    feature_names: tuple[str, ...] = struct.field(pytree_node=False, default=())
    synthetic: bool = struct.field(pytree_node=False, default=False)
    anonymous: bool = struct.field(pytree_node=False, default=False)

    @property
    def num_days(self) -> int:
        """The number of rows: instrument-days."""
        return self.price.shape[-2]

    @property
    def max_ticks(self) -> int:
        return self.price.shape[-1]

    def __repr__(self) -> str:
        return (
            f"Market({'synthetic, ' * self.synthetic}{len(self.instrument_names)} instruments, "
            f"{self.num_days} days of up to {self.max_ticks} ticks, features {self.feature_names})"
        )

    @classmethod
    def from_arrays(
        cls,
        price: Any,
        volume: Any,
        *,
        num_ticks: Any = None,
        date: Any = None,
        instrument: Any = None,
        time: Any = None,
        features: Any = None,
        features_prev: Any = None,
        feature_names: Sequence[str] | None = None,
        volatility: Any = None,
        change: Any = None,
        factor: Any = 1.0,
        bid: Any = None,
        ask: Any = None,
    ) -> "Market":
        """A market from `price` and `volume`, each `[days, ticks]`. A NaN or 0 price is suspended.

        The keywords are the attributes of the same names, and broadcast. By default all days are
        whole, of one instrument, and numbered from 0 in place of dates; `features` are the five
        standard ones; and `change` is from the last price of the day before. `instrument` may hold
        names, and `date` NumPy's or pandas' dates.

        Raises `InputError`, with the day and tick, for a negative or infinite number.
        """
        given = price, volume, num_ticks, date, instrument, time, features, features_prev
        traced = is_traced((*given, volatility, change, factor, bid, ask))
        xp: Any = jnp if traced else np
        real = jnp.result_type(float)
        shape = _shape(price, volume)

        def shaped(name: str, value: Any, to: tuple[int, ...], dtype: Any = real) -> Any:
            try:
                return value if value is None else xp.broadcast_to(xp.asarray(value, dtype), to)
            except (ValueError, TypeError):
                raise InputError(f"{name} must be numbers of shape {to}") from None

        days, ticks = shape
        anonymous = instrument is None
        names, instrument = _named(0 if anonymous else instrument)
        instrument = shaped("instrument", instrument, (days,), "int32")
        date = shaped(
            "date", np.arange(days) if date is None else date_numbers(date), (days,), "int32"
        )
        num_ticks = shaped("num_ticks", ticks if num_ticks is None else num_ticks, (days,), "int32")
        exists = xp.arange(ticks) < num_ticks[:, None]
        price = xp.where(exists, shaped("price", price, shape), np.nan)
        volume = xp.where(exists, shaped("volume", volume, shape), 0)
        if not traced:
            _check(price, volume, num_ticks, instrument, date)
        suspended = ~(price > 0)
        price = derive.fill_prices(xp, price, suspended)
        volume = xp.where(suspended, 0, xp.nan_to_num(volume))
        previous = derive.previous_days(xp, instrument, date)
        time = shaped("time", time, shape, "int32")
        if time is None or traced:
            usual_volume = derive.past_mean(xp, volume, ~suspended, previous)
        else:
            clocks = np.unique(time[exists])
            check_size(days, len(clocks))
            slot = np.where(exists, np.searchsorted(clocks, time), -1)
            usual_volume = derive.past_mean_by_slot(volume, ~suspended, previous, slot)
        if volatility is None:
            volatility = derive.past_volatility(xp, price, suspended, previous)
        volatility = shaped("volatility", volatility, (days,))
        check_number("volatility", volatility.min())
        if change is None:
            traded_before = (previous >= 0) & ~suspended.all(1)[previous]
            change = xp.where(traded_before[:, None], price / price[previous, -1:] - 1, 0)
        if features is None:
            feature_names = derive.NAMES
            features = derive.standard_features(
                xp, price, volume, suspended, usual_volume, volatility
            )
        if np.ndim(features) != 3:
            raise InputError(f"features must be [days, ticks, features], not {np.shape(features)}")
        width = np.shape(features)[-1]

        def seen(name: str, value: Any) -> Any:
            if value is None:
                return None
            value = xp.where(exists[..., None], shaped(name, value, (*shape, width)), 0)
            if not traced:
                _refuse(~np.isfinite(value).all(-1), f"{name} are not finite")
            return value

        market = cls(
            price=price,
            volume=volume,
            suspended=suspended,
            features=seen("features", features),
            num_ticks=num_ticks,
            date=date,
            instrument=instrument,
            previous=previous.astype("int32"),
            usual_volume=usual_volume,
            volatility=volatility,
            change=shaped("change", change, shape),
            factor=shaped("factor", factor, (days,)),
            time=time,
            bid=shaped("bid", bid, shape),
            ask=shaped("ask", ask, shape),
            features_prev=seen("features_prev", features_prev),
            instrument_names=names,
            anonymous=anonymous,
            feature_names=tuple(feature_names or map(str, range(width))),
        )
        return market if traced else jax.device_put(market)

    @classmethod
    def from_frame(cls, frame: "pd.DataFrame", **options: Any) -> "Market":
        """A market from a row per bar. It takes the columns and keywords of `load_bars`."""
        # A re-export by name, like `load_bars`, since the readers build on the envs.
        return pkgutil.resolve_name("jaxrl.readers.saoe.bars:market_from_frame")(frame, **options)


def with_features(market: Market, extra: np.ndarray, names: Sequence[str]) -> Market:
    """`market` with more features, `[days, ticks, len(names)]`, after those that it has."""
    exists = np.arange(market.max_ticks) < np.asarray(market.num_ticks)[:, None]
    own = np.asarray(market.features)
    features = np.concatenate([own, extra * exists[..., None]], axis=-1, dtype=own.dtype)
    return market.replace(
        features=jax.device_put(features), feature_names=(*market.feature_names, *names)
    )


def with_features_of(market: Market, other: Market) -> Market:
    """Those days of `market` that `other` has too, with the features that they have there."""

    def keys(each: Market) -> list[tuple[str, int, int]]:
        names = np.char.lower(each.instrument_names)[np.asarray(each.instrument)]
        return list(zip(names, each.date.tolist(), each.num_ticks.tolist(), strict=True))

    theirs = {key: row for row, key in enumerate(keys(other))}
    rows = np.array([theirs.get(key, -1) for key in keys(market)])
    if not (kept := rows >= 0).any():
        raise InputError(
            "the features have no day with the instrument, date and length of a day of bars"
        )
    market = jax.tree.map(lambda leaf: np.asarray(leaf)[kept], market)
    width = ((0, 0), (0, max(market.max_ticks - other.max_ticks, 0)), (0, 0))
    features, yesterday = jax.tree.map(
        lambda x: np.pad(np.asarray(x)[rows[kept]], width)[:, : market.max_ticks],
        (other.features, other.features_prev),
    )
    previous = derive.previous_days(np, market.instrument, market.date).astype("int32")
    market = market.replace(features=features, features_prev=yesterday, previous=previous)
    return jax.device_put(market.replace(feature_names=other.feature_names))


def date_numbers(date: Any) -> Any:
    """Dates as yyyymmdd. Numbers pass as they are."""
    if is_traced(date):
        return date
    if np.asarray(date).dtype.kind in "MOU":
        text = np.asarray(date, "datetime64[D]").astype(str)
        return np.strings.replace(text, "-", "").astype(int)
    if not np.all((np.asarray(date) >= 0) & (np.asarray(date) <= 99_991_231)):
        raise InputError("date must be dates, or numbers such as 20240628")
    return date


def format_date(date: int) -> str:
    """yyyymmdd as yyyy-mm-dd. The day numbers of a market without dates stay as they are."""
    return f"{date // 10_000}-{date // 100 % 100:02}-{date % 100:02}" if date > 1e7 else str(date)


def check_size(days: int, ticks: int) -> None:
    if days * ticks > MAX_BARS:
        raise InputError(
            f"{days:,} instrument-days of up to {ticks:,} bars exceed the limit of {MAX_BARS:,} "
            "bars; use fewer days, a shorter session or longer bars"
        )


def _shape(price: Any, volume: Any) -> tuple[int, int]:
    try:
        shape, other = np.shape(price), np.shape(volume)
    except ValueError:
        raise InputError("days differ in length: pad them, and give num_ticks") from None
    if len(shape) != 2 or 0 in shape or shape != other:
        raise InputError(f"price and volume must both be [days, ticks], not {shape} and {other}")
    check_size(*shape)
    return shape[0], shape[1]


def _named(instrument: Any) -> tuple[tuple[str, ...], Any]:
    if is_traced(instrument):
        return (), instrument
    names, codes = np.unique(instrument, return_inverse=True)
    return tuple(map(str, names)), codes


def _check(price: Any, volume: Any, num_ticks: Any, instrument: Any, date: Any) -> None:
    if not np.all((num_ticks >= 1) & (num_ticks <= price.shape[1])):
        raise InputError(f"num_ticks must be from 1 to {price.shape[1]}")
    for name, values in (("price", price), ("volume", volume)):
        _refuse((values < 0) | np.isinf(values), f"the {name} is negative or infinite")
    _refuse(np.isnan(volume) & (price > 0), "the volume is NaN, though there is a price")
    if len(np.unique([instrument, date], axis=1).T) < len(date):
        raise InputError("two days have the same instrument and date")


def _refuse(bad: np.ndarray, cause: str) -> None:
    if bad.any():
        day, tick = np.argwhere(bad)[0]
        raise InputError(f"day {day}, tick {tick}: {cause}")
