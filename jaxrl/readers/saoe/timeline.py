"""Putting rows of bars in order on the exchange's clock: duplicates, stamps and sessions."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxrl.core.errors import InputError
from jaxrl.envs.saoe.clock import DAY, format_clock, parse_span
from jaxrl.readers.saoe.options import Options
from jaxrl.readers.saoe.rows import Rows
from jaxrl.readers.saoe.stamps import QUARTER_HOUR, judge_stamp
from jaxrl.readers.tables.report import Report

HOUR = 3600
_SECOND = 1_000_000
_RESAMPLE = "resample them, with the last price and the summed volume of each minute"


class Timeline(NamedTuple):
    """The seconds in a bar, and when the source's last bar starts, even if outside the session."""

    interval: int
    last_date: int
    last_clock: int


def put_on_timeline(rows: Rows, options: Options, report: Report, source: str) -> Timeline:
    """Leave the session's rows, in order, with `date` in days and `clock` in place of `time`."""
    _sort(rows)
    interval = _interval(rows, report, source)
    _drop_repeats(rows, report)
    _put_on_the_clock(rows, interval, options, report)
    last_date = rows["date"].max()
    timeline = Timeline(interval, last_date, rows["clock"][rows["date"] == last_date].max())
    _keep_session(rows, options, report, source)
    if options.session is not None and options.missing == "fill":
        _stop_at_early_close(rows, interval, report)
    return timeline


def is_open(clock: np.ndarray, session: Any) -> np.ndarray:
    return np.searchsorted(parse_span("session", session).ravel(), clock, side="right") % 2 == 1


def _sort(rows: Rows) -> None:
    instrument, time = rows["instrument"], rows["time"]
    goes_back = (time[1:] < time[:-1]) & ~rows.starts()[1:]
    if goes_back.any() or (instrument[1:] < instrument[:-1]).any():
        rows.keep(np.lexsort((time, instrument)))


