"""Times that are written as dates and times of day, in one column or several, as seconds."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxrl.readers.sensors.cells import holds_numbers, mostly_match, rough_numbers
from jaxrl.readers.sensors.headings import HOUR_AND_MINUTE, PARTS, TIME, is_headed
from jaxrl.readers.tables.table import Table
from jaxrl.readers.tables.zones import ABBREVIATION

_DATED = (
    r"(?:\d{4}[-/.年]\w+?[-/.月]\d\d?|\d\d?[-/.]\w+[-/.]\d{2,4}"
    r"|\d+ [A-Za-z]+ \d+|[A-Za-z]+ \d+,? \d+|\d{8}(?=[ T]))(?:[ T,日].*)?"
)
_COMPACT_DATE = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d(?:\d\d){0,3}"
# Spellings that logs have, and other tables do not.
_FORMATS = {
    r"(?:19|20)\d\d[01]\d[0-3]\d[0-2]\d": "%Y%m%d%H",
    r"\d{4}-[01]\d": "%Y-%m",
    r"\w{3} \w{3} +\d+ [\d:]{8} \d{4}": "%a %b %d %H:%M:%S %Y",
    r"\w{3}, \d+ \w{3} \d{4} [\d:]{8} GMT": "%a, %d %b %Y %H:%M:%S GMT",
    r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d": "%Y-%m-%d_%H-%M-%S",
    r"\d{4}-\d\d-\d\d [\d:]{8}:\d{3}": "%Y-%m-%d %H:%M:%S:%f",
}
_TIME_OF_DAY = (
    r"(?:(?P<days>\d+) days?,? )?(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d))?"
    r"(?:[.,:](?P<fraction>\d+))? ?(?:(?P<half>[AaPp])[Mm])?"
    rf"(?P<zone>{ABBREVIATION})?"
)
_DOTTED_TIME = r"\d\d?\.[0-5]\d\.[0-5]\d"
_PACKED_TIME = r"(?:[01]?\d|2[0-3])(?:\.?[0-5]\d){1,2}|[0-5]?\d"  # 930 or 9.30, beside a date
_DAY = 86_400.0
_FRACTIONS = {"nanosec": 1e-9, "nsec": 1e-9, "usec": 1e-6, "msec": 1e-3}
# For each part of a date: its least and greatest value, and its length in seconds.
_RANGES = {
    "year": (0, 2200, 0.0),
    "month": (1, 12, 0.0),
    "day": (1, 31, _DAY),
    "day of year": (1, 367, _DAY),
    "hour": (0, 24, 3600.0),
    "minute": (0, 59, 60.0),
    "second": (0, 60, 1.0),
}


class Clock(NamedTuple):
    """`times`, `[rows]` in any one unit, and the columns that they are from."""

    columns: list[str]
    times: np.ndarray

    @property
    def is_coarse(self) -> bool:
        """Whether rows often share a time, and not only where one was written twice."""
        tied = np.diff(self.times) == 0
        return bool(3 * tied.sum() > len(tied))

    def plus(self, column: str, seconds: np.ndarray) -> "Clock":
        return Clock([*self.columns, column], self.times + seconds)


def holds_dates(table: Table, name: str) -> bool:
    cells = table.frame[name]
    if cells.dtype.kind == "M":
        return True
    if holds_numbers(cells):
        short = r"|\d{6}" if "date" in name.lower() else ""
        return is_headed(name, TIME) and mostly_match(cells, _COMPACT_DATE + short)
    looks_dated = mostly_match(cells, "|".join((_DATED, *_FORMATS)))
    return looks_dated and not holds_times_of_day(table, name)


def holds_times_of_day(table: Table, name: str) -> bool:
    cells = table.frame[name]
    if mostly_match(cells, _DOTTED_TIME):  # a time and not a date if its middle is no month
        return not cells.astype(str).str.contains(r"\.(?:0[1-9]|1[0-2])\.").all()
    return cells.dtype.kind == "m" or mostly_match(cells, _TIME_OF_DAY)


def from_dates(table: Table, name: str, date_format: str | None, hours: str | None = None) -> Clock:
    """Whole days are joined by the column `hours`, or else by any that gives the time of day."""
    fitting = (each for spelt, each in _FORMATS.items() if mostly_match(table.frame[name], spelt))
    date_format = date_format or next(fitting, None)
    if date_format and re.search("%[HI]", date_format) and not _has_hours(table, name):
        hours = hours or _partner(table, name)  # the format covers both columns
        return Clock(
            [name, *filter(None, [hours])], _seconds(table.times(name, hours, date_format))
        )
    table = table if date_format else _on_any_day(table, name)
    dates = table.times(name, date_format=date_format)
    clock = Clock([name], _seconds(dates))
    if (dates != dates.normalize()).any():
        return clock
    # Beside a date of its own in each row, 7:30 may be a sunrise.
    if (hours := hours or _partner(table, name, headed=not clock.is_coarse)) is None:
        return _refined(table, clock, ["hour", "minute", "second"])
    return clock.plus(hours, _time_of_day(table, hours))


def from_times_of_day(table: Table, name: str) -> Clock:
    return _unwrapped(table, Clock([name], _clock_seconds(table, name)))


def from_numbers(table: Table, name: str) -> Clock:
    times = table.numbers([name])[:, 0]
    table.refuse(~np.isfinite(times), name, "is not a time")
    if (fraction := fraction_of(table, name)) is None:
        return Clock([name], times)
    column, unit = fraction
    return Clock([name], times - times[0]).plus(column, unit * from_numbers(table, column).times)


def fraction_of(table: Table, name: str) -> tuple[str, float] | None:
    """The column and unit that complete whole seconds, as ROS has `nanosec` beside `sec`."""
    if whole := re.fullmatch(r"(.*[\W_]|)sec(s?)", name):
        for fraction, unit in _FRACTIONS.items():
            if (column := whole[1] + fraction + whole[2]) in table.frame:
                return column, unit
    return None


def from_parts(table: Table) -> Clock | None:
    """From columns such as year, month, day and hour, if there are at least two."""
    clock = _months(table) or Clock([], np.zeros(len(table)))
    day = "day of year" if len(clock.columns) == 1 else "day"
    lacks_year = not clock.columns and _part(table, "month", [])
    days = clock if lacks_year else _refined(table, clock, [day])
    if clock.columns and (hours := _partner(table, days.columns[-1], headed=True)):
        return days.plus(hours, _time_of_day(table, hours))
    times = _refined(table, days, ["hour", "minute", "second"])
    if len(times.columns) < 2:
        return None
    return times if days.columns else _unwrapped(table, times)


def has_split_date(table: Table) -> bool:
    """Whether a date in parts stands beside a time of day, which is then no clock by itself."""
    day = (_part(table, "day", []) and _part(table, "month", [])) or _part(table, "day of year", [])
    return bool(day and _part(table, "year", []) and _partner(table, day, headed=True))


def _months(table: Table) -> Clock | None:
    """The start of each row's month, or of its year if days are counted through the year."""
    year, month = _part(table, "year", []), _part(table, "month", [])
    if not (year and (month or _part(table, "day of year", []))):
        return None
    years = _part_values(table, year, "year")
    years = years + np.where(years < 70, 2000, np.where(years < 100, 1900, 0))
    months = 12 * (years - 1970) + (_part_values(table, month, "month") - 1 if month else 0)
    starts = months.astype(int).astype("M8[M]").astype("M8[s]").astype(float)
    return Clock([year, *filter(None, [month])], starts)


