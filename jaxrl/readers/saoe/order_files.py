"""Orders from a table or qlib's pickles. `trades` reads the same kinds of column for fills."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from jaxrl.core.checks import check_choice
from jaxrl.core.errors import InputError
from jaxrl.envs.saoe.clock import DAY, parse_clock, ticks_between
from jaxrl.envs.saoe.market import Market, format_date
from jaxrl.envs.saoe.orders import BUY, SELL, Order, as_batch, window_ticks
from jaxrl.readers.saoe import folders, qlib
from jaxrl.readers.saoe.days import usual_num_ticks
from jaxrl.readers.saoe.headings import HEADINGS
from jaxrl.readers.saoe.options import Options
from jaxrl.readers.tables.files import read_table
from jaxrl.readers.tables.report import Report, listing
from jaxrl.readers.tables.table import NoRowsError, Table

MAX_ORDERS = 2_000_000
_HEADINGS = {
    "date": ("datetime", "date", "trade_date", "day", "timestamp", "日期"),
    "instrument": HEADINGS["instrument"],
    "amount": ("amount", "quantity", "qty", "shares", "size", "数量"),
    "direction": ("direction", "side", "action", "方向", "order_type"),
    "start": ("start_time", "starttime", "start", "time"),
    "end": ("end_time", "endtime", "end"),
}
_DIRECTIONS = {
    **dict.fromkeys(("0", "0.0", "sell", "s", "sld", "卖出"), SELL),
    **dict.fromkeys(("1", "1.0", "buy", "b", "bot", "买入"), BUY),
}
_PERIODS = ("train", "valid", "test")  # qlib's subfolders


def load_orders(
    path: str | os.PathLike[str],
    market: Market,
    *,
    window: tuple[str, str] | None = None,
    timezone: str | None = None,
    date_format: str | None = None,
    unmatched: Literal["refuse", "skip"] = "refuse",
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
    header_line: int | None = None,
    sheet: str | None = None,
) -> Order:
    """A batch of orders, in file order, from a table or a folder of them.

    The columns are datetime (or date), instrument (unless the market has just one), amount in
    shares, direction (0 or sell, 1 or buy), and optionally start_time and end_time. A time of day
    in datetime is the start. Raises `InputError`, with the row, for an order outside the data.

    Args:
        path: A table or qlib pickle, or a folder of them. Of qlib's folder of orders, train, valid
            and test are read, in that order.
        market: The bars that the orders trade in.
        window: Clock times from and until which to trade, where a row gives none of its own. By
            default, the whole day.
        timezone: The exchange's zone, needed only to convert times that carry another.
        date_format: A `strptime` format, needed only where day and month could change places.
        unmatched: Whether to "refuse" or to "skip" and count the orders that have no bars.
        encoding: That of the text. By default it is detected.
        decimal: The decimal mark, needed only where an amount such as 1.500 leaves it open.
        header_line: The line of the headings, from 1. By default it is found.
        sheet: That of a workbook. By default, the first.
    """
    check_choice("unmatched", unmatched, ("refuse", "skip"))
    options = Options.checked(
        timezone=timezone,
        date_format=date_format,
        encoding=encoding,
        decimal=decimal,
        header_line=header_line,
        sheet=sheet,
    )
    path, report = Path(path).expanduser(), Report("order-")
    parts, count = [], 0
    for file in _files(path, report):
        try:
            parts.append(_read(_table(file, options, report), market, window, options, unmatched))
        except NoRowsError:
            if file == path:
                raise
            report.count(1, "skipped {} file(s) with no rows", file.name)
            continue
        if (count := count + len(parts[-1])) > MAX_ORDERS:
            raise InputError(f"{path} exceeds the limit of {MAX_ORDERS:,} orders")
    if not count:
        raise InputError(f"{path} holds no order with a positive amount and bars to trade in")
    orders = pd.concat(parts, ignore_index=True)
    repeats = sum(len(part.drop_duplicates()) for part in parts) - len(orders.drop_duplicates())
    report.count(repeats, "kept {} order(s) that another file of the folder also has")
    report.tell(path)
    return as_batch(*(values.to_numpy() for _, values in orders.items()))


def period_folders(path: Path) -> list[Path]:
    """The subfolders for training, validation and test, if `path` is split as qlib does it."""
    periods = [path / name for name in _PERIODS]
    return periods if all(folder.is_dir() for folder in periods) else []


def _files(path: Path, report: Report) -> Sequence[Path]:
    if not path.is_dir():
        return [path]
    periods = [path / name for name in _PERIODS if (path / name).is_dir()]
    if len(periods) < 2:
        files, reason = folders.data_files(path), "whose names are not those of tables"
    else:
        files = [file for folder in periods for file in folders.data_files(folder)]
        reason = "since qlib repeats the orders of train, valid and test outside them"
    folders.note_others(path, files, report, reason)
    return files


def _table(path: Path, options: Options, report: Report) -> Table:
    if qlib.PICKLE_NAME.fullmatch(path.name):
        return qlib.pickled_table(path, report, options.decimal)
    every = [heading for headings in _HEADINGS.values() for heading in headings]
    return read_table(path, every, options, report, tickers=_HEADINGS["instrument"])


def _read(
    table: Table, market: Market, window: Any, options: Options, unmatched: str
) -> pd.DataFrame:
    """The arguments of `as_batch`, as columns."""
    if len(table) > MAX_ORDERS:
        raise InputError(f"{table.source} exceeds the limit of {MAX_ORDERS:,} orders")
    found, report = _roles(table, market), table.report
    table, amount = _with_amounts(table, found["amount"])
    direction = directions(table, found["direction"])
    times = local_times(table, found["date"], options)
    instrument = instruments(table, found.get("instrument"), market)
    dates = np.asarray(market.date)
    day = days(market, instrument, times)
    start, end = windows(table, found, times, market, np.maximum(day, 0), window, options)
    span = f"{format_date(int(dates.min()))} to {format_date(int(dates.max()))}"
    faults = (
        (
            instrument < 0,
            "instrument",
            f"is not in the market, which has {listing(market.instrument_names, 5)}",
        ),
        (day < 0, "date", f"has no bars for its instrument; the data spans {span}"),
        (start >= end, "date", "has no bar in the order's window"),
    )
    remedy = f"; to leave such orders out, give {report.option('unmatched', 'skip')}"
    if unmatched == "refuse":
        for is_bad, role, cause in faults:
            table.refuse(is_bad, found.get(role, ""), cause + remedy)
    kept = (day >= 0) & (start < end)
    example = table.place(int(kept.argmin()))
    report.count((~kept).sum(), "skipped {} order(s) with no bars to trade in", example)
    lengths = np.asarray(market.num_ticks)
    is_cut = kept & (end == lengths[day]) & (lengths[day] < 0.9 * usual_num_ticks(market))
    example = table.place(int(is_cut.argmax()))
    report.count(is_cut.sum(), "ended {} order(s) with the last bar of a short day", example)
    return pd.DataFrame(dict(enumerate((day, amount, direction, start, end))))[kept]


def _roles(table: Table, market: Market) -> dict[str, str]:
    found = table.find_each(_HEADINGS)
    needed = {role: _HEADINGS[role] for role in ("date", "amount", "direction")}
    require_columns(table, found, needed, market)
    if len(sizes := [name for each in _HEADINGS["amount"] if (name := table.find([each]))]) > 1:
        either = " or ".join(sizes)
        raise InputError(f"{table.source}: either {either} may be the shares; keep only one")
    table.account(found.values())
    return found


def _with_amounts(table: Table, column: str) -> tuple[Table, np.ndarray]:
    """The rows that have a positive amount, and those amounts."""
    prices = [name for name in table.frame.columns.unique() if "price" in name.lower()]
    amount = table.with_decimal([column], [column], beside=prices).numbers([column])[:, 0]
    table.refuse(~(np.abs(amount) < 1e18), column, "is not a number of shares")
    if not qlib.PICKLE_NAME.fullmatch(table.source):  # in qlib's pickles, these are placeholders
        table.refuse(amount < 0, column, "is negative; the direction gives the side")
    kept = amount > 0
    example = table.place(int(kept.argmin()))
    table.report.count((~kept).sum(), "dropped {} order(s) with no positive amount", example)
    if not kept.any():
        raise NoRowsError(f"{table.source} has no order with a positive amount")
    return table.rows(kept), amount[kept]


def require_columns(
    table: Table, found: Collection[str], needed: Mapping[str, Sequence[str]], market: Market
) -> None:
    """Raise `InputError`, which suggests headings, unless each `needed` role was `found`.

    The instrument is needed too, unless the market has just one.
    """
    if len(market.instrument_names) > 1:
        needed = {**needed, "instrument": HEADINGS["instrument"]}
    for role, headings in needed.items():
        if role not in found:
            raise InputError(
                f"{table.source} needs a header with a column {' or '.join(headings[:5])}; "
                f"it has {listing([*table.frame.columns])}"
            )


def directions(table: Table, column: str) -> np.ndarray:
    direction = table.texts(column).str.lower().map(_DIRECTIONS)
    table.refuse(direction.isna().to_numpy(), column, "is none of 0, 1, sell and buy")
    return direction.to_numpy(int)


def days(market: Market, instrument: np.ndarray, dates: pd.DatetimeIndex) -> np.ndarray:
    """The market's row for each instrument and date, or -1."""
    rows = pd.MultiIndex.from_arrays([np.asarray(market.instrument), np.asarray(market.date)])
    numbers = dates.year * 10_000 + dates.month * 100 + dates.day
    return rows.get_indexer(pd.MultiIndex.from_arrays([instrument, numbers]))


