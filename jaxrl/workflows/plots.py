"""The look of every plot. Figures are made without pyplot, so no global state changes.

Matplotlib loads with the first plot, so that it does not delay the start of a run.
"""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from jaxrl.runs import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@contextlib.contextmanager
def panels(path: Path, title: str, rows: int, columns: int) -> Iterator[list["Axes"]]:
    """A grid of axes to draw on, saved to `path` with one legend when the block ends."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3 + 4 * columns, 1.4 + 2.8 * rows), dpi=130, layout="constrained")
    figure.suptitle(title, parse_math=False)  # titles may hold users' text
    grid = list(figure.subplots(rows, columns, squeeze=False).flat)
    for axes in grid:
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    yield grid
    pairs = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
    if entries := {label: handle for pair in pairs for handle, label in pair}:
        ncols = 2 + 2 * columns
        figure.legend(
            entries.values(), entries, loc="outside lower center", ncols=ncols, frameon=False
        )
    figure.savefig(path)


@contextlib.contextmanager
def plot(path: Path, title: str, x_label: str, y_label: str) -> Iterator["Axes"]:
    """One pair of axes, as from `panels`."""
    with panels(path, title, 1, 1) as (axes,):
        axes.set(xlabel=x_label, ylabel=y_label)
        yield axes


def abbreviate_counts(axes: "Axes") -> None:
    """Label the x axis as 500k and 1M."""
    from matplotlib.ticker import EngFormatter

    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def plot_learning(run: Run, title: str, y_label: str, baselines: Mapping[str, float]) -> None:
    """`learning.png`: training returns against env steps, over a level line for each baseline.

    For a learner that reports neither, its first figure and the updates stand in.
    """
    rows = run.metrics
    x = "env_steps" if "env_steps" in rows[0] else "update"
    y = "episode_return"
    if y not in rows[0]:
        y = y_label = next((name for name in rows[0] if name not in ("update", x)), x)
        baselines = {}
    steps, values = np.array([[row[x], row[y]] for row in rows]).T
    ended = np.isfinite(values)
    with plot(run.path / "learning.png", title, x.replace("_", " "), as_text(y_label)) as axes:
        axes.plot(steps[ended], values[ended], marker=".", markersize=2, label="in training")
        for number, (name, level) in enumerate(baselines.items(), start=1):
            axes.axhline(level, color=f"C{number}", linestyle="--", label=name)
        abbreviate_counts(axes)


def as_text(label: str) -> str:
    """A user's `label`, which Matplotlib would otherwise read as mathematics between dollars."""
    return label.replace("$", r"\$")
