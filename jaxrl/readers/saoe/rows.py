"""From a table with any headings to checked rows of bars."""

import numpy as np
import pandas as pd

from jaxrl.core.errors import InputError
from jaxrl.readers.saoe.options import HEADINGS, Notes, Options
from jaxrl.readers.tables.table import Table

TODAY, YESTERDAY = "today:", "yesterday:"  # before the names of feature columns
_ORDER = ("open", "high", "low", "close", "volume")


def bar_rows(table: Table, instrument: str, options: Options, notes: Notes) -> pd.DataFrame:
    """The columns instrument, time, price and volume, any others that a market holds, the
    file and line of each row, and whether it `named` its instrument. Times are in UTC if the
    exchange's zone is known."""
    table = table if table.has_header else _with_headings(table)
    chosen = {role: _column(table, role, options) for role in (*HEADINGS, "change")}
    if chosen["time"] is None and chosen["date"] is None:
        # pandas saves an index of times with no heading.
        if table.frame.columns[0] != "1" or not table.texts("1").str.contains(":").all():
            raise _lacking(table, "time")
        chosen["time"] = "1"
    numeric = {role: chosen[role] for role in ("price", "volume", "bid", "ask", "factor", "change")}
    for role in ("price", "volume"):
        if numeric[role] is None:
            raise _lacking(table, role)
    for name in options.features or ():
        numeric[TODAY + name] = _named(table, name)
        numeric[YESTERDAY + name] = table.find([f"{name}_1"])
    found = {role: column for role, column in numeric.items() if column is not None}
    rows = pd.DataFrame(table.numbers(list(found.values())), columns=list(found))
    for role, column in found.items():
        values = rows[role].to_numpy()
        table.refuse(np.abs(values) > 1e18, column, "is infinite or too large")
        if role in ("price", "volume", "factor"):
            table.refuse(values < 0, column, "is negative")
    rows["volume"] *= options.volume_unit
    rows["time"] = _times(table, chosen["date"], chosen["time"], options, notes)
    rows["named"] = chosen["instrument"] is not None
    if chosen["instrument"] is None:
        rows["instrument"] = instrument
    else:
        rows["instrument"] = table.texts(chosen["instrument"])
        table.refuse((rows["instrument"] == "").to_numpy(), chosen["instrument"], "is empty")
    rows["file"] = pd.Categorical.from_codes(
        np.zeros(len(rows), int), pd.Index([table.place(0).rpartition(" ")[0]])
    )
    return rows.assign(line=table.frame.index.to_numpy())


def of_instruments(rows: pd.DataFrame, options: Options) -> pd.DataFrame:
    if options.instruments is None:
        return rows
    return rows[rows["instrument"].str.lower().isin([name.lower() for name in options.instruments])]


def _column(table: Table, role: str, options: Options) -> str | None:
    if options.columns and role in options.columns:
        return _named(table, options.columns[role])
    return table.find(HEADINGS.get(role, ()))


def _named(table: Table, name: str) -> str:
    if (column := table.find([name])) is None:
        raise InputError(f"{table.source} has no column {name!r}; it has {_listed(table)}")
    return column


def _lacking(table: Table, role: str) -> InputError:
    return InputError(
        f"{table.source} has no {role} column among {_listed(table)}; name it with "
        f"columns={{{role!r}: NAME}}, or with --columns {role} NAME"
    )


def _listed(table: Table) -> str:
    return ", ".join(table.frame.columns[:30])[:400]


def _with_headings(table: Table) -> Table:
    width = len(table.frame.columns)
    has_clock = width == 7 and table.texts(table.frame.columns[1]).str.contains(":").all()
    if width != 6 and not has_clock:
        raise InputError(
            f"{table.place(0)}: a file with no header must have the columns time, "
            f"{', '.join(_ORDER)}, but this has {width}; add a header"
        )
    headings = ("date", "time", *_ORDER) if has_clock else ("time", *_ORDER)
    table = Table(table.frame.set_axis(list(headings), axis=1), table.source, table.separator)
    high, low, close = table.numbers(["high", "low", "close"]).T
    if np.mean((close > high) | (close < low)) > 0.2:
        raise InputError(
            f"{table.source} has no header, and its columns are not {', '.join(headings)}: "
            "many closes lie outside their high and low; add a header"
        )
    return table


def _times(
    table: Table, date: str | None, time: str | None, options: Options, notes: Notes
) -> pd.DatetimeIndex:
    column, clock = time or date or "", None
    if date and time and table.frame[time].dtype.kind != "M":
        sample = pd.Series(table.frame[time].iloc[:100]).astype(str)
        if sample.str.fullmatch(r"(?i)\d{1,6}|\d\d?:[\d:.]+(?: ?[ap]m)?").any():
            column, clock = date, time
    times = table.times(column, clock, options.date_format, as_written=not options.timezone)
    if not options.timezone:
        if str(times.tz) == "UTC":
            notes.append("kept times in UTC, since no timezone was given")
        return times.tz_localize(None)
    if times.tz is not None and options.source_timezone not in (None, "UTC"):
        if table.texts(column).str.contains(":").any():
            notes.append("ignored source_timezone, since the times have a zone of their own")
        else:  # some brokers count from their own 1970
            times = times.tz_localize(None)
    if times.tz is None:
        zone = options.source_timezone or options.timezone
        times = times.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
        cause = f"is skipped or repeated by a change of clocks in {zone}; give times in UTC"
        table.refuse(np.asarray(times.isna()), column, cause)
    return times.tz_convert("UTC")