def _refined(table: Table, clock: Clock, parts: list[str]) -> Clock:
    """Add each of `parts` while rows still share times. After that, "min" or "mm" is a channel."""
    for part in parts:
        if not clock.is_coarse or (name := _part(table, part, clock.columns)) is None:
            break
        clock = clock.plus(name, _RANGES[part][2] * _part_values(table, name, part))
    return clock


def _part(table: Table, part: str, taken: list[str]) -> str | None:
    headed = (n for n in table.frame.columns if n not in taken and is_headed(n, PARTS[part]))
    return next((n for n in headed if _fits(rough_numbers(table, n), part).mean() > 0.5), None)


def _part_values(table: Table, name: str, part: str) -> np.ndarray:
    values = rough_numbers(table, name)
    table.refuse(~_fits(values, part), name, f"is not a valid {part}")
    return values


def _fits(values: np.ndarray, part: str) -> np.ndarray:
    low, high, _ = _RANGES[part]
    may_have_fraction = part in ("day of year", "hour", "second")
    return (values >= low) & (values <= high) & ((values % 1 == 0) | may_have_fraction)


def _on_any_day(table: Table, name: str) -> Table:
    """Within one day, it does not matter whether 01/02 is in January or February."""
    cells = table.frame[name]
    day = re.match(r"\d\d?[-/.]\d\d?[-/.]\d+", str(cells.iloc[0]))
    if day and cells.astype(str).str.match(rf"{re.escape(day[0])}(?:\D|$)").all():
        return table.with_frame(table.frame.assign(**{name: "2000-01-01" + cells.str[day.end() :]}))
    return table


