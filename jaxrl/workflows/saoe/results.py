"""Backtests as tables: a row per fill or per order, and comparisons of strategies."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxrl.analysis.estimates import estimate_mean
from jaxrl.envs import saoe
from jaxrl.envs.saoe.clock import DAY, bar_length, format_clock
from jaxrl.envs.saoe.market import format_date
from jaxrl.envs.saoe.recorded import fills_of

_TAIL = 0.05


def result_table(env: saoe.Saoe, result: saoe.Backtest) -> pd.DataFrame:
    """A row per order, which begins with the columns of qlib's `backtest_result.csv`.

    As there, amounts and values are negative for sells, and `pa` is before costs. An order with no
    fill has no price or advantage. `reward` is the env's reward, summed. `value` is the whole
    order's at the TWAP price, and `size` its share of the window's volume.
    """
    state, metrics = jax.device_get((result.state, result.metrics))
    market, order = env.market, state.order
    tick = np.arange(market.max_ticks)
    window = (tick >= order.start_tick[:, None]) & (tick < order.end_tick[:, None])
    priced = (window & ~np.asarray(market.suspended)[order.day]).sum(1)
    volume = np.sum(np.asarray(market.volume)[order.day], 1, where=window)

    def signed(values: Any) -> Any:
        return np.where(order.direction == saoe.BUY, values, 0 - values)

    def if_filled(values: Any) -> Any:
        return np.where(metrics.deal_amount > 0, values, np.nan)

    columns = {
        "instrument": np.array(market.instrument_names)[np.asarray(market.instrument)[order.day]],
        "datetime": [format_date(date) for date in np.asarray(market.date)[order.day].tolist()],
        "inner_amount": signed(metrics.inner_amount),
        "deal_amount": signed(metrics.deal_amount),
        "trade_price": if_filled(metrics.trade_price),
        "trade_value": signed(metrics.trade_value),
        "trade_cost": metrics.trade_cost,
        "trade_dir": order.direction,
        "amount": signed(order.amount),
        "ffr": metrics.ffr,
        "base_volume": priced,
        "base_price": np.where(priced > 0, state.twap_price, np.nan),
        "pa": if_filled(metrics.pa),
        "pa_vwap": if_filled(metrics.pa_vwap),
        "pa_arrival": if_filled(metrics.pa_arrival),
        "pa_net": if_filled(metrics.pa_net),
        "slippage": metrics.slippage,
        "reward": np.asarray(result.total_reward),
        "start_tick": order.start_tick,
        "end_tick": order.end_tick,
        "value": order.amount * state.twap_price,
        "size": order.amount / np.where(volume > 0, volume, np.nan),
    }
    return marked(pd.DataFrame(columns), market)


def marked(table: pd.DataFrame, market: saoe.Market) -> pd.DataFrame:
    """`table`, with a column that says so if it comes from a synthetic market."""
    return table.assign(data="synthetic") if market.synthetic else table


def fills_table(env: saoe.Saoe, result: saoe.Backtest) -> pd.DataFrame:
    """A row for each bar in which an order dealt, as `saoe analyze` and `calibrate` read them.

    `price` includes the spread and the impact, and `order` is the row of `result_table`.
    """
    fills, market = jax.device_get((fills_of(env, result.state), env.market))
    row, tick = np.nonzero(fills.shares > 0)
    order, shares = fills.orders[row], fills.shares[row, tick].astype(float)
    clocks: Any = market.time
    days = np.array(list(map(format_date, market.date.tolist())), "M8[s]")[order.day]
    ends = clocks[order.day, order.end_tick - 1] + bar_length(market)
    price = market.price[order.day, tick]

    def as_clock(seconds: np.ndarray) -> Any:
        distinct, places = np.unique(seconds, return_inverse=True)
        texts = ["24:00" if x == DAY else format_clock(x) for x in distinct.tolist()]
        return np.array(texts)[places]

    columns = {
        "order": row,
        "instrument": np.array(market.instrument_names)[market.instrument[order.day]],
        "datetime": days + clocks[order.day, tick],
        "side": np.where(order.direction == saoe.BUY, "buy", "sell"),
        "quantity": fills.shares[row, tick],
        "price": price - order.sign * fills.slippage[row, tick] / shares,
        "bar_price": price,
        "fee": fills.fees[row, tick],
        "order_quantity": order.amount,
        "start_time": as_clock(clocks[order.day, order.start_tick]),
        "end_time": as_clock(ends),
    }
    return pd.DataFrame(columns)


def comparison_table(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A row per strategy, from the result tables of the same orders.

    Each mean over orders has `_low` and `_high` for a 95% interval clustered by date. `lead` is the
    first strategy's `reward` less this one's, order by order. `deviation` is that of an order's
    net, `worst_5` the net that 5% of them fall below, and `tail` the mean of those.
    """
    first = next(iter(tables.values()))
    dates, rows = pd.factorize(first["datetime"])[0], []
    for name, table in tables.items():
        net, lead = table["reward"], first["reward"] - table["reward"]
        measures = {"net": net, "lead": lead, "cost": table["pa"] - table["pa_net"]}
        measures |= {column: table[column] for column in ("pa", "pa_vwap", "pa_arrival", "ffr")}
        row: dict[str, Any] = {"strategy": name}
        for measure, values in (measures | {"net_by_value": net, "lead_by_value": lead}).items():
            known = values.notna().to_numpy()
            weights = None if measure in measures else table["value"].to_numpy()[known]
            estimate = estimate_mean(values.to_numpy()[known], dates[known], weights)
            row |= dict(zip((measure, f"{measure}_low", f"{measure}_high"), estimate, strict=True))
        worst = net.quantile(_TAIL, interpolation="lower")
        row |= {"orders": len(table), "dates": dates.max() + 1, "deviation": net.std()}
        row |= {"lead_deviation": lead.std(), "worst_5": worst, "tail": net[net <= worst].mean()}
        rows.append(row)
    return pd.DataFrame(rows)


def breakdown_table(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """`comparison_table` for each side, each third of the orders by size, and each instrument."""
    first = next(iter(tables.values()))
    thirds = np.ceil(3 * first["size"].rank(pct=True).fillna(1))
    sizes = first["size"].groupby(thirds)
    groupings = {
        "side": first["trade_dir"].map({saoe.SELL: "sells", saoe.BUY: "buys"}),
        "size": sizes.transform("max"),
        "instrument": first["instrument"],
    }
    parts = []
    for by, labels in groupings.items():
        for group, rows in labels.groupby(labels).indices.items():
            name = f"up to {group:.2%} of the volume" if by == "size" else str(group)
            part = comparison_table({each: table.iloc[rows] for each, table in tables.items()})
            parts.append(part.assign(by=by, group=name)[["by", "group", *part.columns]])
    return pd.concat(parts, ignore_index=True)
