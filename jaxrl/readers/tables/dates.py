"""Dates and times in the spellings of spreadsheets, vendors and programs."""

import datetime
import itertools
import re

import pandas as pd

from jaxrl.core.errors import InputError

_DAYS = (
    *(separator.join(("%Y", "%m", "%d")) for separator in ("-", "/", ".", "")),
    *(
        f"{day_and_month}{year}"
        for year in ("%Y", "%y")
        for day_and_month in ("%d/%m/", "%m/%d/", "%d-%m-", "%m-%d-", "%d.%m.", "%d-%b-", "%d %b ")
    ),
    *("%y/%m/%d", "%y-%m-%d", "%d %B %Y", "%b %d %Y", "%b %d, %Y", "%B %d %Y", "%B %d, %Y"),
)
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p", "%H%M", "%H%M%S")
_ENDINGS = ("", *map("".join, itertools.product((" ", ", ", "T"), _CLOCKS, ("", "%z", " %z"))))
_OFFSET = r"\d:\d\d(?:\.\d+)?\s?(?:Z|[+-]\d\d(?::?\d\d)?)$"
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_EPOCH_UNITS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


def parse_times(cells: pd.Series, date_format: str | None, source: str) -> pd.Series:
    """Text as times, with NaT where a cell does not follow the column's spelling.

    Times with an offset, and counts since 1970, come back in UTC; all others have no zone. Raises
    `InputError` if day and month could change places, unless `date_format` settles it.
    """
    if date_format is not None:
        return _read(cells, date_format)
    if cells.str.fullmatch(r"\d+(?:[.,]\d*)?(?:[eE]\+?\d+)?").mean() > 0.5:
        return _from_numbers(cells)
    if cells.str.match(r"\d{4}-\d\d?-").mean() > 0.5:
        has_offset = cells.str.contains(_OFFSET)
        zoned = bool(has_offset.iloc[0])
        alike = cells.where(has_offset == zoned)
        times = pd.to_datetime(alike, format="ISO8601", utc=zoned, errors="coerce")
        if times.notna().any():
            return times
    readings = {spelling: _read(cells, spelling) for spelling in _spellings(cells.iloc[0])}
    most = max((times.count() for times in readings.values()), default=0)
    best = [(spelling, times) for spelling, times in readings.items() if times.count() == most]
    if not best:
        return pd.Series(pd.NaT, cells.index)
    (spelling, times), *others = best
    for other, rival in others:
        if (differs := times.notna() & (times != rival)).any():
            raise InputError(
                f"{source}: {cells[differs].iloc[0]!r} may be {times[differs].iloc[0]:%d %B %Y} or "
                f"{rival[differs].iloc[0]:%d %B %Y}; give date_format as {spelling!r} or {other!r}"
            )
    return times


def _read(cells: pd.Series, spelling: str) -> pd.Series:
    return pd.to_datetime(cells, format=spelling, utc="%z" in spelling, errors="coerce")


def _spellings(cell: str) -> list[str]:
    """A whole format for each order of day, month and year that fits `cell`."""
    found = []
    for split in re.finditer(r",? |T|$", cell):
        if days := [day for day in _DAYS if _fits(cell[: split.start()], day)]:
            ending = next((end for end in _ENDINGS if _fits(cell[split.start() :], end)), None)
            found += [] if ending is None else [day + ending for day in days]
    return found


def _fits(cell: str, spelling: str) -> bool:
    try:
        datetime.datetime.strptime(cell, spelling)
    except ValueError:
        return False
    return True


def _from_numbers(cells: pd.Series) -> pd.Series:
    """Digits run together, spreadsheet serial days, or a count since 1970: their sizes differ."""
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
    typical = numbers.median()
    digits = len(str(int(typical)))
    if digits in _COMPACT and 1900 <= typical // 10 ** (digits - 4) < 2100:
        whole = numbers.where(numbers.between(10 ** (digits - 1), 10**digits) & (numbers % 1 == 0))
        return _read(whole.astype("Int64").astype(str), _COMPACT[digits])
    for unit, per_second in _EPOCH_UNITS.items():
        if (plausible := numbers.between(1e8 * per_second, 5e9 * per_second)).mean() > 0.5:
            return pd.to_datetime(numbers.where(plausible), unit=unit, utc=True)  # type: ignore[call-overload]
    seconds = (numbers.where(numbers.between(20_000, 80_000)) * 86_400).round()
    return pd.to_datetime(seconds, unit="s", origin=pd.Timestamp("1899-12-30"))
