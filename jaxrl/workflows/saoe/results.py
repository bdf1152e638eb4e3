"""Backtests as tables: a row per order, and a comparison of strategies."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxrl.analysis.estimates import estimate_mean
from jaxrl.envs import saoe
from jaxrl.envs.saoe.market import format_date

_BATCH = 4096


def result_table(env: saoe.Saoe, result: saoe.Backtest) -> pd.DataFrame:
    """A row per order, which begins with the columns of qlib's `backtest_result.csv`.

    As there, amounts and values are negative for sells, and `pa` is before costs. An order with no
    fill has no price or advantage. `reward` is the env's reward, summed.
    """
    state, metrics = jax.device_get((result.state, result.metrics))
    market, order = env.market, state.order
    tick = np.arange(market.max_ticks)
    window = (tick >= order.start_tick[:, None]) & (tick < order.end_tick[:, None])
    priced = (window & ~np.asarray(market.suspended)[order.day]).sum(1)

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
    }
    return pd.DataFrame(columns | ({"data": "synthetic"} if market.synthetic else {}))


def backtest_in_batches(env: saoe.Saoe, strategy: Any, orders: saoe.Order) -> saoe.Backtest:
    """`saoe.backtest` with bounded memory on the device, and a result on the host."""
    orders = jax.device_get(orders)
    count = len(orders.day)
    batches = -(-count // _BATCH)
    # Batches of one size compile once. The last wraps round, and its surplus is cut.
    indices = np.arange(batches * -(-count // batches)).reshape(batches, -1) % count
    parts = [jax.device_get(saoe.backtest(env, strategy, orders[index])) for index in indices]
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[:count], *parts)


def comparison_table(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A row per strategy, from the result tables of the same orders.

    Each column is a mean over orders, with `_low` and `_high` for a 95% interval clustered by date.
    `lead` is the first strategy's `reward` less this one's, order by order.
    """
    first = next(iter(tables.values()))
    rows = []
    for name, table in tables.items():
        measures = {
            "net": table["reward"],
            "lead": first["reward"] - table["reward"],
            "cost": table["pa"] - table["pa_net"],
            **{column: table[column] for column in ("pa", "pa_vwap", "pa_arrival", "ffr")},
        }
        row: dict[str, Any] = {"strategy": name}
        for measure, values in measures.items():
            known = values.notna()
            estimate = estimate_mean(values[known], table["datetime"][known])
            row |= dict(zip((measure, f"{measure}_low", f"{measure}_high"), estimate, strict=True))
        rows.append(row | {"orders": len(table), "dates": table["datetime"].nunique()})
    return pd.DataFrame(rows).assign(**({"data": "synthetic"} if "data" in first else {}))
