"""The plots of `jaxrl td nexting`."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from jaxrl.analysis.nexting.predictors import LABELS, Predictors, Progress
from jaxrl.readers.sensors.stream import Stream, unscaled
from jaxrl.runs import Run
from jaxrl.workflows.plots import abbreviate_counts, panels, plot
from jaxrl.workflows.td.config import NextingConfig

FILES = ("predictions.png", "learning.png", "errors.png")
_COLORS = {"td": "C1", "rls": "C2", "repeat": "0.7"}
Styles = dict[str, dict[str, Any]]
_ERROR = "RMS error, share of range"


def draw(
    run: Run,
    config: NextingConfig,
    stream: Stream,
    predictors: Predictors,
    progress: Progress,
    results: pd.DataFrame,
) -> None:
    methods = predictors.methods
    styles = {
        name: {"label": LABELS[name], "color": _COLORS.get(name, "C0"), "zorder": 4.5 - place / 2}
        for place, name in enumerate(methods)
    }
    named = dict.fromkeys(stream.positions(config.plot), "")
    chosen = named or _ranked(stream, results, methods[0])
    window = np.asarray(progress.window, float)
    _predictions(run, config, stream, styles, chosen, window, predictors.first_plotted)
    _learning(run, stream, styles)
    _errors(run, results, styles)


def _ranked(stream: Stream, results: pd.DataFrame, method: str) -> dict[int, str]:
    """The channels on which `method` does best, middling and worst, each with a label."""
    ratios = results.groupby("channel", sort=False)[f"{method}_ratio"].mean().dropna().sort_values()
    order = [stream.names.index(name) for name in ratios.index] or [0]
    if len(order) < 3:
        return dict.fromkeys(order, "")
    return {order[0]: " (best)", order[len(order) // 2]: " (median)", order[-1]: " (worst)"}


def _predictions(
    run: Run,
    config: NextingConfig,
    stream: Stream,
    styles: Styles,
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
            *predictions, returns = unscaled(shares, channel.low, channel.high)
            axes.plot(samples, returns, "k", linewidth=1.5, zorder=5, label="true return")
            for method, line in zip(styles, predictions, strict=True):
                axes.plot(samples, line, linewidth=0.9, **styles[method])
            if np.isnan(returns).all():
                axes.text(0.5, 0.5, "a gap", ha="center", transform=axes.transAxes)
            heading = f"{channel.name[:30]}{chosen[position]}, time scale {timescales[scale]:g}"
            axes.set_title(heading, fontsize="medium", parse_math=False)
            axes.set(xlabel="sample", xlim=(start - 1, samples[-1] + 1))
            axes.locator_params("x", nbins=4, integer=True)


def _learning(run: Run, stream: Stream, styles: Styles) -> None:
    metrics = pd.DataFrame(run.metrics)
    title = f"Mean error while learning from {stream.source}"
    with plot(run.path / "learning.png", title, "samples", _ERROR) as axes:
        for method in styles:
            errors = metrics[f"{method}_rmse"].clip(upper=1)
            axes.plot(metrics["samples"], errors, ".-", markersize=2, **styles[method])
        axes.set_ylim(bottom=0)
        abbreviate_counts(axes)


def _errors(run: Run, results: pd.DataFrame, styles: Styles) -> None:
    title = "Each prediction's error; below the line, learning helps"
    baseline = results["repeat_rmse"]
    with plot(run.path / "errors.png", title, "error of the current reading", _ERROR) as axes:
        for method in list(styles)[:-1]:
            errors = results[f"{method}_rmse"].clip(upper=1)
            axes.plot(baseline, errors, "o", markersize=3.5, alpha=0.7, **styles[method])
        axes.axline((0, 0), slope=1, **styles["repeat"])
