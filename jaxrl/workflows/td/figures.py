"""The plots of `jaxrl td nexting`."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from jaxrl.runs import Run
from jaxrl.workflows.plots import plot
from jaxrl.workflows.td.config import NextingConfig
from jaxrl.workflows.td.predictors import METHODS, Predictors, Progress
from jaxrl.workflows.td.stream import Stream

FILES = ("predictions.png", "learning.png", "errors.png")
LABELS = {"autostep": "Autostep TD(λ)", "td": "TD(λ)", "repeat": "current reading"}
_STYLES = {
    "autostep": {"color": "C0", "zorder": 4},
    "td": {"color": "C1", "zorder": 3},
    "repeat": {"color": "0.7", "zorder": 2},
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
    means = results.groupby("channel", sort=False)[["autostep_error", "repeat_error"]].mean()
    ratios = (means["autostep_error"] / means["repeat_error"]).dropna().sort_values()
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
    rows, columns = len(chosen), len(config.timescales)
    figure = Figure((max(4.2 * columns, 7), 2.2 * rows + 1.2), dpi=130, layout="constrained")
    grid = figure.subplots(rows, columns, sharex=True, sharey="row", squeeze=False)
    samples = start + np.arange(window.shape[1])
    for row, (position, remark) in zip(grid, chosen.items(), strict=True):
        channel = stream.channels[position]
        row[0].set_ylabel(channel.name[:30] + remark, parse_math=False)
        # The clip keeps a learner that has diverged from flattening the other lines.
        shares = window[..., position].clip(-1, 2)
        for axes, lines in zip(
            row, (1 - shares) * channel.low + shares * channel.high, strict=True
        ):
            axes.plot(samples, lines[:, -1], "k", linewidth=1.8, label="true return")
            for method, line in zip(METHODS, lines.T, strict=False):
                axes.plot(samples, line, linewidth=0.9, label=LABELS[method], **_STYLES[method])
            if np.isnan(lines).all():
                axes.text(0.5, 0.5, "a gap", ha="center", transform=axes.transAxes)
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
            axes.spines[["top", "right"]].set_visible(False)
    for timescale, top, bottom in zip(config.timescales, grid[0], grid[-1], strict=True):
        top.set_title(f"time scale {timescale:g}", fontsize="medium")
        bottom.set_xlabel("sample")
    figure.suptitle(f"Predictions for {stream.source}, in each channel's units", parse_math=False)
    legend = grid[0, 0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(run.path / "predictions.png")


def _learning(run: Run, stream: Stream) -> None:
    metrics = pd.DataFrame(run.metrics)
    title = f"Mean error while learning from {stream.source}"
    with plot(run.path / "learning.png", title, "samples", _ERROR) as axes:
        for method in METHODS:
            errors = metrics[f"{method}_error"].clip(upper=1)
            axes.plot(
                metrics["samples"],
                errors,
                ".-",
                markersize=2,
                label=LABELS[method],
                **_STYLES[method],
            )
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _errors(run: Run, results: pd.DataFrame) -> None:
    title = "Each prediction's error; below the line, learning helps"
    baseline = results["repeat_error"]
    with plot(run.path / "errors.png", title, "error of the current reading", _ERROR) as axes:
        for method in METHODS[:-1]:
            errors = results[f"{method}_error"].clip(upper=1)
            axes.plot(
                baseline,
                errors,
                "o",
                markersize=3.5,
                alpha=0.7,
                label=LABELS[method],
                **_STYLES[method],
            )
        axes.axline((0, 0), slope=1, label=LABELS["repeat"], **_STYLES["repeat"])
