"""A desk's own fills, and quotes, each placed in the bar of the market that it fell in."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxrl.core.checks import check_choice
from jaxrl.core.errors import InputError
from jaxrl.envs.saoe.clock import DAY, bar_length
from jaxrl.envs.saoe.market import Market, check_size
from jaxrl.envs.saoe.orders import BUY, SELL, Order
from jaxrl.envs.saoe.recorded import Fills
from jaxrl.readers.saoe import order_files
from jaxrl.readers.saoe.headings import FILL_SHARES, HEADINGS
from jaxrl.readers.saoe.options import Options
from jaxrl.readers.tables.files import read_table
from jaxrl.readers.tables.report import Report
from jaxrl.readers.tables.table import Table

_WHEN = {
    "instrument": HEADINGS["instrument"],
    "time": ("fill_time", "exec_time", "execution_time", "transact_time", *HEADINGS["time"]),
    "date": HEADINGS["date"],
}
_FILLS = _WHEN | {
    "shares": FILL_SHARES,
    "price": ("price", "fill_price", "exec_price", "trade_price", "last_px", "成交价格"),
    "direction": ("side", "direction", "action", "buy/sell", "方向"),
    "fee": ("fee", "fees", "commission", "手续费"),
    "order": ("order", "order_id", "parent_id", "parent_order_id"),
    "amount": ("order_quantity", "order_qty"),
    "start": ("start_time",),
    "end": ("end_time",),
}
_QUOTES = _WHEN | {"bid": ("bid", "bid_price", "bid0"), "ask": ("ask", "ask_price", "ask0")}
_FURTHEST = 0.2  # a fill's price further than this share from its bar's must be in other units


def load_fills(
    path: str | os.PathLike[str],
    market: Market,
    *,
    window: tuple[str, str] | None = None,
    unmatched: str = "refuse",
    **reading: Any,
) -> Fills:
    """The fills in a table, summed by order and bar. `reading` has `load_orders`' other options.

    The columns are a time, quantity, price and side (or a signed quantity), and instrument unless
    the market has just one. Optional ones are order, order_quantity, fee, start_time and end_time.
    Without them, the fills of one instrument, day and side make one whole order, whose window is
    `window` or else runs from its first fill to its last.
    """
    check_choice("unmatched", unmatched, ("refuse", "skip"))
    options = Options.checked(**reading)
    table, found = _table(path, _FILLS, ("shares", "price"), market, options, "fill-")
    day, tick, times = _located(table, found, market, options)
    inside = (tick >= 0) & ~np.asarray(market.suspended)[day, tick]
    if unmatched == "refuse":
        cause = "falls in no bar of the market; check --timezone and --session, or give "
        table.refuse(~inside, found["time"], cause + table.report.option("unmatched", "skip"))
    example = table.place(int(inside.argmin()))
    table.report.count((~inside).sum(), "skipped {} fill(s) outside the bars", example)
    if not inside.any():
        raise InputError(f"{table.source} has no fill within the market's bars")
    table, day, tick, times = table.rows(inside), day[inside], tick[inside], times[inside]

    rows = _fill_rows(table, found, np.asarray(market.price, float)[day, tick])
    midnights = times.normalize()
    start, end = order_files.windows(table, found, midnights, market, day, window, options)
    if window is None:  # each fill spans its own bar, so its order spans those of all its fills
        start = start if "start" in found else tick
        end = end if "end" in found else tick + 1
    fills = _by_order(rows.assign(day=day, tick=tick, start=start, end=end), table, market)
    table.report.tell(path)
    return fills


def load_quotes(
    path: str | os.PathLike[str], market: Market, **reading: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The bid, ask and date of the last quote in each of the market's bars that has one."""
    options = Options.checked(**reading)
    table, found = _table(path, _QUOTES, ("bid", "ask"), market, options, "quote-")
    day, tick, times = _located(table, found, market, options)
    columns = [found["bid"], found["ask"]]
    bid, ask = table.without_currency(columns).numbers(columns).T
    table.report.count((tick < 0).sum(), "left out {} quote(s) outside the bars")
    is_sound = (bid > 0) & (bid <= ask) & np.isfinite(ask)
    table.report.count((~is_sound).sum(), "left out {} quote(s) that are crossed or lack a side")
    rows = pd.DataFrame({"day": day, "tick": tick, "bid": bid, "ask": ask}, times)
    rows = rows[(tick >= 0) & is_sound].sort_index(kind="stable")
    if rows.empty:
        raise InputError(f"{table.source} has no sound quote within the market's bars")
    rows = rows.drop_duplicates(["day", "tick"], keep="last")
    table.report.tell(path)
    return rows["bid"].to_numpy(), rows["ask"].to_numpy(), np.asarray(market.date)[rows["day"]]


def _table(
    path: Any,
    headings: Mapping[str, Sequence[str]],
    needed: Sequence[str],
    market: Market,
    options: Options,
    flag_prefix: str,
) -> tuple[Table, dict[str, str]]:
    every = [heading for names in headings.values() for heading in names]
    report, tickers = Report(flag_prefix), (*_WHEN["instrument"], *_FILLS["order"])
    table = read_table(Path(path).expanduser(), every, options, report, tickers=tickers)
    if len(table) > order_files.MAX_ORDERS:
        raise InputError(f"{table.source} exceeds the limit of {order_files.MAX_ORDERS:,} rows")
    found = table.find_each(headings)
    if "time" not in found and "date" in found:
        found["time"] = found.pop("date")
    suggested = {"time": ("datetime", "time"), **{role: headings[role] for role in needed}}
    order_files.require_columns(table, found, suggested, market)
    table.account(found.values())
    return table, found


