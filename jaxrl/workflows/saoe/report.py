"""The report of both commands: every strategy on the same orders, as files and on screen."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array

from jaxrl.algorithms.ppo import Policy
from jaxrl.envs import saoe
from jaxrl.envs.saoe.market import format_date
from jaxrl.readers.tables.files import write_csv
from jaxrl.runs import Run
from jaxrl.workflows.saoe import plots, results

FILES = ("orders.csv", "comparison.csv", "comparison.png", "schedules.png")
_POLICY = "policy"
# With no risk aversion the optimum is TWAP, which has its row already.
_NEUTRAL_URGENCY = 2.0


class _OneOf(saoe.Schedule):
    """The number is a leaf, so that all baselines share one compiled backtest."""

    schedules: tuple[saoe.Schedule, ...]
    number: int

    def plan(self, env: saoe.Saoe, state: saoe.SaoeState) -> Array:
        return jnp.stack([each.plan(env, state) for each in self.schedules])[self.number]


def describe(market: saoe.Market, orders: Mapping[str, saoe.Order]) -> None:
    kind = "Synthetic market" if market.synthetic else "Market"
    print(f"{kind}: {market.num_days:,} instrument-days of up to {market.max_ticks:,} bars")
    for name, batch in orders.items():
        dates = np.asarray(market.date)[np.asarray(batch.day)]
        span = f"{format_date(int(dates.min()))} to {format_date(int(dates.max()))}"
        print(f"  {name}: {len(dates):,} orders, {span}")


def write(
    run: Run, env: saoe.Saoe, policy: Policy | None, orders: saoe.Order, title: str
) -> dict[str, Any]:
    """Backtest, write `FILES`, print the comparison, and return the summary's entries."""
    strategies = ({} if policy is None else {_POLICY: policy}) | _baselines(env)
    played = {
        name: results.backtest_in_batches(env, each, orders) for name, each in strategies.items()
    }
    tables = {name: results.result_table(env, result) for name, result in played.items()}
    comparison = results.comparison_table(tables)
    rows = [table.assign(strategy=name, order=table.index) for name, table in tables.items()]
    write_csv(pd.concat(rows), run.path / "orders.csv")
    write_csv(comparison, run.path / "comparison.csv")
    title += " on synthetic data" if env.market.synthetic else ""
    _print(comparison, title)
    plots.comparison(run.path / "comparison.png", title, comparison)
    plots.schedules(run.path / "schedules.png", title, env, played)
    return {
        "synthetic": env.market.synthetic,
        **({} if policy is None else {"mean_return": comparison["net"].iloc[0]}),
        "strategies": comparison.set_index("strategy").to_dict("index"),
    }


def _baselines(env: Any) -> dict[str, Any]:
    urgency = None if env.reward.risk_aversion else _NEUTRAL_URGENCY
    name = "Almgren-Chriss" + (f" (urgency {urgency:g})" if urgency else "")
    schedules = {
        "TWAP": saoe.Twap("step" if isinstance(env.execution, saoe.Exchange) else "tick"),
        "VWAP": saoe.Vwap(),
        "percent of volume": saoe.PercentOfVolume(),
        name: saoe.AlmgrenChriss(urgency),
    }
    every = tuple(schedules.values())
    return {name: _OneOf(every, number) for number, name in enumerate(schedules)}


def _print(comparison: pd.DataFrame, title: str) -> None:
    def interval(measure: str) -> pd.Series:
        margin = comparison[f"{measure}_high"] - comparison[measure]
        return comparison[measure].map("{:+.2f}".format) + margin.map(" +- {:.2f}".format).where(
            margin.notna(), ""
        )

    first, others = comparison.iloc[0], comparison.iloc[1:]
    columns = {
        "net": interval("net"),
        f"{first['strategy']}'s lead": interval("lead").mask(comparison.index == 0, ""),
        **{
            heading: comparison[measure].map("{:+.2f}".format)
            for heading, measure in (
                ("vs TWAP", "pa"),
                ("vs VWAP", "pa_vwap"),
                ("vs arrival", "pa_arrival"),
            )
        },
        "costs": comparison["cost"].map("{:.2f}".format),
        "filled": comparison["ffr"].map("{:.1%}".format),
    }
    print(f"{title}, in basis points, with 95% intervals clustered by {first['dates']:,} dates:")
    print(pd.DataFrame(columns).set_axis(list(comparison["strategy"])).to_string())
    print("Net is the advantage over the TWAP price after costs, risk and unfilled shares.")
    if first["strategy"] == _POLICY:
        beats, trails = others["lead_low"] > 0, others["lead_high"] < 0
        verdicts = {"beats": beats, "trails": trails, "cannot be told from": ~beats & ~trails}
        told = [
            f"{verb} {', '.join(others['strategy'][which])}"
            for verb, which in verdicts.items()
            if which.any()
        ]
        print(f"The policy {'; and '.join(told)}.")
