"""Which columns of a sensor log tell the time, and what they say."""

import contextlib
import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxrl.core.errors import InputError
from jaxrl.readers.sensors.cells import holds_numbers, mostly_match
from jaxrl.readers.tables.layout import heading_key
from jaxrl.readers.tables.table import Table

_UNIT = r"(?:_?[(\[]?(?:[mnuµμ]?s|secs?|seconds|mins?|minutes|h|hours|days|utc|local)[)\]]?)?"
_TIME = re.compile(rf"(?:(?:date|unix|elapsed)_?)?(?:time_?stamp|time|epoch|elapsed|t|ts){_UNIT}")
_DATE = re.compile(r"date|day")
_COUNTER = re.compile(r"index|sample|step|frame|row|seq|unnamed:_0")
_TIME_OF_DAY = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?"
_DATED = r"\d+[-/.]\w+[-/.]\d+(?:[ T,].*)?"
_COMPACT_DATE = r"(?:19|20)\d{6}(?:\d{4}|\d{6})?"
_DAY = 86_400.0


class Clock(NamedTuple):
    """`times`, `[rows]` in any one unit, are from `columns[0]`. No column listed is a channel."""

    columns: list[str]
    times: np.ndarray | None


def read_clock(table: Table, chosen: str | None, date_format: str | None) -> Clock:
    """The times in the column `chosen` or else in the likeliest one, if any."""
    stamps = _headed(table, _TIME) or [
        name for name in table.frame.columns if _holds_times(table, name)
    ]
    dates, counters = _headed(table, _DATE), _headed(table, _COUNTER)
    first = str(table.frame.columns[0])
    if table.has_header and first == "1" and _counts_rows(table, first):  # an unnamed index
        counters.append(first)
    columns = list(dict.fromkeys(stamps + dates + counters))
    if chosen is not None:
        if (column := table.find([chosen])) is None:
            raise InputError(f"{table.source} has no column {chosen!r} to take the times from")
        # The user knows best: beside their choice, a heading such as "t" may be a channel's.
        columns = list(dict.fromkeys([column, *dates, *counters]))
    if not columns:
        return Clock([], None)
    if not mostly_match(table.frame[columns[0]], _TIME_OF_DAY):
        return Clock(columns, _times(table, columns[0], date_format))
    if dates := [name for name in dates if name != columns[0]]:
        return Clock(columns, _seconds(table.times(dates[0], columns[0], date_format)))
    return Clock(columns, _times_of_day(table, columns[0]))


def _headed(table: Table, pattern: re.Pattern[str]) -> list[str]:
    # A lone capital T is a temperature.
    names = (str(name) for name in table.frame if name != "T")
    return [name for name in names if pattern.fullmatch(heading_key(name))]


def _holds_times(table: Table, column: str) -> bool:
    cells = table.frame[column]
    return cells.dtype.kind in "mM" or (mostly_match(cells, _DATED) and not holds_numbers(cells))


def _counts_rows(table: Table, column: str) -> bool:
    cells = pd.to_numeric(table.frame[column], errors="coerce")
    return bool((cells % 1 == 0).all() and (cells.diff().iloc[1:] > 0).all())


def _times(table: Table, column: str, date_format: str | None) -> np.ndarray:
    cells = table.frame[column]
    if cells.dtype.kind == "m":
        times = cells.dt.total_seconds().to_numpy()
    elif date_format or not holds_numbers(cells):
        return _seconds(table.times(column, date_format=date_format))
    else:
        times = table.numbers([column])[:, 0]
        if mostly_match(cells, _COMPACT_DATE):
            with contextlib.suppress(ValueError):  # a count, unless every row spells a date
                return _seconds(table.times(column))
    table.refuse(~np.isfinite(times), column, "is not a time")
    return times


def _times_of_day(table: Table, column: str) -> np.ndarray:
    text = "2000-01-01 " + table.texts(column).str.replace(",", ".")
    times = pd.to_datetime(text, format="mixed", errors="coerce")
    table.refuse(times.isna().to_numpy(), column, "is not a time of day")
    seconds = _seconds(pd.DatetimeIndex(times))
    return np.unwrap(seconds, period=_DAY)  # across midnight


def _seconds(times: pd.DatetimeIndex) -> np.ndarray:
    return (times - times[0]).total_seconds().to_numpy()
