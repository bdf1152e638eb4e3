"""A PGMORL run's pictures: the front by generation, its quality, and the predictions."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from jaxrl.algorithms.pgmorl import PGMORL, Blends, ContinuousFront, PGMORLState, pareto_front
from jaxrl.runs import Run
from jaxrl.workflows.plots import abbreviate_counts, as_text, panels

_GENERATIONS_DRAWN = 6
_KNOWN_POINTS_DRAWN = 3000
_FAMILIES_NAMED = 10


@contextlib.contextmanager
def _by_pairs(
    run: Run, file: str, title: str, names: Sequence[str]
) -> Iterator[dict[tuple[int, int], Any]]:
    """A panel for each pair of objectives."""
    pairs = list(itertools.combinations(range(len(names)), 2))
    columns = min(len(pairs), 3)
    with panels(run.path / file, title, -(-len(pairs) // columns), columns) as grid:
        for axes in grid[len(pairs) :]:
            axes.set_visible(False)
        for axes, (across, up) in zip(grid, pairs, strict=False):
            axes.set(xlabel=as_text(names[across]), ylabel=as_text(names[up]))
        yield dict(zip(pairs, grid, strict=False))


def plot_fronts(
    run: Run, title: str, state: PGMORLState, names: Sequence[str], known: dict[str, np.ndarray]
) -> None:
    """`front.png`: the front after some generations, with a panel for each pair of objectives."""
    ends = [int(row["update"]) for row in run.metrics if row["generation_ended"]]
    drawn = np.unique(np.geomspace(1, len(ends), _GENERATIONS_DRAWN).round().astype(int) - 1)
    colors: dict[str, Any] = {"cmap": "viridis_r", "vmin": 0, "vmax": max(len(ends) - 1, 1)}
    with _by_pairs(run, "front.png", title, names) as grid:
        for pair, axes in grid.items():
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
        bar = axes.figure.colorbar(dots, ax=[*grid.values()], label="generation (warm-up: 0)")
        bar.set_ticks(np.unique(np.linspace(0, colors["vmax"], 6).round()).tolist())


def plot_families(
    run: Run, continuous: ContinuousFront, blends: Blends, names: Sequence[str]
) -> None:
    """`families.png`: the archive as rings and the blends as dots, in each family's colour."""
    own, families = continuous.front.returns, continuous.families
    title = "Families of policies (rings), and their blends (dots)"
    with _by_pairs(run, "families.png", title, names) as grid:
        for (pair, axes), family in itertools.product(grid.items(), np.unique(families)):
            color = f"C{family}" if family < _FAMILIES_NAMED else "0.3"
            label = f"family {family}" if family < _FAMILIES_NAMED else "others"
            members, filled = own[families == family], families[blends.first] == family
            axes.scatter(*members[:, pair].T, 22, "none", edgecolors=color, linewidths=0.6)
            axes.scatter(*blends.returns[filled][:, pair].T, 4, color, linewidths=0, label=label)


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
            changes.scatter(*pair, s=8, alpha=0.6, label=as_text(name))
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
