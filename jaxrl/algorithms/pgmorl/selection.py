"""The ways to choose the next generation's tasks."""

from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

import numpy as np

from jaxrl.algorithms.pgmorl import gaps, greedy
from jaxrl.algorithms.pgmorl.candidates import candidates
from jaxrl.algorithms.pgmorl.graph import Graph
from jaxrl.algorithms.pgmorl.pareto import Points
from jaxrl.algorithms.pgmorl.prediction import fit_model
from jaxrl.core.simplex import Weights, unit_sum

if TYPE_CHECKING:
    from jaxrl.algorithms.pgmorl.algorithm import PGMORL

Method = Literal["prediction-guided", "moead", "random", "ra", "pfa", "gaps", "volume"]
METHODS = get_args(Method)


class Choice(NamedTuple):
    """`members` are rows of the population. With None, each task goes on from where it is."""

    members: np.ndarray | None
    weights: Weights
    predicted: Points | None = None


def select_tasks(
    settings: "PGMORL",
    graph: Graph,
    nodes: np.ndarray,
    archive: Points,
    origin: np.ndarray,
    progress: float,
    random: np.random.Generator,
    scale: np.ndarray | None = None,
) -> Choice:
    """One task for each warm-up weight, from the population `nodes`.

    `progress` is the share of the iterations after the warm-up that these tasks will complete.
    With a `scale`, the weights are for the objectives divided by it.
    """
    grid = settings.warmup_weights(len(origin))
    if settings.selection == "pfa":
        moved = grid[:, 0] + progress * settings._grid_step(2)
        first = np.clip(moved, settings.min_weight, settings.max_weight)
        return Choice(None, np.column_stack([first, 1 - first]))
    if settings.selection == "ra" or not len(nodes):
        return Choice(None, grid)
    if settings.selection == "moead":
        weights = grid if scale is None else grid / scale
        return Choice((weights @ graph.returns[nodes].T).argmax(1), grid)
    if settings.selection == "random":
        return _at_random(settings, len(nodes), grid.shape, random)
    if settings.selection in ("gaps", "volume"):
        front, members = archive - origin, graph.returns[nodes] - origin
        return _along_the_front(settings, front, members, len(grid), progress, random, scale)
    return _by_prediction(settings, graph, nodes, archive, origin, len(grid), random, scale)


def _along_the_front(
    settings: "PGMORL",
    front: Points,
    members: Points,
    count: int,
    progress: float,
    random: np.random.Generator,
    scale: np.ndarray | None,
) -> Choice:
    by_volume, mending = settings.selection == "volume", progress > 1 - settings.mending_share
    scale = np.ones(front.shape[1]) if scale is None else scale
    # The warm-up's ranges can reach far below the origin, where there is no volume. So "volume"
    # measures in the front's own extent, and converts its weights back afterwards.
    unit = np.where(front.max(0) > 0, front.max(0), scale) if by_volume else scale
    chosen, weights = gaps.aim(front / unit, members / unit, count, random, mending, by_volume)
    if by_volume:
        weights = unit_sum(weights * scale / unit)
    first = np.minimum(weights[:, :1], settings.max_weight)
    return Choice(chosen, np.column_stack([first, (1 - first) * unit_sum(weights[:, 1:])]))


def _at_random(
    settings: "PGMORL", population_size: int, shape: tuple[int, ...], random: np.random.Generator
) -> Choice:
    weights = unit_sum(random.uniform(settings.min_weight, settings.max_weight, shape))
    return Choice(random.integers(population_size, size=shape[0]), weights)


def _by_prediction(
    settings: "PGMORL",
    graph: Graph,
    nodes: np.ndarray,
    archive: Points,
    origin: np.ndarray,
    count: int,
    random: np.random.Generator,
    scale: np.ndarray | None,
) -> Choice:
    size = len(origin)
    step = settings._grid_step(size)
    members, weights = candidates(graph, nodes, settings.num_candidates, step, random)
    # Our defaults are for returns divided by `scale`. The user's settings, and the paper's, are
    # for raw returns.
    if scale is not None and (settings.max_change, settings.outlier_scale) == (None, None):
        unit, limits = scale, (0.5, 0.02)
    else:
        unit, limits = np.ones(size), (settings.max_change or 500.0, settings.outlier_scale or 20.0)
    model = fit_model(graph.replace(returns=graph.returns / unit), nodes, origin / unit, *limits)
    predicted = graph.returns[nodes[members]] + unit * model.change(members, weights)

    cost = settings.sparsity_weight
    if scale is not None and cost is None:
        unit, cost = scale, 1.0 if size == 2 else 3.0
    else:
        unit, cost = np.ones(size), 1.0 if cost is None else cost
    # Beyond three objectives the fits have too few samples, and a run that follows only them
    # stalls. So two thirds of the tasks are random there.
    guided = count // 3 if scale is not None and size > 3 else count
    chosen = greedy.choose((archive - origin) / unit, (predicted - origin) / unit, guided, cost)
    # Random tasks also stand in where candidates run out, and keep the batch at its compiled size.
    rest = _at_random(settings, len(nodes), (count - len(chosen), size), random)
    return Choice(
        np.concatenate([members[chosen], rest.members]),
        np.concatenate([weights[chosen], rest.weights]),
        np.concatenate([predicted[chosen], np.full_like(rest.weights, np.nan)]),
    )
