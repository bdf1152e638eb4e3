"""The plots of the order-execution commands."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from jaxrl.analysis.saoe.baselines import Yardstick
from jaxrl.analysis.saoe.impact import Fit
from jaxrl.envs import saoe
from jaxrl.envs.saoe.clock import format_clock
from jaxrl.envs.saoe.market import format_date
from jaxrl.envs.saoe.recorded import Fills
from jaxrl.runs import Run
from jaxrl.workflows.plots import abbreviate_counts, panels

_EXAMPLES, _BINS = 4, 15


def titled(title: str, market: saoe.Market) -> str:
    return f"{title} on synthetic data" if market.synthetic else title


def learning(
    run: Run, market: saoe.Market, chosen_updates: pd.Series, yardsticks: Sequence[Yardstick]
) -> None:
    """The rewards in training and in validation. With several policies, each line is their mean."""
    rows = pd.DataFrame(run.metrics).set_index("update")
    validated, chosen = rows.dropna(subset="validation_return"), rows.loc[chosen_updates]
    title = titled("Learning", market)
    with panels(run.path / "learning.png", title, 1, 2) as (training, validation):
        training.plot(rows["env_steps"], rows["episode_return"], "0.4")
        training.set(xlabel="env steps", ylabel="reward in training, with sampled actions")
        validation.plot(
            validated["env_steps"], validated["validation_return"], ".-", label="policy"
        )
        for number, name in enumerate(yardsticks[0].rewards, start=1):
            level = np.mean([each.rewards[name].mean() for each in yardsticks])
            validation.axhline(level, color=f"C{number}", linestyle="--", linewidth=1, label=name)
        validation.plot(
            chosen["env_steps"], chosen["validation_return"], "k*", ms=11, label="chosen"
        )
        validation.set(xlabel="env steps", ylabel="net in validation, bp")
        abbreviate_counts(training)
        abbreviate_counts(validation)


def comparison(
    path: Path, title: str, net: str, table: pd.DataFrame, orders: Mapping[str, pd.DataFrame]
) -> None:
    names = list(table["strategy"])
    with panels(path, f"{title}: {net}, in bp", 1, 3) as (means, leads, spread):
        for number, row in enumerate(table.to_dict("records")):
            color, nets = f"C{number}", orders[row["strategy"]]["reward"]
            # The first strategy has no lead over itself.
            for axes, name in [(means, "net"), (leads, "lead")] if number else [(means, "net")]:
                margin = np.nan_to_num(row[f"{name}_high"] - row[name])
                axes.errorbar(row[name], number, xerr=margin, fmt="o", capsize=4, color=color)
            lows, highs = nets.quantile([0.05, 0.25]), nets.quantile([0.95, 0.75])
            spread.hlines([number] * 2, lows, highs, color, lw=(1.5, 8))
        leads.axvline(0, color="0.4", linewidth=1)
        means.set_xlabel("mean net, with 95% interval")
        leads.set_xlabel(f"paired lead of {names[0]}, with 95% interval")
        spread.set_xlabel("net of single orders: the middle 50% and 90%")
        for axes in means, leads, spread:
            axes.set_yticks(range(len(names)), names if axes is means else [])
            axes.set_ylim(len(names) - 0.5, -0.5)


def impact(path: Path, market: saoe.Market, fills: Fills, fits: Sequence[Fit]) -> None:
    """What fills paid and what each model gives, by their size and by how much came before."""
    shares, volume = np.asarray(fills.shares), np.asarray(market.volume)[fills.orders.day]
    before, day_volume = shares.cumsum(1) - shares, volume.sum(1, keepdims=True)
    across = {
        "fill, % of its bar's volume": 100 * shares / np.maximum(volume, shares + 1e-9),
        "dealt before, % of the day's volume": 100 * before / (day_volume + 1e-9),
    }
    title = titled("Cost against the bar's price", market)
    costs = pd.DataFrame({"paid": fits[0].costs[0]} | {fit.model: fit.costs[1] for fit in fits})
    with panels(path, title, 1, 2) as grid:
        for axes, (name, values) in zip(grid, across.items(), strict=True):
            rows = costs.assign(x=values[shares > 0])
            means = rows.groupby(np.ceil(_BINS * rows["x"].rank(pct=True))).mean()
            axes.plot(means["x"], means["paid"], "ko", label="paid")
            for fit in fits:
                axes.plot(means["x"], means[fit.model], label=fit.model)
            axes.set(xlabel=name, ylabel="mean cost, bp")


def schedules(path: Path, title: str, env: saoe.Saoe, played: Mapping[str, saoe.Backtest]) -> None:
    """A few orders, spread over the batch: what each strategy had dealt, over the day's price."""
    first = next(iter(played))
    market, orders = env.market, played[first].state.order
    examples = np.unique(np.linspace(0, len(orders.day) - 1, _EXAMPLES).astype(int))
    shape = (2, 2) if len(examples) == _EXAMPLES else (len(examples), 1)
    with panels(path, title, *shape) as grid:
        for axes, index in zip(grid, examples, strict=True):
            order = orders[index]
            ticks = np.arange(order.start_tick, order.end_tick)
            for name, result in played.items():
                state = jax.tree.map(lambda leaf, index=index: leaf[index], result.state)
                dealt = np.asarray(env.tick_metrics(state).ffr)[ticks].cumsum()
                axes.plot(ticks, 100 * dealt, label=name, linewidth=2.4 if name == first else 1.1)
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
