"""Orders from CSV, Parquet or qlib's pickles."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from jaxrl.core.errors import InputError
from jaxrl.envs.saoe.clock import DAY, parse_clock, ticks_between
from jaxrl.envs.saoe.market import Market, format_date
from jaxrl.envs.saoe.orders import BUY, SELL, Order, as_batch, window_ticks
from jaxrl.readers.saoe import qlib
from jaxrl.readers.saoe.bars import data_files
from jaxrl.readers.saoe.options import HEADINGS, Notes, Options
from jaxrl.readers.tables.files import read_table
from jaxrl.readers.tables.table import Table

MAX_ORDERS = 2_000_000
_HEADINGS = {
    "date": ("datetime", "date", "trade_date", "day", "timestamp"),
    "instrument": HEADINGS["instrument"],
    "amount": ("amount", "quantity", "qty", "shares", "size"),
    "direction": ("direction", "side", "order_type"),
    "start": ("start_time", "starttime", "start", "time"),
    "end": ("end_time", "endtime", "end"),
}
_DIRECTIONS = dict.fromkeys(("0", "0.0", "sell", "s"), SELL) | dict.fromkeys(
    ("1", "1.0", "buy", "b"), BUY
)


def load_orders(
    path: str | os.PathLike[str],
    market: Market,
    *,
    window: tuple[str, str] | None = None,
    timezone: str | None = None,
    date_format: str | None = None,
) -> Order:
    """A batch of orders, in file order, from a table or a folder of them.

    The columns are datetime (or date), instrument (unless the market has just one), amount in
    shares, direction (0 or sell, 1 or buy), and optionally start_time and end_time. A time of day
    in datetime is the start. Raises `InputError`, with the row, for an order outside the data.

    Args:
        path: A CSV, Parquet file or qlib pickle, or a folder of them.
        market: The bars that the orders trade in.
        window: Clock times from and until which to trade, where a row gives none of its own. By
            default, the whole day.
        timezone: The exchange's zone, needed only to convert times that carry another.
        date_format: A `strptime` format, needed only where day and month could change places.
    """
    path, notes = Path(path).expanduser(), Notes()
    files = data_files(path) if path.is_dir() else [path]
    options = Options.checked(timezone=timezone, date_format=date_format)
    parts = [_read(file, market, window, options, notes) for file in files]
    count = sum(len(part[0]) for part in parts)
    if not 0 < count <= MAX_ORDERS:
        raise InputError(f"{path} holds {count:,} orders; from 1 to {MAX_ORDERS:,} are needed")
    notes.tell(str(path))
    return as_batch(*map(np.concatenate, zip(*parts, strict=True)))


def _read(
    path: Path,
    market: Market,
    window: tuple[str, str] | None,
    options: Options,
    notes: Notes,
) -> tuple[np.ndarray, ...]:
    is_pickle = qlib.PICKLE_NAME.fullmatch(path.name) is not None
    every = [heading for headings in _HEADINGS.values() for heading in headings]
    table = qlib.pickled_table(path) if is_pickle else read_table(path, every)
    if len(table) > MAX_ORDERS:
        raise InputError(f"{path} exceeds the limit of {MAX_ORDERS:,} orders")
    found = {role: name for role, names in _HEADINGS.items() if (name := table.find(names))}
    several = ["instrument"] if len(market.instrument_names) > 1 else []
    for role in ("date", "amount", "direction", *several):
        if role not in found:
            raise InputError(f"{path} needs a header with a column {' or '.join(_HEADINGS[role])}")
    if len(sizes := [name for each in _HEADINGS["amount"] if (name := table.find([each]))]) > 1:
        raise InputError(f"{path}: either {' or '.join(sizes)} may be the shares; keep only one")
    if ignored := [name for name in table.frame.columns if name not in found.values()]:
        notes.append(f"ignored the columns {', '.join(ignored[:10])}")
    amount = table.numbers([found["amount"]])[:, 0]
    table.refuse(~(np.abs(amount) < 1e18), found["amount"], "is not a number of shares")
    if not is_pickle:  # in qlib's pickles, such rows are placeholders
        table.refuse(amount < 0, found["amount"], "is negative; the direction gives the side")
    notes.add_count(
        np.sum(amount <= 0), f"dropped {{}} orders with no positive amount in {path.name}"
    )
    table, amount = table.rows(amount > 0), amount[amount > 0]
    if not len(table):
        return (np.zeros(0, int),) * 5
    direction = table.texts(found["direction"]).str.lower().map(_DIRECTIONS)
    table.refuse(direction.isna().to_numpy(), found["direction"], "is none of 0, 1, sell and buy")
    times = _local_times(table, found["date"], options, notes)
    day = _days(table, found, times, market, notes)
    start, end = _windows(table, found, times, market, day, window, options, notes)
    table.refuse(start >= end, found["date"], "has no bar in the order's window")
    return day, amount, direction.to_numpy(int), start, end


def _days(
    table: Table, found: dict[str, str], times: pd.DatetimeIndex, market: Market, notes: Notes
) -> np.ndarray:
    instrument = np.zeros(len(table), int)
    if "instrument" in found:
        names = market.instrument_names
        # An exact match comes before one in another letter case.
        codes = {name.casefold(): code for code, name in enumerate(names)}
        given = table.texts(found["instrument"])
        code = given.map({name: code for code, name in enumerate(names)}).fillna(
            given.str.casefold().map(codes)
        )
        if market.anonymous and given.nunique() == 1 and code.isna().all():
            notes.append(f"took {given.iloc[0]} for the market's only instrument, {names[0]}")
            code = code.fillna(0)
        cause = (
            f"is not in the market, which has {', '.join(names[:5])}{', ...' * (len(names) > 5)}"
        )
        table.refuse(code.isna().to_numpy(), found["instrument"], cause)
        instrument = code.to_numpy(int)
    dates = np.asarray(market.date)
    known = pd.MultiIndex.from_arrays([np.asarray(market.instrument), dates])
    day = known.get_indexer(
        pd.MultiIndex.from_arrays([instrument, times.year * 10_000 + times.month * 100 + times.day])
    )
    span = f"{format_date(int(dates.min()))} to {format_date(int(dates.max()))}"
    table.refuse(day < 0, found["date"], f"has no bars for its instrument; the data spans {span}")
    return day


def _windows(
    table: Table,
    found: dict[str, str],
    times: pd.DatetimeIndex,
    market: Market,
    day: np.ndarray,
    window: tuple[str, str] | None,
    options: Options,
    notes: Notes,
) -> tuple[np.ndarray, np.ndarray]:
    dates, unset = times.normalize(), np.full(len(day), np.nan)
    clocks = {
        "start": np.where(times > dates, (times - dates).total_seconds(), np.nan),
        "end": unset,
    }
    for role in sorted(clocks.keys() & found.keys()):
        cells = table.texts(found[role])
        is_given = (cells != "").to_numpy()
        seconds = np.array(cells.map({cell: parse_clock(cell) for cell in set(cells)}), float)
        if is_given.any() and cells[is_given].str.contains(r"\d{4}.* .*:|\dT\d").all():
            dated = _local_times(table.rows(is_given), found[role], options, notes)
            seconds[is_given] = (dated - dates[is_given]).total_seconds()
        cause = "is not a time of day, such as 09:30, on the order's date"
        table.refuse(is_given & ~((seconds >= 0) & (seconds <= DAY)), found[role], cause)
        clocks[role] = np.where(is_given, seconds, clocks[role])
    start, end = window_ticks(market, day, window)
    if np.isnan([*clocks.values()]).all():
        return start, end
    own_start, own_end = ticks_between(market, day, clocks["start"], clocks["end"])
    return np.where(np.isnan(clocks["start"]), start, own_start), np.where(
        np.isnan(clocks["end"]), end, own_end
    )


def _local_times(table: Table, column: str, options: Options, notes: Notes) -> pd.DatetimeIndex:
    times = table.times(column, date_format=options.date_format, as_written=True)
    if (times == times.normalize()).all():  # dates, whatever zone they claim
        return times.tz_localize(None)
    if options.timezone and (zoned := table.times(column, date_format=options.date_format)).tz:
        times = zoned.tz_convert(options.timezone)
    elif str(times.tz) == "UTC":
        notes.append("took times in UTC for the exchange's own, since no timezone was given")
    return times.tz_localize(None)
