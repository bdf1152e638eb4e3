"""Which columns of a sensor log tell the time. A column that may be a channel stays one."""

import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.readers.sensors.cells import holds_numbers, rough_numbers
from jaxrl.readers.sensors.headings import COUNTER, MAYBE_TIME, TIME, is_headed
from jaxrl.readers.sensors.times import (
    Clock,
    fraction_of,
    from_dates,
    from_numbers,
    from_parts,
    from_times_of_day,
    has_split_date,
    holds_dates,
    holds_times_of_day,
)
from jaxrl.readers.tables.layout import ROW_NAMES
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
            return None, [name for name in _index(table) if name == ROW_NAMES]
        raise InputError(
            f"{table.source} has no column {chosen!r} to take the times from; it has "
            + listing(list(table.frame))
        )
    names = sorted(map(str, table.frame), key=lambda name: not is_headed(name, TIME))
    # A timer holds numbers under a heading such as "time", and a counter numbers the rows.
    timers = [n for n in names if is_headed(n, TIME) and holds_numbers(table.frame[n])]
    running = [name for name in timers if _runs_one_way(rough_numbers(table, name))]
    counters = [name for name in names if _is_counter(table, name) and _advances(table, name)]
    dates = [name for name in names if holds_dates(table, name)]

    clock: Clock | None
    if column is not None:
        clock = _read(table, column, dates, date_format)
    elif (clock := _likeliest(table, names, dates, running + timers, date_format)) is None:
        maybe = [n for n in names if is_headed(n, MAYBE_TIME)]
        maybe = [n for n in maybe if fraction_of(table, n) or _advances(table, n)]
        if not (doubtful := maybe + counters):
            _note_missing_clock(table)
            return None, _index(table)
        clock = _doubtful(table, doubtful[0], date_format)
    counters += _index(table)
    spare = [
        name for name in dict.fromkeys(dates + running + counters) if name not in clock.columns
    ]
    if column is None and (rivals := [name for name in spare if name not in counters]):
        _note_guess(table, clock, rivals[0])
    elif any(holds_numbers(table.frame[n]) or not is_headed(n, TIME) for n in clock.columns[1:]):
        _note_guess(table, clock)
    return clock, spare


def _likeliest(
    table: Table, names: list[str], dates: list[str], timers: list[str], date_format: str | None
) -> Clock | None:
    if not dates and has_split_date(table):
        return from_parts(table)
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
    if clock.is_coarse:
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
    return from_numbers(table, name)


def _doubtful(table: Table, name: str, date_format: str | None) -> Clock:
    """A clock under a heading such as "t", which is too little reason to read a log backwards."""
    clock = _read(table, name, [], date_format)
    if clock.times[-1] < clock.times[0] and np.median(np.diff(clock.times)) < 0:
        raise InputError(
            f"{table.source}: {name} falls steadily, so it may be a channel, or a clock with the "
            f"newest row first; give {table.report.option('time_column', NO_CLOCK)} for a "
            f"channel, and {table.report.option('time_column', name)} for a clock"
        )
    _note_guess(table, clock)
    return clock


def _note_guess(table: Table, clock: Clock, otherwise: str = NO_CLOCK) -> None:
    names = [f"column {name}" if name.isdigit() else name for name in clock.columns]
    table.report.guess(f"took {listing(names)} for the clock", "time_column", otherwise)


def _is_counter(table: Table, name: str) -> bool:
    """Whether a column may number the rows. The gas NO or the current Id would have fractions."""
    if is_headed(name, COUNTER):
        return not (rough_numbers(table, name) % 1 > 0).any()
    return table.has_header and name == "1" == table.frame.columns[0]  # an unnamed index


def _index(table: Table) -> list[str]:
    """The rows' own numbers, which R and pandas write first with no heading, in any order."""
    first = table.frame.columns[0]
    is_unnamed = first == "1" and table.has_header and "2" not in table.frame
    if not (is_unnamed or first == ROW_NAMES):
        return []
    numbers = rough_numbers(table, first)
    is_index = (numbers % 1 == 0).all() and len(np.unique(numbers)) == len(numbers)
    return [first] if is_index else []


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
    """Note a column that only rises. In a short log any may, so only the first is suspected."""
    if len(table) <= 2:
        return
    suspects = table.frame.columns if len(table) >= 10 else table.frame.columns[:1]
    rising = (name for name in suspects if (np.diff(rough_numbers(table, name)) > 0).all())
    if name := next(rising, None):
        table.report.guess(
            f"took column {name}, which only rises, for a channel", "time_column", name
        )
