"""Orders from CSV, Parquet or qlib's pickles."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from jaxrl.envs.saoe.clock import parse_clock, ticks_between
from jaxrl.envs.saoe.market import Market, format_date
from jaxrl.envs.saoe.orders import BUY, SELL, Order, as_batch, window_ticks
from jaxrl.envs.saoe.readers import qlib
from jaxrl.envs.saoe.readers.bars import data_files
from jaxrl.envs.saoe.readers.options import HEADINGS, Notes
from jaxrl.tables.files import read_table
from jaxrl.tables.table import Table

MAX_ORDERS = 2_000_000
_HEADINGS = {
    "date": ("datetime", "date", "trade_date", "day"),
    "instrument": HEADINGS["instrument"],
    "amount": ("amount", "quantity", "qty", "shares", "size"),
    "direction": ("direction", "order_type", "side"),
    "start": ("start_time", "start"),
    "end": ("end_time", "end"),
}
_DIRECTIONS = dict.fromkeys(("0", "0.0", "sell", "s"), SELL) | dict.fromkeys(
    ("1", "1.0", "buy", "b"), BUY
)


def load_orders(
    path: str | os.PathLike[str],
    market: Market,
    *,
    window: tuple[str, str] | None = None,
    date_format: str | None = None,
) -> Order:
    """A batch of orders, in file order, from a table or a folder of them.

    The columns are datetime (or date), instrument (unless the market has just one), amount in
    shares, direction (0 or sell, 1 or buy), and optionally start_time and end_time. A time of day
    in datetime is the start. Raises `ValueError`, with the row, for an order outside the data.

    Args:
        path: A CSV, Parquet file or qlib pickle, or a folder of them.
        market: The bars that the orders trade in.
        window: Clock times from and until which to trade, where a row gives none of its own. By
            default, the whole day.
        date_format: A `strptime` format, needed only where day and month could change places.
    """
    path, notes = Path(path).expanduser(), Notes()
    files = data_files(path) if path.is_dir() else [path]
    parts = [_read(file, market, window, date_format, notes) for file in files]
    count = sum(len(part[0]) for part in parts)
    if not 0 < count <= MAX_ORDERS:
        raise ValueError(f"{path} holds {count:,} orders; from 1 to {MAX_ORDERS:,} are needed")
    notes.tell(str(path))
    return as_batch(*map(np.concatenate, zip(*parts, strict=True)))


def _read(
    path: Path,
    market: Market,
    window: tuple[str, str] | None,
    date_format: str | None,
    notes: Notes,
) -> tuple[np.ndarray, ...]:
    is_pickle = qlib.PICKLE_NAME.fullmatch(path.name) is not None
    every = [heading for headings in _HEADINGS.values() for heading in headings]
    table = qlib.pickled_table(path) if is_pickle else read_table(path, every)
    if len(table) > MAX_ORDERS:
        raise ValueError(f"{path} exceeds the limit of {MAX_ORDERS:,} orders")
    found = {role: name for role, names in _HEADINGS.items() if (name := table.find(names))}
    for role in (
        "date",
        "amount",
        "direction",
        *["instrument"][: len(market.instrument_names) - 1],
    ):
        if role not in found:
            raise ValueError(f"{path} needs a header with a column {' or '.join(_HEADINGS[role])}")
    amount = table.numbers([found["amount"]])[:, 0]
    table.refuse(~(np.abs(amount) < 1e18), found["amount"], "is not a number of shares")
    if not is_pickle:  # in qlib's pickles, such rows are placeholders
        table.refuse(amount < 0, found["amount"], "is negative; the direction gives the side")
    notes.add_count(
        np.sum(amount <= 0), f"dropped {{}} orders with no positive amount in {path.name}"
    )
    table, amount = (
        Table(table.frame[amount > 0], table.source, table.separator),
        amount[amount > 0],
    )
    if not len(table):
        return (np.zeros(0, int),) * 5
    direction = table.texts(found["direction"]).str.lower().map(_DIRECTIONS)
    table.refuse(direction.isna().to_numpy(), found["direction"], "is none of 0, 1, sell and buy")
    times = table.times(found["date"], date_format=date_format, as_written=True)
    if str(times.tz) == "UTC":
        notes.append("took times in UTC for the exchange's own")
    times = times.tz_localize(None)
    day = _days(table, found, times, market, notes)
    start, end = _windows(table, found, times, market, day, window)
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
) -> tuple[np.ndarray, np.ndarray]:
    clocks = {
        "start": np.array((times - times.normalize()).total_seconds()),
        "end": np.zeros(len(day)),
    }
    given = {role: seconds > 0 for role, seconds in clocks.items()}
    for role in clocks.keys() & found.keys():
        cells = table.texts(found[role])
        seconds = cells.map({cell: parse_clock(cell) for cell in cells.unique()}).to_numpy(
            float, na_value=np.nan
        )
        table.refuse(
            np.isnan(seconds) & (cells != "").to_numpy(),
            found[role],
            "is not a time of day, such as 09:30",
        )
        clocks[role] = np.where(np.isnan(seconds), clocks[role], seconds)
        given[role] |= ~np.isnan(seconds)
    start, end = window_ticks(market, day, window)
    if not any(chosen.any() for chosen in given.values()):
        return start, end
    own_start, own_end = ticks_between(market, day, clocks["start"], clocks["end"])
    return np.where(given["start"], own_start, start), np.where(given["end"], own_end, end)
