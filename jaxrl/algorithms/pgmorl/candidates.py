"""The weights that prediction-guided selection tries for each member of the population."""

import numpy as np

from jaxrl.algorithms.pgmorl.graph import Graph
from jaxrl.core.simplex import Weights, unit_length, unit_sum, weight_grid

_MAX_TURN = np.pi / 4  # from the weights that trained the member


def candidates(
    graph: Graph, nodes: np.ndarray, count: int, weight_step: float, random: np.random.Generator
) -> tuple[np.ndarray, Weights]:
    """Up to `count` untried weights for each of `nodes`, with the member that each belongs to."""
    if graph.weights.shape[1] == 2:
        return _fanned(graph, nodes, count)
    return _drawn(graph, nodes, count, weight_grid(graph.weights.shape[1], weight_step / 2), random)


def _fanned(graph: Graph, nodes: np.ndarray, count: int) -> tuple[np.ndarray, Weights]:
    """For two objectives: evenly spaced angles around each member's own weights."""
    first, second = graph.weights[nodes].T
    angles = (np.arctan2(second, first)[:, None] + _MAX_TURN * np.linspace(-1, 1, count)).ravel()
    weights = np.column_stack([np.cos(angles), np.sin(angles)])
    members = np.arange(len(nodes)).repeat(count)
    kept = (weights >= -1e-7).all(1) & ~graph.has_tried(nodes[members], weights, order=2)
    return members[kept], unit_sum(np.maximum(weights[kept], 0))


def _drawn(
    graph: Graph, nodes: np.ndarray, count: int, grid: Weights, random: np.random.Generator
) -> tuple[np.ndarray, Weights]:
    """For more: each member's own weights, and then nearby ones from `grid` in a random order."""
    own = unit_sum(graph.weights[nodes])
    near = graph.weights[nodes] @ unit_length(grid).T > np.cos(_MAX_TURN) + 1e-12
    members, places = np.nonzero(near)
    others = random.permutation(
        np.flatnonzero(np.linalg.norm(grid[places] - own[members], axis=1) >= 1e-3)
    )
    members = np.concatenate([np.arange(len(nodes)), members[others]])
    weights = np.concatenate([own, grid[places[others]]])
    untried = np.flatnonzero(~graph.has_tried(nodes[members], weights, order=1))
    order = untried[np.argsort(members[untried], kind="stable")]
    rank = np.arange(len(order)) - np.searchsorted(members[order], members[order])
    return members[order[rank < count]], weights[order[rank < count]]
