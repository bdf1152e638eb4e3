"""Putting rows of bars in order on the exchange's clock: duplicates, stamps and sessions."""

from typing import Any

import numpy as np
import pandas as pd

from jaxrl.core.errors import InputError
from jaxrl.envs.saoe.clock import DAY, format_clock, parse_span
from jaxrl.readers.saoe.options import Notes, Options

QUARTER_HOUR = 900
_PLACE = ("file", "line")


def on_timeline(
    rows: pd.DataFrame, options: Options, notes: Notes, source: str
) -> tuple[pd.DataFrame, int]:
    """The session's rows in order, with `date` and `clock` for `time`, and a bar's seconds."""
    rows = rows.assign(instrument=rows["instrument"].astype("category"))
    for name in options.instruments or ():
        if name.lower() not in map(str.lower, rows["instrument"].cat.categories):
            raise InputError(f"{source} has no instrument {name!r}")
    rows = _in_order(rows, notes)
    interval = _interval(rows, source)
    rows = _in_session(_on_the_clock(rows, interval, options, notes), options, notes, source)
    if options.session is not None and options.missing == "fill":
        rows = _until_early_close(rows, interval, notes)
    return rows, interval


def _same_instrument(rows: pd.DataFrame) -> pd.Series:
    return rows["instrument"].cat.codes.diff() == 0


def starts_day(rows: pd.DataFrame) -> np.ndarray:
    return (~_same_instrument(rows) | (rows["date"].diff() != 0)).to_numpy()


def is_open(clock: np.ndarray, session: Any) -> np.ndarray:
    return np.searchsorted(parse_span("session", session).ravel(), clock, side="right") % 2 == 1


def _in_order(rows: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    rows = rows.sort_values(["instrument", "time"], kind="stable", ignore_index=True)
    again = np.flatnonzero(_same_instrument(rows) & (rows["time"].diff() == pd.Timedelta(0)))
    content = [name for name in rows if name not in (*_PLACE, "instrument", "time")]
    later, earlier = (rows.iloc[at][content].to_numpy() for at in (again, again - 1))
    if (differs := ~np.isclose(later, earlier, 0, 0, equal_nan=True).all(1)).any():
        first, second = (rows.iloc[again[differs.argmax()] - back] for back in (1, 0))
        raise InputError(
            f"{second['file']} {second['line']}: {second['instrument']} at {second['time']} "
            f"conflicts with {first['file']} {first['line']}, which has the same time"
        )
    notes.add_count(len(again), "dropped {} repeated rows")
    return rows.drop(index=pd.Index(again), columns=list(_PLACE))


def _interval(rows: pd.DataFrame, source: str) -> int:
    """The length of a bar in seconds: the commonest gap, which all instruments must share."""
    gaps = rows["time"].diff().dt.total_seconds()[_same_instrument(rows)]
    gaps = gaps[gaps <= 4 * 3600]
    if not len(gaps):
        raise InputError(
            f"{source} has no two bars within hours of each other; intraday bars are needed"
        )
    interval = gaps.mode().iloc[0]
    if interval < 1 or (gaps % interval > 0).mean() > 0.3:
        raise InputError(
            f"{source}: the times are not regular bars of a second or more; resample them"
        )
    shortest = gaps.groupby(rows["instrument"], observed=True).agg(["min", "size"])
    coarse = shortest[
        (shortest["min"] > shortest["min"].min())
        & (shortest["size"] > 20)
        & (shortest["min"] > interval)
    ]
    if len(coarse):
        raise InputError(
            f"{source}: {coarse.index[0]} has longer bars than the others; load it apart"
        )
    return int(interval)


def _on_the_clock(
    rows: pd.DataFrame, interval: int, options: Options, notes: Notes
) -> pd.DataFrame:
    """In place of `time`, the exchange's `date` in days and the bar's start, `clock`."""

    def local(times: pd.Series) -> np.ndarray:
        times = times.dt.tz_convert(options.timezone) if options.timezone else times
        return times.dt.tz_localize(None).to_numpy("datetime64[s]").astype(np.int64)

    seconds, stamp = local(rows["time"]), options.stamp
    if stamp is None:
        # Sessions open and close on a quarter of an hour, so only one kind of stamp falls there.
        days = pd.Series(seconds % QUARTER_HOUR == 0).groupby(
            [rows["instrument"].cat.codes.to_numpy(), seconds // DAY]
        )
        opens, closes = days.first().mean() > 0.5, days.last().mean() > 0.5
        stamp = "end" if closes and not opens else "start"
        if closes:
            other = "start" if stamp == "end" else "end"
            notes.append(
                f"took each time for the {stamp} of its bar (if not, give stamp={other!r})"
            )
    if stamp == "end":
        seconds = local(rows["time"] - pd.Timedelta(seconds=interval))
    # The evening of an overnight session belongs to the next date.
    opening = 0 if options.session is None else min(parse_span("session", options.session)[0, 0], 0)
    date = (seconds - opening) // DAY
    rows = rows.drop(columns="time").assign(date=date, clock=seconds - date * DAY)
    latest = pd.Series(seconds, rows.index).groupby(rows["instrument"], observed=True).cummax()
    repeated = _same_instrument(rows) & (seconds <= latest.shift())
    notes.add_count(repeated.sum(), "dropped {} bars of an hour that a change of clocks repeats")
    return rows[~repeated]


def _in_session(rows: pd.DataFrame, options: Options, notes: Notes, source: str) -> pd.DataFrame:
    if options.session is None:
        notes.add_count(
            rows["clock"].min() < QUARTER_HOUR and rows["clock"].max() >= DAY - QUARTER_HOUR,
            "cut days at midnight, through which the bars run (if the times are not the exchange's "
            "own, give timezone and source_timezone)",
        )
        return rows
    inside = is_open(rows["clock"].to_numpy(), options.session)
    if not inside.any():
        span = " to ".join(format_clock(int(end)) for end in rows["clock"].agg(["min", "max"]))
        raise InputError(
            f"{source}: no bar is in the session; they run from {span}. Check timezone"
        )
    kept = rows[inside]
    notes.add_count((~inside).sum(), "dropped {} bars outside the session")
    notes.add_count(
        starts_day(rows).sum() - starts_day(kept).sum(),
        "dropped {} days with no bar in the session",
    )
    return kept


def _until_early_close(rows: pd.DataFrame, interval: int, notes: Notes) -> pd.DataFrame:
    """Without the after-hours bars of a half day, which filling would turn into an afternoon."""
    day = np.cumsum(starts_day(rows)) - 1
    first = np.flatnonzero(starts_day(rows))
    slot, slots = pd.factorize(rows["clock"], sort=True)
    # The close is where the bars given lead the bars missing by the most.
    lead = 2 * (np.arange(len(rows)) - first[day]) - slot
    peak = pd.Series(lead).groupby(day).idxmax().to_numpy()
    before, close = peak - first + 1, slot[peak]
    after, left = np.bincount(day) - before, len(slots) - 1 - close
    is_early = (
        (before > 0.9 * close)
        & (after < 0.2 * left)
        & (np.minimum(before, left) * interval >= 3600)
    )
    late = is_early[day] & (slot > close[day])
    notes.add_count(late.sum(), "dropped {} sparse bars after an early close")
    return rows[~late]
