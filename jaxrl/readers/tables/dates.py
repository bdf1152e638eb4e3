"""Dates and times in the spellings of spreadsheets, vendors and programs."""

import datetime
import itertools
import re
import zoneinfo

import pandas as pd

from jaxrl.core.errors import InputError
from jaxrl.readers.tables import zones
from jaxrl.readers.tables.report import Report

_DAYS = (
    *(separator.join(("%Y", "%m", "%d")) for separator in ("-", "/", ".", "")),
    *(
        f"{day_and_month}{year}"
        for year in ("%Y", "%y")
        for day_and_month in ("%d/%m/", "%m/%d/", "%d-%m-", "%m-%d-", "%d.%m.", "%d%m", "%m%d")
    ),
    *(separator.join(("%y", "%m", "%d")) for separator in ("-", "/", ".", "")),
    *(mark.join(("%d", "%b", year)) for mark in ("-", " ", "/", "") for year in ("%Y", "%y")),
    *("%d %B %Y", "%b %d %Y", "%b %d, %Y", "%B %d %Y", "%B %d, %Y", "%Y-%b-%d", "%Y年%m月%d日"),
)
_CLOCKS = (
    *("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%H:%M:%S,%f", "%H.%M", "%H.%M.%S", "%H%M", "%H%M%S"),
    *("%I:%M %p", "%I:%M:%S %p", "%I:%M%p", "%I:%M:%S%p"),
)
_ENDINGS = ("", *map("".join, itertools.product((" ", ", ", "T"), _CLOCKS, ("", "%z", " %z"))))
_OFFSET = r":\d\d(?:\.\d+)? ?(?:Z|[+-]\d\d(?::?\d\d)?)$"
_ZONE_NAME = r" ([A-Z][A-Za-z]+(?:/[A-Za-z_-]+)+)$"
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S", 17: "%Y%m%d%H%M%S%f"}
_EPOCH_UNITS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_YEARS = range(1800, 2200)
_SAMPLE, _SLICE = 1000, 250_000


def parse_times(
    cells: pd.Series, date_format: str | None, as_written: bool, source: str, report: Report
) -> pd.Series:
    """Text as times, with NaT where a cell does not follow the column's spelling.

    Times with a zone, and counts since 1970, come back in UTC, and all others have none.
    `as_written` drops any zone but UTC. Raises `InputError` if day, month and year could change
    places, unless `date_format` settles it.
    """
    if date_format is not None:
        try:
            return _read(cells, date_format)
        except (ValueError, re.error) as error:
            raise InputError(
                f"date_format {date_format!r} is no strptime format: {error}"
            ) from None
    # Six digits are neither a recent count since 1970 nor a serial day, but may be a date: 240311.
    if _mostly(cells, r"(?!\d{6}$)\d+(?:[.,]\d*)?(?:[eE]\+?\d+)?$"):
        return _from_numbers(cells)
    # London's GMT turns to BST, so one cell with another zone is enough.
    if _mostly(cells, f".*{zones.ABBREVIATION}$") and not cells.str.endswith(("GMT", "UTC")).all():
        bare = cells.str.replace(f"{zones.ABBREVIATION}$", "", regex=True).str.strip()
        times = parse_times(bare, None, as_written, source, report)
        if times.dt.tz is not None or (as_written and _mostly(bare, ".*" + _OFFSET)):
            return times  # an offset says more than the name beside it
        return zones.applied(times, cells.str.replace(".* ", "", regex=True), as_written, report)
    if _mostly(cells, r".*(?:\s\s|\xa0|\u202f|GMT|UTC)"):
        cells = cells.str.replace("[\\s\xa0\u202f]+", " ", regex=True)
        cells = cells.str.replace(r" ?(?:GMT|UTC)$", "Z", regex=True)
        cells = cells.str.replace(r" ?(?:GMT|UTC)([+-])", r"\1", regex=True)
    named = re.search(_ZONE_NAME, cells.iloc[0])
    if named and named[1] in zoneinfo.available_timezones():
        bare = cells.where(cells.str.endswith(named[0]), "").str.removesuffix(named[0])
        times = _from_text(bare, source, report)
        if as_written:
            return times
        return times.dt.tz_localize(named[1], "NaT", "NaT").dt.tz_convert("UTC")
    if as_written and _mostly(cells, ".*" + _OFFSET):
        in_utc = cells.str.endswith(("Z", "+00:00", "+0000", "+00"))
        if not in_utc.all():
            cells = cells.str.replace(r"(:\d\d(?:\.\d+)?) ?[+-]\d\d(?::?\d\d)?$", r"\1", regex=True)
    return _from_text(cells, source, report)


def joined(days: pd.Series, hours: pd.Series) -> pd.Series:
    """A column of dates and one of times of day, as one text."""
    if hours.str.isdecimal().all():
        digits = hours.str.len().max()
        if digits > 6:  # with milliseconds
            hours = hours.str.zfill(9).str.removesuffix("000")
        hours = hours.str.zfill(4 if digits <= 4 else 6)
    return days.str.removesuffix(" 00:00:00") + " " + hours


