"""Vendors' layouts that one row of headings does not describe."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from jaxrl.core.errors import InputError
from jaxrl.readers.tables.files import read_table
from jaxrl.readers.tables.streams import read_bytes
from jaxrl.readers.tables.table import Table

LEAN_NAME = re.compile(
    r"(\d{8})_(?:(.+)_(?:minute|second)_)?(trade|quote)\.(zip|csv)", re.IGNORECASE
)
TONGDAXIN_SUFFIXES = (".lc1", ".lc5")
_TONGDAXIN_RECORD = np.dtype(
    [("date", "<u2"), ("minute", "<u2"), ("prices", "<f4", 5), ("shares", "<u4"), ("spare", "<u4")]
)


def lean_table(path: Path) -> Table:
    """QuantConnect Lean's day of trades: milliseconds since midnight, OHLC and volume."""
    table = read_table(path)
    if table.has_header:
        return table
    if len(table.frame.columns) != 6:
        raise InputError(f"{path}: a Lean trade file has 6 columns, not {len(table.frame.columns)}")
    milliseconds, *prices, volume = table.numbers(list(table.frame.columns)).T
    table.refuse(~((milliseconds >= 0) & (milliseconds < 86_400_000)), "1", "is not a time of day")
    # Shares are quoted in whole ten-thousandths, and other assets as they are.
    unit = 1e-4 if np.all(np.mod(prices, 1) == 0) else 1.0
    times = pd.to_datetime(path.name[:8], errors="coerce") + pd.to_timedelta(milliseconds, "ms")
    frame = pd.DataFrame(
        {"time": times, "close": prices[-1] * unit, "volume": volume}, table.frame.index
    )
    return Table(frame, table.source, table.separator)


def without_ticker_rows(table: Table) -> Table:
    """yfinance's CSV has two more rows of headings: each column's ticker, and the index's name."""
    rows = table.frame
    lines = (cells for cells in table.margins if cells[0] == "Ticker")
    if len(tickers := np.array(next(lines, ()))) != len(rows.columns):
        return table
    parts = (
        rows.loc[:, tickers == ticker].assign(datetime=rows.iloc[:, 0], instrument=ticker)
        for ticker in dict.fromkeys(tickers[1:])
    )
    return table.with_frame(pd.concat(parts))


def tongdaxin_table(path: Path) -> Table:
    """TongDaXin's minute records, which are stamped at their end."""
    content = read_bytes(path)
    if not content or len(content) % _TONGDAXIN_RECORD.itemsize:
        raise InputError(f"{path} is not a whole number of TongDaXin's 32-byte records")
    records = np.frombuffer(content, _TONGDAXIN_RECORD)
    year, month_and_day = np.divmod(records["date"].astype(int), 2048)
    dates = pd.to_datetime(
        ((year + 2004) * 10_000 + month_and_day).astype(str), format="%Y%m%d", errors="coerce"
    )
    times = dates + pd.to_timedelta(records["minute"], "min")
    frame = pd.DataFrame(
        {"time": times, "close": records["prices"][:, 3], "volume": records["shares"]}
    )
    return Table.of(frame, str(path))
