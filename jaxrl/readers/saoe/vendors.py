"""Vendors' layouts that one row of headings does not describe."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from jaxrl.core.errors import InputError
from jaxrl.readers.saoe.headings import Vendor
from jaxrl.readers.saoe.options import Options
from jaxrl.readers.tables.files import read_table
from jaxrl.readers.tables.report import Report
from jaxrl.readers.tables.streams import read_bytes
from jaxrl.readers.tables.table import Table

LEAN, TONGDAXIN = Vendor("Lean", (), "start"), Vendor("TongDaXin", (), "end")
LEAN_NAME = re.compile(
    r"(\d{8})_(?:(.+)_(?:minute|second)_)?(trade|quote)\.(zip|csv)", re.IGNORECASE
)
# Lean's folders are asset class, market, resolution and ticker, and the class sets the unit.
_LEAN_UNITS = {
    **dict.fromkeys(("equity", "option", "indexoption"), 1e-4),
    **dict.fromkeys(("crypto", "cryptofuture", "forex", "cfd", "future", "index"), 1.0),
}
TONGDAXIN_SUFFIXES = (".lc1", ".lc5")
_TONGDAXIN_VALUES = ("open", "high", "low", "close", "amount")
_TONGDAXIN_RECORD = np.dtype(
    [("date", "<u2"), ("minute", "<u2"), ("values", "<f4", 5), ("shares", "<u4"), ("spare", "<u4")]
)


def lean_table(path: Path, options: Options, report: Report) -> Table:
    """QuantConnect Lean's day of trades: milliseconds since midnight, OHLC and volume."""
    table = read_table(path, (), options, report)
    if table.has_header:
        return table
    report.settle("header_line")
    if len(table.frame.columns) != 6:
        raise InputError(f"{path}: a Lean trade file has 6 columns, not {len(table.frame.columns)}")
    milliseconds, *prices, volume = table.numbers(list(table.frame.columns)).T
    table.refuse(~((milliseconds >= 0) & (milliseconds < 86_400_000)), "1", "is not a time of day")
    unit = 1.0 if options.price_unit else _lean_unit(path, np.array([*prices, volume]), report)
    times = pd.to_datetime(path.name[:8], errors="coerce") + pd.to_timedelta(milliseconds, "ms")
    columns = dict(zip(("open", "high", "low", "close"), np.multiply(prices, unit), strict=True))
    frame = pd.DataFrame({"time": times, **columns, "volume": volume}, table.frame.index)
    return Table(frame, table.source, table.separator, report=report)


def _lean_unit(path: Path, values: np.ndarray, report: Report) -> float:
    folders = [folder.name.lower() for folder in path.absolute().parents[:4]]
    kind = next((name for name in reversed(folders) if name in _LEAN_UNITS), None)
    if kind and folders[1::2] in (["minute", kind], ["second", kind]):
        return _LEAN_UNITS[kind]
    # Shares have whole prices and volumes, and other assets seldom have both.
    kind = kind or ("equity" if np.mean((values % 1 == 0).all(0)) > 0.5 else "crypto")
    unit = _LEAN_UNITS[kind]
    text = f"took Lean's prices to be in units of {unit:g}, as for {kind}"
    report.guess(text, "price_unit", 1e-4 if unit == 1 else 1)
    return unit


def by_ticker(table: Table) -> Table:
    """yfinance's CSV has a second row of headings, above or below, with each column's ticker."""
    header = ["" if name.isdecimal() else name for name in table.frame.columns]
    for cells in table.margins:
        if names_tickers(header, cells):
            rows = table.frame.set_axis(_carried(header), axis=1)
            times, tickers = rows.iloc[:, 0], np.array(_carried(cells[: len(header)]))
            parts = (
                rows.loc[:, tickers == name].assign(datetime=times, instrument=name)
                for name in dict.fromkeys(tickers[1:])
            )
            return table.with_frame(pd.concat(parts))
    return table


def names_tickers(header: Sequence[str], cells: Sequence[str]) -> bool:
    """Whether `cells` give a ticker to each column of `header` but the first."""
    fields, tickers = _carried(header), _carried(cells[: len(header)])
    if not (len(tickers) == len(fields) > 2 and all(tickers[1:])):
        return False
    is_wide = len(set(fields)) < len(fields)
    are_distinct = len(set(zip(fields, tickers, strict=True))) == len(fields)
    return are_distinct and (cells[0] == "Ticker" or (is_wide and not cells[0]))


def _carried(cells: Sequence[str]) -> list[str]:
    """A workbook merges like headings that stand side by side, and leaves all but one empty."""
    return list(pd.Series([cell or None for cell in cells], dtype="string").ffill().fillna(""))


def tongdaxin_table(path: Path, report: Report) -> Table:
    content = read_bytes(path)
    if len(content) % _TONGDAXIN_RECORD.itemsize:
        raise InputError(f"{path} is not a whole number of TongDaXin's 32-byte records")
    records = np.frombuffer(content, _TONGDAXIN_RECORD)
    year, month_and_day = np.divmod(records["date"].astype(int), 2048)
    dates = pd.to_datetime(
        ((year + 2004) * 10_000 + month_and_day).astype(str), format="%Y%m%d", errors="coerce"
    )
    times = dates + pd.to_timedelta(records["minute"], "min")
    frame = pd.DataFrame(records["values"], columns=list(_TONGDAXIN_VALUES))
    return Table.of(frame.assign(time=times, volume=records["shares"]), str(path), report)
