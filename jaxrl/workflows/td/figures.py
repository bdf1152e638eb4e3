"""The plots of `jaxrl td nexting`."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from jaxrl.runs import Run
from jaxrl.workflows.plots import abbreviate_counts, panels, plot
from jaxrl.workflows.td.config import NextingConfig
from jaxrl.workflows.td.predictors import METHODS, Predictors, Progress
from jaxrl.workflows.td.stream import Stream

FILES = ("predictions.png", "learning.png", "errors.png")
LABELS = {"autostep": "Autostep TD(λ)", "td": "TD(λ)", "repeat": "current reading"}
_STYLES: dict[str, dict[str, Any]] = {
    "autostep": {"label": LABELS["autostep"], "color": "C0", "zorder": 4},
    "td": {"label": LABELS["td"], "color": "C1", "zorder": 3},
    "repeat": {"label": LABELS["repeat"], "color": "0.7", "zorder": 2},
}
_ERROR = "RMS error, share of range"


def draw(
    run: Run,
    config: NextingConfig,
    stream: Stream,
    predictors: Predictors,
    progress: Progress,
    results: pd.DataFrame,
) -> None:
    chosen = dict.fromkeys(stream.positions(config.plot), "") or _ranked(stream, results)
    _predictions(
        run, config, stream, chosen, np.asarray(progress.window, float), predictors.first_plotted
    )
    _learning(run, stream)
    _errors(run, results)


def _ranked(stream: Stream, results: pd.DataFrame) -> dict[int, str]:
    """The channels on which Autostep does best, middling and worst against the current reading."""
    means = results.groupby("channel", sort=False)[["autostep_rmse", "repeat_rmse"]].mean()
    ratios = (means["autostep_rmse"] / means["repeat_rmse"]).dropna().sort_values()
    order = [stream.names.index(name) for name in ratios.index] or [0]
    if len(order) < 3:
        return dict.fromkeys(order, "")
    return {order[0]: " (best)", order[len(order) // 2]: " (median)", order[-1]: " (worst)"}


def _predictions(
    run: Run,
    config: NextingConfig,
    stream: Stream,
    chosen: dict[int, str],
    window: np.ndarray,
    start: int,
) -> None:
    timescales, samples = config.timescales, start + np.arange(window.shape[1])
    title = f"Predictions for {stream.source}, in each channel's units"
    with panels(run.path / "predictions.png", title, len(chosen), len(timescales)) as grid:
        places = itertools.product(chosen, range(len(timescales)))
        for axes, (position, scale) in zip(grid, places, strict=True):
            channel = stream.channels[position]
            # The clip keeps a learner that has diverged from flattening the other lines.
            shares = window[scale, ..., position].T.clip(-1, 2)
            *predictions, returns = (1 - shares) * channel.low + shares * channel.high
            axes.plot(samples, returns, "k", linewidth=1.5, zorder=5, label="true return")
            for method, line in zip(METHODS, predictions, strict=True):
                axes.plot(samples, line, linewidth=0.9, **_STYLES[method])
            if np.isnan(returns).all():
                axes.text(0.5, 0.5, "a gap", ha="center", transform=axes.transAxes)
            heading = f"{channel.name[:30]}{chosen[position]}, time scale {timescales[scale]:g}"
            axes.set_title(heading, fontsize="medium", parse_math=False)
            axes.set(xlabel="sample", xlim=(start - 1, samples[-1] + 1))
            axes.locator_params("x", nbins=4, integer=True)


def _learning(run: Run, stream: Stream) -> None:
    metrics = pd.DataFrame(run.metrics)
    title = f"Mean error while learning from {stream.source}"
    with plot(run.path / "learning.png", title, "samples", _ERROR) as axes:
        for method in METHODS:
            errors = metrics[f"{method}_rmse"].clip(upper=1)
            axes.plot(
                metrics["samples"],
                errors,
                ".-",
                markersize=2,
                **_STYLES[method],
            )
        axes.set_ylim(bottom=0)
        abbreviate_counts(axes)


def _errors(run: Run, results: pd.DataFrame) -> None:
    title = "Each prediction's error; below the line, learning helps"
    baseline = results["repeat_rmse"]
    with plot(run.path / "errors.png", title, "error of the current reading", _ERROR) as axes:
        for method in METHODS[:-1]:
            errors = results[f"{method}_rmse"].clip(upper=1)
            axes.plot(
                baseline,
                errors,
                "o",
                markersize=3.5,
                alpha=0.7,
                **_STYLES[method],
            )
        axes.axline((0, 0), slope=1, **_STYLES["repeat"])
