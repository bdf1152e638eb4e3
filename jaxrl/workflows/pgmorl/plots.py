"""A PGMORL run's pictures: the front by generation, its quality, and the predictions."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxrl.algorithms.pgmorl import PGMORL, PGMORLState, pareto_front
from jaxrl.runs import Run
from jaxrl.workflows.plots import abbreviate_counts, panels

_GENERATIONS_DRAWN = 6
_KNOWN_POINTS_DRAWN = 3000


def plot_fronts(
    run: Run, title: str, state: PGMORLState, names: Sequence[str], known: dict[str, np.ndarray]
) -> None:
    """`front.png`: the front after some generations, with a panel for each pair of objectives."""
    ends = [int(row["update"]) for row in run.metrics if row["generation_ended"]]
    drawn = np.unique(np.geomspace(1, len(ends), _GENERATIONS_DRAWN).round().astype(int) - 1)
    colors: dict[str, Any] = {"cmap": "viridis_r", "vmin": 0, "vmax": max(len(ends) - 1, 1)}
    pairs = list(itertools.combinations(range(len(names)), 2))
    columns = min(len(pairs), 3)
    with panels(run.path / "front.png", title, -(-len(pairs) // columns), columns) as grid:
        for axes, pair in zip(grid, pairs, strict=False):
            for name, points in known.items():
                some = points[:: 1 + len(points) // _KNOWN_POINTS_DRAWN, pair]
                size = 90 if len(some) < 100 else 45 if len(names) == 2 else 6
                axes.scatter(some[:, 0], some[:, 1], size, color="0.8", linewidths=0, label=name)
            for generation in drawn[::-1]:  # so that a point has the colour of its first front
                points = pareto_front(np.concatenate(state.offspring_returns[: ends[generation]]))
                points = points[(points >= state.origin).all(1)][:, pair]
                size = 9 if len(names) == 2 else 3
                shade = np.full(len(points), generation)
                dots = axes.scatter(points[:, 0], points[:, 1], size, shade, linewidths=0, **colors)
            axes.set(xlabel=names[pair[0]], ylabel=names[pair[1]])
        for axes in grid[len(pairs) :]:
            axes.set_visible(False)
        bar = grid[0].figure.colorbar(dots, ax=grid, label="generation (warm-up: 0)")
        bar.set_ticks(np.unique(np.linspace(0, colors["vmax"], 6).round()).tolist())


def plot_quality(run: Run, title: str, known: dict[str, float]) -> None:
    """`learning.png`: hypervolume and sparsity against env steps."""
    rows = run.metrics
    steps = [row["env_steps"] for row in rows]
    warmed_up = next(row["env_steps"] for row in rows if row["generation_ended"])
    with panels(run.path / "learning.png", title, 1, 2) as grid:
        for axes, name in zip(grid, ("hypervolume", "sparsity"), strict=True):
            axes.plot(steps, [row[name] or np.nan for row in rows])
            axes.axvline(warmed_up, color="0.5", linestyle=":", label="end of the warm-up")
            axes.set(xlabel="env steps", ylabel=name)
            abbreviate_counts(axes)
        for name, level in known.items():
            grid[0].axhline(level, color="C1", linestyle="--", label=name)
        if any(row["sparsity"] > 0 for row in rows):
            grid[1].set_yscale("log")


def plot_predictions(
    run: Run, title: str, algorithm: PGMORL, state: PGMORLState, names: Sequence[str]
) -> None:
    """`predictions.png`: predicted against actual changes, and the error by generation."""
    graph = state.graph
    # After the warm-up, each generation adds one node per task.
    nodes = np.arange(len(graph)).reshape(-1, len(state.assignment.node))
    nodes = nodes[1 + algorithm.warmup_iterations // algorithm.generation_iterations :]
    start = graph.returns[graph.parent[nodes]]
    actual, predicted = graph.returns[nodes] - start, graph.predicted[nodes] - start
    generations = 1 + np.arange(len(nodes))
    with panels(run.path / "predictions.png", title, 1, 2) as (changes, errors):
        for objective, name in enumerate(names):
            pair = predicted[..., objective], actual[..., objective]
            changes.scatter(*pair, s=8, alpha=0.6, label=name)
        changes.axline((0, 0), slope=1, color="0.5", linewidth=1)
        changes.set(xlabel="predicted change of return", ylabel="actual change")
        for name, error, color in (
            ("prediction", actual - predicted, "k"),
            ("predicting no change", actual, "0.6"),
        ):
            distance = np.ma.masked_invalid(np.linalg.norm(error, axis=2)).mean(1)
            errors.plot(generations, distance, marker=".", color=color, label=name)
        errors.set(xlabel="generation", ylabel="mean error of the returns", ylim=(0, None))
        errors.locator_params("x", integer=True)