def instruments(table: Table, column: str | None, market: Market) -> np.ndarray:
    """Each order's index into the market's names, or -1."""
    if column is None:
        return np.zeros(len(table), int)
    names, given = market.instrument_names, table.texts(column)
    table.refuse((given == "").to_numpy(), column, "is empty")
    # An exact match comes before one in another letter case.
    exact = given.map({name: code for code, name in enumerate(names)})
    code = exact.fillna(given.str.casefold().map({n.casefold(): c for c, n in enumerate(names)}))
    if market.anonymous and given.nunique() == 1 and code.isna().all():
        table.report.add(f"took {given.iloc[0]} for the market's only instrument, {names[0]}")
        return np.zeros(len(table), int)
    return code.fillna(-1).to_numpy(int)


def windows(
    table: Table,
    found: dict[str, str],
    times: pd.DatetimeIndex,
    market: Market,
    day: np.ndarray,
    window: tuple[str, str] | None,
    options: Options,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's start and end in ticks: from its own cells, or else those of `window`.

    A time of day in `times` is the start, unless the row has a start time too.
    """
    dates = times.normalize()
    clocks = {
        "start": np.where(times > dates, (times - dates).total_seconds(), np.nan),
        "end": np.full(len(day), np.nan),
    }
    for role in sorted(clocks.keys() & found.keys()):
        cells = table.texts(found[role])
        is_given = (cells != "").to_numpy()
        seconds = np.array(cells.map({cell: parse_clock(cell) for cell in set(cells)}), float)
        if is_given.any() and cells[is_given].str.contains(r"\d{4}.* .*:|\dT\d").all():
            dated = local_times(table.rows(is_given), found[role], options)
            seconds[is_given] = (dated - dates[is_given]).total_seconds()
        cause = "is not a time of day, such as 09:30, on the order's date"
        table.refuse(is_given & ~((seconds >= 0) & (seconds <= DAY)), found[role], cause)
        clocks[role] = np.where(is_given, seconds, clocks[role])
    start, end = window_ticks(market, day, window)
    if np.isnan([*clocks.values()]).all():
        return start, end
    own_start, own_end = ticks_between(market, day, clocks["start"], clocks["end"])
    start = np.where(np.isnan(clocks["start"]), start, own_start)
    return start, np.where(np.isnan(clocks["end"]), end, own_end)


def local_times(
    table: Table, column: str, options: Options, clock: str | None = None
) -> pd.DatetimeIndex:
    """A column as times on the exchange's clock, with no zone."""
    times = table.times(column, clock, options.date_format, as_written=True)
    if (times == times.normalize()).all():  # dates, whatever zone they claim
        return times.tz_localize(None)
    if options.timezone and (zoned := table.times(column, clock, options.date_format)).tz:
        times = zoned.tz_convert(options.timezone)
    elif str(times.tz) == "UTC":
        table.report.add("took times in UTC for the exchange's own, since no timezone was given")
    return times.tz_localize(None)
