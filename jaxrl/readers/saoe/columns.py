"""From a table with any headings to checked rows of bars."""

from collections.abc import Collection

import jax.numpy as jnp
import numpy as np
import pandas as pd

from jaxrl.core.errors import InputError
from jaxrl.readers.saoe import evidence
from jaxrl.readers.saoe.headings import (
    HEADINGS,
    LAYOUTS,
    TICK_COUNTS,
    UTC_HEADINGS,
    Vendor,
    vendor_of,
)
from jaxrl.readers.saoe.options import Options
from jaxrl.readers.saoe.rows import TODAY, YESTERDAY, Rows
from jaxrl.readers.tables.layout import UNNAMED_FIRST, heading_key
from jaxrl.readers.tables.report import listing
from jaxrl.readers.tables.table import Table
from jaxrl.readers.tables.zones import ABBREVIATION

_CHECKS = ("open", "high", "low", "turnover")  # roles that serve only to check the others
_CLOCK = rf"(?i)\d{{1,6}}(?:000)?|(?:0 days )?\d\d?[:.][\d:.]+(?: ?[ap]m)?(?:{ABBREVIATION})?"


def bar_rows(table: Table, name: str, options: Options, vendor: Vendor | None = None) -> Rows:
    """The rows of `table`, which is used up. `name` is the instrument's if no column gives it."""
    is_assumed = not table.has_header and not {"price", "volume"} <= {*(options.columns or ())}
    table = _with_headings(table) if is_assumed else table
    vendor, report = vendor or vendor_of(table.frame.columns), table.report
    roles = _roles(table, options)
    table = _with_am_pm(table, roles.get("time") or roles["date"], roles.values())
    checks = {role: roles.pop(role) for role in _CHECKS if role in roles}
    numeric = {r: roles[r] for r in roles if r not in ("instrument", "time", "date")}
    # A volume in dollars is no count of shares.
    table = table.without_currency({*numeric.values(), *checks.values()} - {roles["volume"]})
    table = table.with_decimal([*numeric.values()], [roles["volume"]], beside=checks.values())
    unused = [name for name in table.frame.columns if name not in roles.values()]

    # Text takes far more room than numbers, so each column is let go once it is read.
    columns = {}
    for role, column in (checks | numeric).items():
        columns[role] = _numbers(table, role, column)
        if role in checks:
            table.release({column}.intersection(unused))
    table.release({*table.frame.columns} - {roles.get(r) for r in ("instrument", "time", "date")})
    columns["instrument"], names = _instruments(table, roles.get("instrument"), name)
    columns["time"] = _times(table, roles.get("date"), roles.get("time"), options)
    columns["line"] = table.frame.index.to_numpy(np.int32)
    table.release({*table.frame.columns})

    file = table.place(0).rpartition(" ")[0]
    rows = Rows(columns, names, [file], "instrument" in roles, vendor.stamp)
    if options.instruments is not None:
        wanted = {name.lower() for name in options.instruments}
        rows.keep(np.array([name.lower() in wanted for name in names])[rows["instrument"]])
    if evidence.check_range(rows, report) > 0.2 and is_assumed:
        raise InputError(
            f"{table.source} has no header, and its columns are not time, open, high, low, close "
            "and volume: many closes lie outside their high and low; add a header"
        )
    evidence.scale_prices(rows, vendor, options, report)
    if not evidence.scale_volumes(rows, options, report):
        checks.pop("turnover", None)
    if "high" not in checks or "low" not in checks:
        checks = {role: column for role, column in checks.items() if role == "turnover"}
    if ignored := [name for name in unused if name not in checks.values()]:
        report.add(f"ignored the columns that have no role: {listing(ignored, 30)}")
    if "factor" not in roles and (vendor.needs_factor or options.factor):
        if not options.factor:
            text = f"found no factor, so trades are not rounded to lots, as in {vendor.name}"
            report.add(f"{text} (for lots, give {report.option('factor', 1)})")
        rows.columns["factor"] = np.full(len(rows), options.factor or np.nan, np.float32)
    return rows


def _roles(table: Table, options: Options) -> dict[str, str]:
    """The column for each role that has one."""
    named = {role: _named(table, name) for role, name in (options.columns or {}).items()}
    found = table.find_each({r: headings for r, headings in HEADINGS.items() if r not in named})
    if "volume" not in named and (volume := _volume(table)):
        found["volume"] = volume
    # The user's choice of a column takes it from any other role that would only check.
    roles = {r: c for r, c in found.items() if not (r in _CHECKS and c in named.values())}
    roles |= named
    if "time" not in roles and "date" not in roles:
        first = table.frame.columns[0]  # pandas saves an index of times with no heading
        is_index = first in UNNAMED_FIRST
        if not is_index or not _sample(table, first).str.contains(":").all():
            raise _lacking(table, "time")
        roles["time"] = first
    for role in ("price", "volume"):
        if role not in roles:
            raise _lacking(table, role)
    for name in options.features or options.extra_features or ():
        roles[TODAY + name] = _named(table, name)
        if yesterday := table.find([f"{name}_1"]):
            roles[YESTERDAY + name] = yesterday
    return roles


def _with_am_pm(table: Table, time: str, used: Collection[str]) -> Table:
    """A column of AM and PM belongs to the times, unless they are on a clock of 24 hours."""
    for name in table.frame.columns[~table.frame.columns.duplicated(keep=False)]:
        is_am_pm = str(table.frame[name].iloc[0]).upper() in ("AM", "PM")
        if is_am_pm and name not in used and {*_sample(table, name).str.upper()} <= {"AM", "PM"}:
            times = table.texts(time)
            if times.str.fullmatch(r"(?:.* )?(?:0?[1-9]|1[0-2])(?::\d\d){1,2}").all():
                whole = (times + " " + table.texts(name)).to_numpy()
                return table.with_frame(table.frame.drop(columns=name).assign(**{time: whole}))
    return table


