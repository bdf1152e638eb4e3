"""The report of every command: each strategy on the same orders, as files and on screen."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxrl.analysis.saoe.baselines import RULE
from jaxrl.envs import saoe
from jaxrl.envs.saoe.market import format_date
from jaxrl.envs.saoe.splits import dates_of
from jaxrl.readers.tables.files import write_csv
from jaxrl.runs import Run
from jaxrl.workflows.saoe import costs, plots, results

FILES = (
    "orders.csv",
    "comparison.csv",
    "breakdown.csv",
    "comparison.png",
    "schedules.png",
    "fills",
)
POLICY = "policy"
_GROUPS_PRINTED = 10
_PRICES = {"twap": "TWAP", "vwap": "VWAP", "arrival": "arrival"}


def describe(market: saoe.Market, orders: Mapping[str, saoe.Order]) -> None:
    kind = "Synthetic market" if market.synthetic else "Market"
    print(f"{kind}: {market.num_days:,} instrument-days of up to {market.max_ticks:,} bars")
    for name, batch in orders.items():
        print(f"  {name}: {len(batch.day):,} orders, {span(market, batch)}")


def span(market: saoe.Market, orders: saoe.Order) -> str:
    dates = dates_of(orders, market)
    return f"{format_date(int(dates.min()))} to {format_date(int(dates.max()))}"


def save(table: pd.DataFrame, market: saoe.Market, path: Path) -> None:
    write_csv(results.marked(table, market), path)


def write(
    run: Run,
    config: Any,
    env: saoe.Saoe,
    played: Mapping[str, saoe.Backtest],
    title: str,
    **columns: Any,
) -> dict[str, Any]:
    """Write `FILES`, print the comparison, and return the summary's entries.

    The first strategy in `played` is compared with the others. `columns` are added to orders.csv.
    """
    tables = {name: results.result_table(env, x).assign(**columns) for name, x in played.items()}
    comparison, breakdown = results.comparison_table(tables), results.breakdown_table(tables)
    rows = [table.assign(strategy=name, order=table.index) for name, table in tables.items()]
    save(pd.concat(rows), env.market, run.path / "orders.csv")
    save(comparison, env.market, run.path / "comparison.csv")
    save(breakdown, env.market, run.path / "breakdown.csv")
    if getattr(config, "export_fills", False):
        (run.path / "fills").mkdir(exist_ok=True)
        for name, result in played.items():
            file = f"{name.split(' (')[0].lower().replace(' ', '-')}.csv"
            save(results.fills_table(env, result), env.market, run.path / "fills" / file)

    title = plots.titled(title, env.market)
    net = "your own reward"
    if isinstance(env.reward, saoe.NetAdvantage):
        net = f"the advantage over the {_PRICES[env.reward.benchmark]} price"
    _print_comparison(comparison, title)
    _print_breakdown(breakdown, comparison)
    _print_notes(env, comparison, net)
    plots.comparison(run.path / "comparison.png", title, net, comparison, tables)
    plots.schedules(run.path / "schedules.png", title, env, played)
    strategies = results.marked(comparison, env.market).set_index("strategy")
    return {
        "synthetic": env.market.synthetic,
        **({"mean_return": comparison["net"].iloc[0]} if POLICY in played else {}),
        "strategies": strategies.to_dict("index"),
    }


def interval(mean: float, high: float) -> str:
    return f"{mean:+z.2f}" + ("" if np.isnan(high) else f" +- {high - mean:.2f}")


def _intervals(table: pd.DataFrame, measure: str) -> list[str]:
    return list(map(interval, table[measure], table[f"{measure}_high"]))


def _print_comparison(table: pd.DataFrame, title: str) -> None:
    first, names = table.iloc[0], list(table["strategy"])
    means = {
        "net": _intervals(table, "net"),
        "net by value": _intervals(table, "net_by_value"),
        f"lead of {first['strategy']}": ["", *_intervals(table, "lead")[1:]],
        "costs": table["cost"].map("{:.2f}".format).tolist(),
        "filled": table["ffr"].map("{:.1%}".format).tolist(),
    }
    print(f"{title}, in basis points, with 95% intervals clustered by {first['dates']:,} dates:")
    print(pd.DataFrame(means, names).to_string())
    headings = {"deviation": "deviation", "worst_5": "5% are below", "tail": "their mean"}
    headings |= {"pa": "vs TWAP", "pa_vwap": "vs VWAP", "pa_arrival": "vs arrival"}
    print("The net of single orders, and the mean price before costs:")
    single = table[list(headings)].rename(columns=headings).set_axis(names)
    print(single.to_string(float_format="{:z.2f}".format, na_rep=""))


def _print_breakdown(breakdown: pd.DataFrame, comparison: pd.DataFrame) -> None:
    name, rival = comparison["strategy"].iloc[0], "VWAP"
    shown = breakdown[
        breakdown.groupby(["by", "strategy"])["group"].transform("size").between(2, _GROUPS_PRINTED)
    ]
    own, rivals = (shown[shown["strategy"] == each] for each in (name, rival))
    if len(own):
        print(f"By group, for {name}:")
        columns = {"orders": list(own["orders"]), "net": _intervals(own, "net")}
        columns[f"lead over {rival}"] = _intervals(rivals, "lead")
        print(pd.DataFrame(columns, list(own["group"])).to_string())


def _print_notes(env: saoe.Saoe, table: pd.DataFrame, net: str) -> None:
    after = " after costs, risk and unfilled shares" * isinstance(env.reward, saoe.NetAdvantage)
    print(f"Net is {net}{after}.")
    if env.impact == costs.env_options(costs.USUAL, env.market)["impact"]:
        print("The simulated costs are placeholders; jaxrl saoe calibrate estimates your own.")
    if env.market.synthetic:
        print(f"Momentum is planted in this market, and the {RULE} finds it with one parameter.")
    if table["strategy"].iloc[0] == POLICY:
        others = table.iloc[1:]
        beats, trails = others["lead_low"] > 0, others["lead_high"] < 0
        verdicts = {"beats": beats, "trails": trails, "cannot be told from": ~beats & ~trails}
        told = [
            f"{verb} {', '.join(others['strategy'][x])}" for verb, x in verdicts.items() if x.any()
        ]
        print(f"The policy {'; and '.join(told)}.")