def _mostly(cells: pd.Series, pattern: str) -> bool:
    sample = cells.iloc[:: max(len(cells) // _SAMPLE, 1)]
    return 2 * sum(re.match(pattern, cell) is not None for cell in sample) > len(sample)


def _from_text(cells: pd.Series, source: str, report: Report) -> pd.Series:
    if _mostly(cells, r"\d{4}-\d\d?-\d\d?(?:$|[ T]\d\d?:)"):
        has_offset = cells.str.contains(_OFFSET)
        zoned = bool(has_offset.iloc[0])
        times = _read(cells.where(has_offset == zoned, ""), "ISO8601", zoned)
        if times.notna().any():
            return times
    # The first cell may be the faulty one.
    spellings = _spellings(cells.iloc[0]) or _spellings(cells.iloc[len(cells) // 2])
    readings = {spelling: _read(cells, spelling) for spelling in spellings}
    most = max((times.count() for times in readings.values()), default=0)
    best = [(spelling, times) for spelling, times in readings.items() if times.count() == most]
    if not best:
        return pd.Series(pd.NaT, cells.index)
    # With the year first, 18/06/24 and 19/06/24 would be a year apart, which is unlikely.
    if not all(_leaps(times) for _, times in best):
        kept = [(each, times) for each, times in best if each[:2] != "%y" or not _leaps(times)]
        if len(kept) < len(best):
            report.guess(
                "took the last two digits of a date for its year", "date_format", best[-1][0]
            )
        best = kept
    (spelling, times), *others = best
    for _, rival in others:
        if (differs := times.notna() & (times != rival)).any():
            formats = ", or ".join(report.option("date_format", each) for each, _ in best)
            raise InputError(
                f"{source}: {cells[differs].iloc[0]!r} may be {times[differs].iloc[0]:%d %B %Y} or "
                f"{rival[differs].iloc[0]:%d %B %Y}; give {formats}"
            )
    if rivals := [each for each, times in readings.items() if times.count() < most]:
        report.guess(f"read dates as {spelling}, which alone fits them", "date_format", rivals[0])
    return times


def _leaps(times: pd.Series) -> bool:
    """Whether most changes of date are of nearly a year or more."""
    steps = times.dropna().dt.normalize().drop_duplicates().diff().dropna().dt.days.abs()
    return 2 * (steps > 300).sum() > len(steps)


def _read(cells: pd.Series, spelling: str, zoned: bool = False) -> pd.Series:
    """Times in one format. It works in slices, since pandas makes a Python string of each cell."""
    utc = zoned or "%z" in spelling.lower()
    times = pd.concat(
        pd.to_datetime(cells.iloc[at : at + _SLICE], format=spelling, utc=utc, errors="coerce")
        for at in range(0, len(cells), _SLICE)
    )
    return times.where(times.dt.year.between(_YEARS[0], _YEARS[-1]))


def _spellings(cell: str) -> list[str]:
    """A whole format for each order of day, month and year that fits `cell`."""
    found = []
    for split in re.finditer(r",? |T|$", cell[:80]):
        if days := [day for day in _DAYS if _fits(cell[: split.start()], day)]:
            ending = next((end for end in _ENDINGS if _fits(cell[split.start() :], end)), None)
            found += [] if ending is None else [day + ending for day in days]
    return found


def _fits(cell: str, spelling: str) -> bool:
    try:
        time = datetime.datetime.strptime(cell, spelling)
    except ValueError:
        return False
    # With nothing between the parts, strptime would read 240311 as the first day of 2403.
    is_whole = not cell.isdecimal() or time.strftime(spelling) == cell
    return is_whole and time.year in _YEARS


def _from_numbers(cells: pd.Series) -> pd.Series:
    """Digits run together, spreadsheet serial days, or a count since 1970: their sizes differ."""
    numbers = pd.concat(
        pd.to_numeric(cells.iloc[at : at + _SLICE].str.replace(",", "."), errors="coerce")
        for at in range(0, len(cells), _SLICE)
    )
    typical = numbers.quantile(0.5, "lower")
    digits = len(str(int(min(typical, 1e30))))
    if digits in _COMPACT and 1900 <= typical // 10 ** (digits - 4) < 2100:
        whole = cells.str.replace(r"[.,]0*$", "", regex=True)
        return _read(whole.where(whole.str.len() == digits, ""), _COMPACT[digits])
    for unit, per_second in _EPOCH_UNITS.items():
        if 1e8 <= typical / per_second <= 5e9:
            plausible = numbers.between(1e8 * per_second, 5e9 * per_second)
            return pd.to_datetime(numbers.where(plausible), unit=unit, utc=True)  # type: ignore[call-overload]
    seconds = (numbers.where(numbers.between(20_000, 80_000)).astype(float) * 86_400).round()
    return pd.to_datetime(seconds, unit="s", origin=pd.Timestamp("1899-12-30"))
