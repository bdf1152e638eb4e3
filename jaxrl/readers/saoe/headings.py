"""What vendors call the columns of bars, and what else their headings tell."""

from collections.abc import Iterable
from typing import NamedTuple

from jaxrl.readers.tables.layout import heading_key

UTC_HEADINGS = (
    *("gmt_time", "utc", "utc_time", "time_utc", "timestamp_utc", "datetime_utc"),
    *("time_(utc)", "timestamp_(utc)", "datetime_(utc)", "date_(utc)"),
)
TICK_COUNTS = ("tick_volume", "tickvol")  # MetaTrader's, for markets that publish no volume
FILL_SHARES = ("quantity", "qty", "shares", "fill_qty", "last_qty", "size", "成交数量")
# A role is what a column means to us. For each, the first heading that a table has is taken.
HEADINGS = {
    "instrument": (
        *("instrument", "symbol", "ticker", "stock_id", "ts_code", "code", "order_book_id"),
        *("secid", "instrument_id", "代码", "股票代码", "证券代码"),
    ),
    "time": (
        *("datetime", "date_time", "timestamp", "timestamps", "time_stamp", "trade_time"),
        *("open_time", "time", "ts", "ts_event", "window_start", "local_time", "date/time"),
        *("begin", "时间", "交易时间", *UTC_HEADINGS, "t"),
    ),
    "date": ("date", "trade_date", "day", "日期", "交易日期"),
    "price": (
        "close",
        "close0",
        "close_price",
        "price",
        "last",
        "close/last",
        "收盘",
        "收盘价",
        "c",
    ),
    "volume": ("volume", "volume0", "vol", "shares", "real_volume", "成交量", *TICK_COUNTS, "v"),
    "bid": ("bid", "bid0"),
    "ask": ("ask", "ask0"),
    "factor": ("factor", "factor0"),
    "change": (),  # read only where the user names its column
    # These serve only to check the others.
    "open": ("open", "open_price", "开盘", "开盘价", "o"),
    "high": ("high", "high_price", "最高", "最高价", "h"),
    "low": ("low", "low_price", "最低", "最低价", "l"),
    "turnover": (
        *("amount", "成交额", "money", "total_turnover"),
        *("quote_volume", "turnover", "value"),
    ),
}

_BAR = ("open", "high", "low", "close", "volume")
_BINANCE = ("close_time", "quote_volume", "count", "taker_volume", "taker_quote_volume", "ignore")
# The columns of files with no header, by their number and whether the second is a time of day.
LAYOUTS = {
    (6, False): ("time", *_BAR),
    (7, True): ("date", "time", *_BAR),
    (7, False): ("time", *_BAR, "trades"),  # Kraken
    (12, False): ("open_time", *_BAR, *_BINANCE),
}


class Vendor(NamedTuple):
    """A source of bars, which is known by some of its headings.

    Attributes:
        stamp: Which end of its bar a time is.
        fixed_point: The unit of its prices where it writes them as huge whole numbers.
        needs_factor: Whether lots apply only where there is a factor.
    """

    name: str
    headings: tuple[str, ...]
    stamp: str | None = None
    fixed_point: float | None = None
    needs_factor: bool = False


QLIB = Vendor("qlib", ("close0", "volume0"), needs_factor=True)
_VENDORS = (
    QLIB,
    Vendor("AKShare", ("时间", "收盘", "成交量"), "end"),
    Vendor("BaoStock", ("code", "time", "adjustflag"), "end"),
    Vendor("Binance", ("open_time", "close_time"), "start"),
    Vendor("Databento", ("ts_event", "rtype"), "start", fixed_point=1e-9),
    Vendor("Dukascopy", ("gmt_time",), "start"),
    Vendor("MetaTrader", ("tick_volume", "real_volume"), "start"),
    Vendor("MetaTrader", ("tickvol", "vol"), "start"),
    Vendor("Polygon", ("window_start",), "start"),
    Vendor("Tushare", ("ts_code", "trade_time"), "end"),
    Vendor("anyone", ()),
)


def vendor_of(headings: Iterable[str]) -> Vendor:
    keys = set(map(heading_key, headings))
    return next(vendor for vendor in _VENDORS if keys.issuperset(vendor.headings))