def _located(
    table: Table, found: dict[str, str], market: Market, options: Options
) -> tuple[np.ndarray, np.ndarray, pd.DatetimeIndex]:
    """Each row's day and tick, which is -1 outside the bars, and its time at the exchange."""
    if market.time is None:
        raise InputError("this market has no clock times, so nothing can be placed in its bars")
    has_dates = table.rows(slice(100)).texts(found["time"]).str.contains(r"\d[ T]\d.*:").all()
    is_split = "date" in found and not has_dates
    column, clock = (found["date"], found["time"]) if is_split else (found["time"], None)
    times = order_files.local_times(table, column, options, clock)
    if (times == times.normalize()).all():
        raise InputError(f"{table.source}: {column} has no times of day, which every row needs")
    clocks, length = np.asarray(market.time).astype(np.int64), bar_length(market)
    # The evening of an overnight session belongs to the next date.
    dates = (times - pd.Timedelta(seconds=min(clocks.min(), 0))).normalize()
    seconds = np.asarray((times - dates).total_seconds())
    instrument = order_files.instruments(table, found.get("instrument"), market)
    day = order_files.days(market, instrument, dates)

    exists = np.arange(market.max_ticks) < np.asarray(market.num_ticks)[:, None]
    rows, ticks = np.nonzero(exists)
    # Days are set four days' seconds apart, so that one search serves all of them.
    bar = np.searchsorted(4 * DAY * rows + clocks[exists], 4 * DAY * day + seconds, "right") - 1
    # A fill on the very end of a session's last bar is that of the closing auction.
    inside = (day >= 0) & (rows[bar] == day) & (bar >= 0)
    inside &= seconds <= clocks[exists][bar] + length
    return np.maximum(day, 0), np.where(inside, ticks[bar], -1), times


def _fill_rows(table: Table, found: dict[str, str], bar_price: np.ndarray) -> pd.DataFrame:
    roles = [role for role in ("shares", "price", "fee", "amount") if role in found]
    counts = [found[role] for role in ("shares", "amount") if role in found]
    columns = [found[role] for role in roles]
    table = table.without_currency(set(columns) - set(counts)).with_decimal(columns, counts)
    rows = pd.DataFrame(table.numbers(columns), columns=roles)
    shares, price = rows["shares"].to_numpy(), rows["price"].to_numpy()
    table.refuse(~(abs(shares) < 1e18), found["shares"], "is not a number of shares")
    if "direction" in found:
        direction = order_files.directions(table, found["direction"])
        table.refuse((shares < 0) & (direction == BUY), found["shares"], "is negative for a buy")
    elif (shares < 0).any():
        direction = np.where(shares < 0, SELL, BUY)
        table.report.add("took negative quantities for sells, and the others for buys")
    else:
        raise InputError(f"{table.source} needs a column side, or negative quantities for sells")
    table.refuse(~np.isfinite(price) & (shares != 0), found["price"], "is not a price")
    cause = f"is not within {_FURTHEST:.0%} of its bar's price; the bars may be adjusted for splits"
    table.refuse(~(abs(price / bar_price - 1) < _FURTHEST) & (shares != 0), found["price"], cause)
    fee = np.nan_to_num(rows["fee"].to_numpy()) if "fee" in found else np.zeros(len(rows))
    if fee.min() < 0 and fee.max() <= 0:
        table.report.add(f"took {found['fee']}, which is never positive, for money paid")
        fee = -fee
    return rows.assign(
        order=table.texts(found["order"]).to_numpy() if "order" in found else "",
        direction=direction,
        shares=abs(shares),
        fee=fee,
        slippage=np.nan_to_num((2 * direction - 1) * abs(shares) * (price - bar_price)),
    )


def _by_order(rows: pd.DataFrame, table: Table, market: Market) -> Fills:
    """Fills summed by order and bar. An order that lasts several days counts as one for each."""
    groups = rows.groupby(["order", "day", "direction"], sort=False)
    number = groups.ngroup().to_numpy()
    check_size(groups.ngroups, market.max_ticks)
    orders = groups.agg(start=("start", "min"), end=("end", "max"), amount=("shares", "sum"))
    is_outside = (rows["tick"] < rows["start"]) | (rows["tick"] >= rows["end"])
    if is_outside.any():
        raise InputError(f"{table.place(int(is_outside.argmax()))} is outside its order's window")
    orders = orders.reset_index()
    if "amount" in rows:
        stated = groups["amount"].first().abs().to_numpy()
        if (is_over := orders["amount"].to_numpy() > 1.0001 * stated).any():
            row = int(is_over[number].argmax())
            raise InputError(f"{table.place(row)}: this order's fills exceed its quantity")
        lasts_days = orders["order"].duplicated(keep=False) & (orders["order"] != "")
        text = "took {} order(s) that span days to be done with each day's fills"
        table.report.count(orders["order"][lasts_days].nunique(), text)
        orders["amount"] = np.where(lasts_days, orders["amount"], np.fmax(stated, orders["amount"]))
    if not (kept := (orders["amount"] > 0).to_numpy()).any():
        raise InputError(f"{table.source} has no fill with a quantity")

    def by_bar(name: str) -> np.ndarray:
        sums = np.zeros((len(orders), market.max_ticks))
        np.add.at(sums, (number, rows["tick"].to_numpy()), rows[name].to_numpy())
        return sums[kept]

    fields = (orders[x].to_numpy()[kept] for x in ("day", "amount", "direction", "start", "end"))
    return Fills(Order(*fields), *map(by_bar, ("shares", "fee", "slippage")))
