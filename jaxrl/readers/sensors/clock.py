"""Which columns of a sensor log tell the time. A column that may be a channel stays one."""

import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.readers.sensors.cells import holds_numbers, rough_numbers
from jaxrl.readers.sensors.headings import COUNTER, MAYBE_TIME, TIME, is_headed
from jaxrl.readers.sensors.times import (
    Clock,
    from_dates,
    from_parts,
    from_times_of_day,
    holds_dates,
    holds_times_of_day,
)
from jaxrl.readers.tables.report import listing
from jaxrl.readers.tables.table import Table

NO_CLOCK = "none"


def read_clock(
    table: Table, chosen: str | None, date_format: str | None
) -> tuple[Clock | None, list[str]]:
    """The times in the column `chosen`, or else the likeliest ones; and any spare clocks.

    The likeliest are dates, then times of day, then numbers headed "time" or the like, then a date
    in parts. A heading such as "t" or "step" counts last, and only over numbers that advance.
    """
    column = None if chosen is None else chosen if chosen in table.frame else table.find([chosen])
    if chosen is not None and column is None:
        if chosen.lower() == NO_CLOCK:
            return None, []
        raise InputError(
            f"{table.source} has no column {chosen!r} to take the times from; it has "
            + listing(list(table.frame))
        )
    names = sorted(map(str, table.frame), key=lambda name: not is_headed(name, TIME))
    timers = [n for n in names if is_headed(n, TIME) and holds_numbers(table.frame[n])]
    running = [name for name in timers if _runs_one_way(rough_numbers(table, name))]
    counters = [name for name in names if _is_counter(table, name) and _advances(table, name)]
    dates = [name for name in names if holds_dates(table, name)]

    clock: Clock | None
    if column is not None:
        clock = _read(table, column, dates, date_format)
    elif (clock := _likeliest(table, names, dates, running + timers, date_format)) is None:
        maybe = [name for name in names if is_headed(name, MAYBE_TIME) and _advances(table, name)]
        if not (doubtful := maybe + counters):
            _note_missing_clock(table)
            return None, []
        clock = _read(table, doubtful[0], [], date_format)
        table.report.guess(f"took {doubtful[0]} for the clock", "time_column", NO_CLOCK)
    spare = [
        name for name in dict.fromkeys(dates + running + counters) if name not in clock.columns
    ]
    if column is None and (rivals := [name for name in spare if name not in counters]):
        table.report.guess(f"took {listing(clock.columns)} for the clock", "time_column", rivals[0])
    elif column is None and len(clock.columns) > 2:
        table.report.guess(f"took {listing(clock.columns)} for the clock", "time_column", NO_CLOCK)
    return clock, spare


def _likeliest(
    table: Table, names: list[str], dates: list[str], timers: list[str], date_format: str | None
) -> Clock | None:
    timers = [name for name in timers if name not in dates and table.frame[name].ne("").any()]
    # Under another heading, 6:30 may be a sunrise or a pace.
    leading = [
        n for n in names if is_headed(n, TIME) or (n == table.frame.columns[0] and not timers)
    ]
    written = dates or [name for name in leading if holds_times_of_day(table, name)]
    # Text under such a heading is a time in an unknown spelling, which must not go unnoticed.
    written = written or [
        n for n in names if is_headed(n, TIME) and not holds_numbers(table.frame[n])
    ]
    if not written:
        return _read(table, timers[0], [], date_format) if timers else from_parts(table)
    clock = _read(table, written[0], dates, date_format)
    if clock.has_ties:
        for name in timers:
            if name not in clock.columns and (np.diff(rough_numbers(table, name)) > 0).all():
                return _read(table, name, [], None)
    return clock


def _read(table: Table, name: str, dates: list[str], date_format: str | None) -> Clock:
    if holds_times_of_day(table, name) and (dates or not date_format):
        if dates and name in (clock := from_dates(table, dates[0], date_format, name)).columns:
            return clock
        return from_times_of_day(table, name)
    if date_format or name in dates or not holds_numbers(table.frame[name]):
        return from_dates(table, name, date_format)
    times = table.numbers([name])[:, 0]
    table.refuse(~np.isfinite(times), name, "is not a time")
    return Clock([name], times)


def _is_counter(table: Table, name: str) -> bool:
    is_unnamed_index = table.has_header and name == "1" == table.frame.columns[0]
    return is_unnamed_index or is_headed(name, COUNTER)


def _runs_one_way(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool(max((steps >= 0).sum(), (steps <= 0).sum()) >= 0.9 * len(steps))


def _advances(table: Table, name: str) -> bool:
    """Whether most steps are the same or, in the first column, nearly all are upward."""
    steps = np.diff(rough_numbers(table, name))
    usual = np.median(np.nan_to_num(steps)) if len(steps) else 0
    is_steady = usual != 0 and 2 * np.isclose(steps, usual, 0.01, 0).sum() > len(steps)
    rises = usual > 0 and (steps >= 0).mean() >= 0.9
    return bool(is_steady or (rises and name == table.frame.columns[0]))


def _note_missing_clock(table: Table) -> None:
    first = str(table.frame.columns[0])
    if len(table) > 2 and (np.diff(rough_numbers(table, first)) > 0).all():
        table.report.guess(
            f"took column {first}, which only rises, for a channel", "time_column", first
        )
