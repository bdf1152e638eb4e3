"""The plots of the order-execution commands."""

from collections.abc import Callable, Mapping
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from jaxrl.envs import saoe
from jaxrl.envs.saoe.clock import format_clock
from jaxrl.envs.saoe.market import format_date
from jaxrl.runs import Run
from jaxrl.workflows.plots import abbreviate_counts, panels, plot

_EXAMPLES = 4


def learning(run: Run, market: saoe.Market, chosen_update: int) -> None:
    rows = pd.DataFrame(run.metrics).set_index("update")
    validated, chosen = rows.dropna(subset="validation_return"), rows.loc[chosen_update]
    title = "Learning" + (" on synthetic data" if market.synthetic else "")
    with plot(run.path / "learning.png", title, "env steps", "return per order") as axes:
        axes.plot(rows["env_steps"], rows["episode_return"], alpha=0.6, label="training, sampled")
        axes.plot(
            validated["env_steps"],
            validated["validation_return"],
            ".-",
            label="validation, greedy (net bp)",
        )
        axes.plot(chosen["env_steps"], chosen["validation_return"], "k*", ms=11, label="chosen")
        abbreviate_counts(axes)


def comparison(path: Path, title: str, table: pd.DataFrame) -> None:
    with plot(path, title, "net advantage over the TWAP price, bp, with 95% interval", "") as axes:
        for number, row in enumerate(table.to_dict("records")):
            margin = np.nan_to_num(row["net_high"] - row["net"])
            axes.errorbar(row["net"], number, xerr=margin, fmt="o", capsize=4, color=f"C{number}")
        axes.set_yticks(range(len(table)), list(table["strategy"]))
        axes.invert_yaxis()


def schedules(path: Path, title: str, env: saoe.Saoe, played: Mapping[str, saoe.Backtest]) -> None:
    """A few orders, spread over the batch: what each strategy had dealt, over the day's price."""
    market, orders = env.market, next(iter(played.values())).state.order
    examples = np.unique(np.linspace(0, len(orders.day) - 1, _EXAMPLES).astype(int))
    shape = (2, 2) if len(examples) == _EXAMPLES else (len(examples), 1)
    with panels(path, title, *shape) as grid:
        for axes, index in zip(grid, examples, strict=True):
            order = orders[index]
            ticks = np.arange(order.start_tick, order.end_tick)
            for name, result in played.items():
                state = jax.tree.map(lambda leaf, index=index: leaf[index], result.state)
                dealt = np.asarray(env.tick_metrics(state).ffr)[ticks].cumsum()
                axes.plot(
                    ticks, 100 * dealt, label=name, linewidth=2.4 if name == "policy" else 1.1
                )
            prices = axes.twinx()
            prices.plot(
                ticks, np.asarray(market.price)[order.day, ticks], "0.55", lw=0.8, label="price"
            )
            prices.set_ylabel("price")
            name = market.instrument_names[np.asarray(market.instrument)[order.day]]
            date = format_date(int(np.asarray(market.date)[order.day]))
            side = "Buy" if order.direction == saoe.BUY else "Sell"
            axes.set_title(f"{side} {order.amount:,.0f} {name}, {date}", size=10, parse_math=False)
            axes.set_ylabel("dealt, %")
            if market.time is not None:
                axes.xaxis.set_major_formatter(
                    _clock_labels(np.asarray(market.time)[order.day, : order.end_tick])
                )


def _clock_labels(times: np.ndarray) -> Callable[[float, float], str]:
    return lambda tick, _: format_clock(int(times[int(tick)])) if 0 <= tick < len(times) else ""