def _interval(rows: Rows, report: Report, source: str) -> int:
    """The length of a bar in seconds: the commonest gap, which all instruments must share."""
    gaps = np.diff(rows["time"])
    counted = ~rows.starts()[1:] & (gaps > 0) & (gaps <= 4 * HOUR * _SECOND)
    gaps, instrument = gaps[counted], rows["instrument"][1:][counted]
    if not len(gaps):
        raise InputError(
            f"{source} has no two bars within hours of each other; intraday bars are needed. If "
            "the time of day has a column of its own, give "
            f"{report.option('columns', {'date': 'NAME', 'time': 'NAME'})}"
        )
    lengths, counts = np.unique(gaps, return_counts=True)
    interval = lengths[counts.argmax()]
    if interval % _SECOND or counts[lengths % interval > 0].sum() > 0.3 * len(gaps):
        raise InputError(
            f"{source}: the times are not those of regular bars of a second or more, so the rows "
            f"seem to be ticks; {_RESAMPLE}"
        )
    codes, firsts, sizes = np.unique(instrument, return_index=True, return_counts=True)
    shortest = np.minimum.reduceat(gaps, firsts)
    if (is_coarse := (shortest > max(shortest.min(), interval)) & (sizes > 20)).any():
        name = rows.instruments[codes[is_coarse.argmax()]]
        raise InputError(f"{source}: {name} has longer bars than the others; load it apart")
    return int(interval // _SECOND)


def _drop_repeats(rows: Rows, report: Report) -> None:
    is_new = rows.starts("time")
    again = np.flatnonzero(~is_new)
    for name in sorted(rows.columns.keys() - {"instrument", "time", "file", "line"}):
        agrees = np.isclose(rows[name][again], rows[name][again - 1], 0, 0, equal_nan=True)
        if not agrees.all():
            row = again[agrees.argmin()]
            raise InputError(
                f"{rows.place(row)}: {rows.instruments[rows['instrument'][row]]} at "
                f"{pd.Timestamp(rows['time'][row], unit='us')} conflicts with "
                f"{rows.place(row - 1)}, which has the same time. Remove one; or if the rows are "
                f"ticks and not bars, {_RESAMPLE}; or if they are of several instruments, give "
                f"{report.option('columns', {'instrument': 'NAME'})}"
            )
    if len(again):
        report.count(len(again), "dropped {} repeated row(s)", rows.place(again[0]))
    del rows.columns["file"], rows.columns["line"]
    rows.keep(is_new)


def _put_on_the_clock(rows: Rows, interval: int, options: Options, report: Report) -> None:
    def local(seconds: np.ndarray) -> np.ndarray:
        if not options.timezone:
            return seconds
        times = pd.DatetimeIndex(seconds.view("M8[s]"), tz="UTC").tz_convert(options.timezone)
        return times.tz_localize(None).to_numpy().view(np.int64)

    seconds = rows.columns.pop("time") // _SECOND
    stamp = options.stamp or judge_stamp(
        local(seconds), interval, options.session, rows.stamp, report
    )
    seconds = local(seconds - interval if stamp == "end" else seconds)
    # The evening of an overnight session belongs to the next date.
    opening = 0 if options.session is None else min(parse_span("session", options.session)[0, 0], 0)
    rows.columns["date"] = ((seconds - opening) // DAY).astype(np.int32)
    rows.columns["clock"] = ((seconds - opening) % DAY + opening).astype(np.int32)
    # The instrument in the high bits lets one running maximum serve all of them.
    order = seconds + (rows["instrument"].astype(np.int64) << 36)
    repeated = np.append(False, order[1:] <= np.maximum.accumulate(order)[:-1])
    report.count(repeated.sum(), "dropped {} bar(s) of an hour that a change of clocks repeats")
    rows.keep(~repeated)


def _keep_session(rows: Rows, options: Options, report: Report, source: str) -> None:
    first, last = int(rows["clock"].min()), int(rows["clock"].max())
    if options.session is None:
        if first < QUARTER_HOUR and last >= DAY - QUARTER_HOUR:
            report.add(
                "cut days at midnight, through which the bars run (if the times are not the "
                "exchange's own, give timezone and source_timezone)"
            )
        return
    inside = is_open(rows["clock"], options.session)
    if not inside.any():
        raise InputError(
            f"{source}: no bar is in the session; they run from {format_clock(first)} to "
            f"{format_clock(last)}. Check timezone"
        )
    share = np.nansum(rows["volume"][~inside]) / (np.nansum(rows["volume"]) or 1)
    text = f"dropped {{}} bar(s) outside the session, with {share:.1%} of the volume"
    report.count((~inside).sum(), text)
    num_days = rows.starts("date").sum()
    rows.keep(inside)
    lost = num_days - rows.starts("date").sum()
    report.count(lost, "dropped {} day(s) with no bar in the session")


def _stop_at_early_close(rows: Rows, interval: int, report: Report) -> None:
    """Drop the after-hours bars of a half day, which filling would turn into an afternoon."""
    first = np.flatnonzero(is_first := rows.starts("date"))
    day = np.cumsum(is_first, dtype=np.int32) - 1
    slot, slots = pd.factorize(rows["clock"], sort=True)
    # A day closes at the bar where the count of bars so far most exceeds that of missing ones.
    lead = 2 * (np.arange(len(rows)) - first[day]) - slot
    peaks = np.flatnonzero(lead == np.maximum.reduceat(lead, first)[day])
    peak = peaks[np.searchsorted(peaks, first)]
    before, close = peak - first + 1, slot[peak]
    after, left = np.bincount(day) - before, len(slots) - 1 - close
    is_early = (
        (before > 0.9 * close)
        & (after < 0.2 * left)
        & (np.minimum(before, left) * interval >= HOUR)
    )
    late = is_early[day] & (slot > close[day])
    if late.any():
        report.guess(f"dropped {late.sum():,} sparse bars after an early close", "missing", "skip")
    rows.keep(~late)
