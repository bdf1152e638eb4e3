"""The bars and fills of a day that is still trading, on the clock of the days before it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxrl.core.errors import InputError
from jaxrl.envs.saoe import features
from jaxrl.envs.saoe.clock import DAY, format_clock
from jaxrl.envs.saoe.market import Market, with_features
from jaxrl.readers.saoe.days import usual_num_ticks
from jaxrl.readers.saoe.headings import FILL_SHARES, HEADINGS
from jaxrl.readers.tables.layout import heading_key


class Days(NamedTuple):
    """`values`, `[days, ticks, columns]`, are price, volume and any features of the user's own.

    `closed` counts the last day's bars so far. Later ones have a price of NaN.
    """

    dates: np.ndarray
    values: np.ndarray
    closed: int


class Clock:
    """An instrument's usual day: the start of each bar, in seconds from midnight."""

    def __init__(self, past: Market, bar_seconds: int, timezone: str | None) -> None:
        lengths = np.asarray(past.num_ticks)
        usual = np.flatnonzero(lengths == usual_num_ticks(past))[-1]
        self.starts = np.asarray(past.time)[usual, : lengths[usual]].astype(np.int64)
        self.bar_seconds, self.timezone = bar_seconds, timezone
        self.is_standard = past.feature_names[: len(features.NAMES)] == features.NAMES
        self.extra = past.feature_names[len(features.NAMES) if self.is_standard else 0 :]

    def split(self, times: Any) -> tuple[np.ndarray, np.ndarray]:
        """The trading date of each time, and its seconds from that date's midnight."""
        try:
            index = pd.DatetimeIndex(times)
        except (TypeError, ValueError) as error:
            raise InputError(f"times must be dates with times of day: {error}") from None
        if index.hasnans:
            raise InputError("a time is missing")
        if index.tz is not None:
            index = (index.tz_convert(self.timezone) if self.timezone else index).tz_localize(None)
        seconds = index.to_numpy("M8[s]").astype(np.int64)
        days = (seconds - min(self.starts[0], 0)) // DAY
        return days.astype("M8[D]"), seconds - DAY * days

    def days(self, bars: pd.DataFrame, date: np.datetime64, now: int | None) -> Days:
        """The days of `bars` up to `date`, which is the last, and stops at the second `now`."""
        dates, seconds = self.split(_times(bars, "bars"))
        columns = HEADINGS["price"], HEADINGS["volume"], *([name] for name in self.extra)
        values = np.column_stack([_numbers(bars, "bars", names) for names in columns])
        tick = self.bar_of(seconds)
        kept = (tick >= 0) & (dates <= date) & (seconds < self.starts[tick] + self.bar_seconds)
        if (is_off := kept & (seconds != self.starts[tick])).any():
            raise InputError(
                f"the run's bars last {self.bar_seconds} s and carry their start time, but one of "
                f"these is at {format_clock(int(seconds[is_off.argmax()]))}"
            )
        days, day = np.unique(np.append(dates[kept], date), return_inverse=True)
        given = np.full((len(days), len(self.starts)), -1)
        given[day[:-1], tick[kept]] = np.flatnonzero(kept)
        ends = ((given >= 0) * np.arange(1, len(self.starts) + 1)).max(1)
        if now is not None:
            ends[-1] = np.searchsorted(self.starts + self.bar_seconds, now, "right")

        # As in a file, a missing bar has the last price and no volume.
        values = np.vstack([values, np.full(values.shape[1], np.nan)])
        latest = np.maximum.accumulate(np.where(given >= 0, np.arange(given.shape[1]), 0), axis=1)
        rows = values[np.take_along_axis(given, latest, 1)]
        rows[np.arange(len(self.starts)) >= ends[:, None]] = np.nan
        rows[..., 1:] = np.nan_to_num(rows[..., 1:])
        rows[..., 1] *= given >= 0
        if (rows[..., :2] < 0).any() or np.isinf(values).any():
            raise InputError("a bar has a negative price or volume, or an infinite number")
        return Days(days, rows, int(ends[-1]))

    def market(self, dates: np.ndarray, values: np.ndarray) -> Market:
        added = values[..., 2:]
        own: Any = {} if self.is_standard else {"features": added, "feature_names": self.extra}
        market = Market.from_arrays(
            values[..., 0], values[..., 1], date=dates, time=self.starts, **own
        )
        return with_features(market, added, self.extra) if self.is_standard else market

    def with_bars(self, day: Market, values: np.ndarray) -> Market:
        """A market of one `day`, which is on the host, with the same past and other bars."""
        values = values[None].astype(day.price.dtype)
        suspended = ~(values[..., 0] > 0)
        price = features.fill_prices(np, values[..., 0], suspended)
        volume, seen = np.where(suspended, 0, values[..., 1]), values[..., 2:]
        if self.is_standard:
            past = day.usual_volume, day.volatility
            seen = np.concatenate(
                [features.standard_features(np, price, volume, suspended, *past), seen], -1
            )
        change = price / day.price * (1 + day.change) - 1
        return day.replace(
            price=price, volume=volume, suspended=suspended, features=seen, change=change
        )

    def shares(self, fills: Any, date: np.datetime64) -> np.ndarray:
        """The shares dealt in each bar, from a frame or from pairs of a time and a quantity."""
        if isinstance(fills, pd.DataFrame):
            times, shares = _times(fills, "fills"), _numbers(fills, "fills", FILL_SHARES)
        else:
            pairs = list(fills)
            times, shares = [x for x, _ in pairs], np.array([x for _, x in pairs], float)
        dates, seconds = self.split(times)
        shares, tick = abs(shares), self.bar_of(seconds)
        if not (sound := (dates == date) & (tick >= 0) & np.isfinite(shares)).all():
            raise InputError(f"fill {sound.argmin()} is not a quantity dealt in {date}'s session")
        return np.bincount(tick, shares, len(self.starts)).astype(float)  # also with no fill

    def bar_of(self, seconds: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts, seconds, "right") - 1


def _times(frame: pd.DataFrame, kind: str) -> Any:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{kind} must be a pandas DataFrame, not a {type(frame).__name__}")
    if isinstance(frame.index, pd.DatetimeIndex) or not len(frame):
        return frame.index
    times = _column(frame, kind, HEADINGS["time"])
    if times.dtype.kind in "iuf":
        raise InputError(f"the times of the {kind} are plain numbers; give them as dates and times")
    return times


def _numbers(frame: pd.DataFrame, kind: str, names: Iterable[str]) -> np.ndarray:
    column = _column(frame, kind, names) if len(frame) else pd.Series(dtype=float)
    if column.dtype.kind not in "biuf":
        raise InputError(f"the column {column.name} of the {kind} must hold numbers")
    return column.to_numpy(float, na_value=np.nan)


def _column(frame: pd.DataFrame, kind: str, names: Iterable[str]) -> pd.Series:
    columns, wanted = {heading_key(name): name for name in frame.columns}, list(names)
    for name in wanted:
        if (key := heading_key(name)) in columns:
            return frame[columns[key]]
    raise InputError(f"the {kind} need a column {wanted[0]}; they have {list(frame.columns)}")
