"""The look of every plot. Figures are made without pyplot, so no global state changes."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from jaxrl.runs import Run


@contextlib.contextmanager
def plot(path: Path, title: str, x_label: str, y_label: str) -> Iterator[Axes]:
    """Axes to draw on, saved to `path` with a legend when the block ends."""
    figure = Figure(figsize=(7, 4.2), dpi=130, layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.set_title(title, parse_math=False)  # titles may hold users' text
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    yield axes
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path)


def plot_learning(run: Run, title: str, y_label: str, baselines: Mapping[str, float]) -> None:
    """`learning.png`: training returns against env steps, over a level line for each baseline."""
    steps, returns = np.array([[row["env_steps"], row["episode_return"]] for row in run.metrics]).T
    ended = np.isfinite(returns)
    with plot(run.path / "learning.png", title, "env steps", y_label) as axes:
        axes.plot(steps[ended], returns[ended], marker=".", markersize=2, label="in training")
        for number, (name, level) in enumerate(baselines.items(), start=1):
            axes.axhline(level, color=f"C{number}", linestyle="--", label=name)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