def _volume(table: Table) -> str | None:
    """MetaTrader fills the real volume with zeros where it has only a count of ticks."""
    volume, ticks = table.find(HEADINGS["volume"]), table.find(TICK_COUNTS)
    if not volume or not ticks:
        return volume
    if volume != ticks and np.nansum(table.numbers([volume])) > 0:
        return volume
    table.report.guess(
        f"took {ticks}, a count of price changes, for the volume", "columns", {"volume": "NAME"}
    )
    return ticks


def _named(table: Table, name: str) -> str:
    if (column := table.find([name])) is None:
        has = listing([*table.frame.columns], 30)
        raise InputError(f"{table.source} has no column {name!r}; it has {has}")
    return column


def _lacking(table: Table, role: str) -> InputError:
    return InputError(
        f"{table.source} has no {role} column among {listing([*table.frame.columns], 30)}, and "
        f"bars need one; if it has another heading, give "
        f"{table.report.option('columns', {role: 'NAME'})}"
    )


def _sample(table: Table, column: str) -> pd.Series:
    return table.rows(slice(100)).texts(column)


def _with_headings(table: Table) -> Table:
    """A table that has no header, with the headings of the known layout of its width."""
    width = len(table.frame.columns)
    first, second = (_sample(table, name) for name in table.frame.columns[[0, min(width - 1, 1)]])
    is_compact = width == 7 and first.str.fullmatch(r"\d{8}").all()
    has_clock = is_compact or (width > 1 and second.str.contains(":").all())
    numbered = table.report.option("columns", {"time": "1", "price": "2", "volume": "3"})
    if (headings := LAYOUTS.get((width, bool(has_clock)))) is None:
        raise InputError(
            f"{table.place(0)}: a file with no header must have the columns "
            f"{', '.join(LAYOUTS[6, False])}, but this has {width}; add a header, or number them, "
            f"as in {numbered}"
        )
    table.report.settle("header_line")
    table.report.add(
        f"found no header, and took the columns for {listing(headings, 7)} "
        f"(if not, number them, as in {numbered})"
    )
    table.frame.columns = pd.Index(headings)
    return table


def _numbers(table: Table, role: str, column: str) -> np.ndarray:
    values = table.numbers([column], lenient=role in _CHECKS)[:, 0]
    is_huge = (values > 1e18) | (values < -1e18)
    table.refuse(is_huge & (role not in _CHECKS), column, "is infinite or too large")
    values[is_huge] = np.nan
    if role in ("price", "volume", "factor"):
        table.refuse(values < 0, column, "is negative")
    return values.astype(jnp.result_type(float))


def _instruments(table: Table, column: str | None, name: str) -> tuple[np.ndarray, list[str]]:
    if column is None:
        return np.zeros(len(table), np.int8), [name]
    labels = table.labels(column)
    table.refuse(np.asarray(labels == ""), column, "is empty")
    has_quote = np.array(['"' in name for name in labels.categories])
    table.refuse(has_quote[labels.codes], column, "has a stray quote; remove it")
    return labels.codes, list(labels.categories)


def _times(table: Table, date: str | None, time: str | None, options: Options) -> np.ndarray:
    """Microseconds since 1970: in UTC if `options.timezone` is given, and else as written."""
    column, clock, report = time or date or "", None, table.report
    if date and time and _sample(table, time).str.fullmatch(_CLOCK).any():
        column, clock = date, time
    is_rounded = _sample(table, column).str.fullmatch(r"\d[.,]\d{1,5}E\+\d\d").to_numpy()
    table.refuse(is_rounded, column, "has lost its digits in a spreadsheet; use the original file")
    times = table.times(column, clock, options.date_format, as_written=not options.timezone)
    _check_afternoons(table, clock or column, times)
    if times.tz is None and heading_key(time or date) in UTC_HEADINGS:
        times = times.tz_localize("UTC")
    if not options.timezone:
        if str(times.tz) == "UTC":
            report.guess("kept times in UTC, as the exchange's own", "timezone", "America/New_York")
        return times.tz_localize(None).to_numpy("M8[us]").view(np.int64)
    if times.tz is not None and options.source_timezone not in (None, "UTC"):
        if _sample(table, column).str.contains(":").any():
            report.add("ignored source_timezone, since the times have a zone of their own")
        else:  # some brokers count seconds from 1970 on their local clock
            times = times.tz_localize(None)
    if times.tz is None:
        if not options.source_timezone:
            has_zone = _sample(table, clock or column).str.contains(f"{ABBREVIATION}$").to_numpy()
            remedy = report.option("source_timezone", "America/Chicago")
            cause = f"has a zone with no single meaning; name it, as in {remedy}"
            table.refuse(has_zone, clock or column, cause)
        zone = options.source_timezone or options.timezone
        times = times.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
        cause = f"is skipped or repeated by a change of clocks in {zone}; give times in UTC"
        table.refuse(np.asarray(times.isna()), column, cause)
    return times.tz_convert(None).to_numpy("M8[us]").view(np.int64)


def _check_afternoons(table: Table, column: str, times: pd.DatetimeIndex) -> None:
    """On a clock of 12 hours with no PM, sorting would put the afternoon before the morning."""
    if set(times[:: len(times) // 10_000 + 1].hour) <= set(range(1, 13)):
        is_back = np.append(False, (np.diff(times.hour) == -11) & (np.diff(times.day) == 0))
        table.refuse(is_back, column, "follows 12 o'clock; add AM and PM, or use a 24-hour clock")