def _has_hours(table: Table, name: str) -> bool:
    return mostly_match(table.frame[name], r".*(?:\d:\d|\d[ T_]\d+[-.\d]\d|\d{10}).*")


def _partner(table: Table, date: str, headed: bool = False) -> str | None:
    """The column with the times of day on the days of `date`, perhaps only if `headed` so."""
    others = [str(name) for name in table.frame if name != date]
    for name in sorted(others, key=lambda name: not is_headed(name, TIME)):
        is_time, is_hour = is_headed(name, TIME), is_headed(name, HOUR_AND_MINUTE)
        if (is_time or is_hour or not headed) and holds_times_of_day(table, name):
            return name
        if (is_time or is_hour) and holds_numbers(table.frame[name]):
            counts = rough_numbers(table, name)
            known = ~np.isnan(counts)  # a damaged cell is refused later, by its line
            if known.any() and table.texts(name)[known].str.fullmatch(_PACKED_TIME).all():
                latest = counts[known].max()
                if latest >= 100 or (is_time and latest <= 24):
                    return name
    return None


def _time_of_day(table: Table, name: str) -> np.ndarray:
    """Seconds, from 9:30, or from whole hours, 9.30, 930 or 93000."""
    if holds_times_of_day(table, name):
        return _clock_seconds(table, name)
    table.refuse(np.isnan(rough_numbers(table, name)), name, "is not a time of day")
    packed = table.texts(name).str.replace(".", "", regex=False).astype(float).to_numpy()
    packed = packed * (10_000 if packed.max() <= 24 else 100 if packed.max() <= 2400 else 1)
    return packed // 10_000 * 3600 + packed // 100 % 100 * 60 + packed % 100


def _clock_seconds(table: Table, name: str) -> np.ndarray:
    """Seconds, from text such as 9:30. If that means 9 min 30 s, only the unit is off, by 60."""
    if table.frame[name].dtype.kind == "m":
        seconds = table.frame[name].dt.total_seconds().to_numpy()
    else:
        text = table.texts(name).str.replace(r"^(\d+)\.(\d\d)\.", r"\1:\2:", regex=True)
        found = text.str.extract(rf"^{_TIME_OF_DAY}$")
        zones = found["zone"].fillna("").to_numpy()
        table.refuse(zones != zones[0], name, "changes zone; put each date and time in one column")
        parts = found[["days", "hours", "minutes", "seconds"]].astype(float)
        fraction = ("0." + found["fraction"].fillna("0")).astype(float)
        hours = parts["hours"].where(
            found["half"].isna(), parts["hours"] % 12 + 12 * found["half"].isin(["P", "p"])
        )
        minutes = 1440 * parts["days"].fillna(0) + 60 * hours + parts["minutes"]
        seconds = (60 * minutes + (parts["seconds"] + fraction).fillna(60 * fraction)).to_numpy()
    table.refuse(np.isnan(seconds), name, "is not a time of day")
    return seconds


def _unwrapped(table: Table, clock: Clock) -> Clock:
    """`clock` counted on past midnight, or past the hour if its first field is minutes."""
    period = _DAY if clock.times.max() <= _DAY else 60 * 3600.0
    steps = np.diff(clock.times, prepend=clock.times[0])
    direction = -1 if 2 * (steps < 0).sum() > len(steps) else 1  # the newest may be first
    wraps = direction * steps < -period / 2
    start = "day" if period == _DAY else "hour"
    example = table.row_name(int(wraps.argmax()))
    table.report.count(wraps.sum(), f"took {{}} step(s) back in time for a new {start}", example)
    return clock._replace(times=clock.times + direction * period * np.cumsum(wraps))


def _seconds(times: pd.DatetimeIndex) -> np.ndarray:
    return (times - times[0]).total_seconds().to_numpy()
