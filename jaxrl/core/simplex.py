"""Grids of weights that sum to 1."""

import math

import numpy as np
from jaxtyping import Float

from jaxrl.core.errors import InputError

Weights = Float[np.ndarray, "count objectives"]


def weight_grid(num_objectives: int, step: float, low: float = 0.0, high: float = 1.0) -> Weights:
    """Weights whose entries run from `low` to `high` by `step`, the first varying slowest.

    The last entry is what the others leave of 1. Raises `InputError` if that would be negative.
    """
    # Summed one by one, as in the original, since rounding decides whether a last half-step counts.
    values = np.cumsum([low, *[step] * (int((high - low) / step) + 1)])
    values = values[values < high + step / 2]
    grid = np.zeros((1, 0))
    for _ in range(num_objectives - 1):
        grid = np.column_stack([grid.repeat(len(values), 0), np.tile(values, len(grid))])
        grid = grid[grid.sum(1) < 1 + step / 2]
    rest = 1 - grid.sum(1)
    if not len(rest) or rest.min() < -1e-9:
        raise InputError(
            f"steps of {step} from {low} to {high} give no grid of {num_objectives} weights that "
            "sum to 1; choose a step that divides 1, such as 0.2 or 0.25"
        )
    return np.column_stack([grid, np.maximum(rest, 0)])


def even_weights(num_objectives: int, at_most: int) -> Weights:
    """The finest grid of no more than `at_most` weights, or else the corners alone."""
    steps = 1
    while grid_size(num_objectives, steps + 1) <= at_most and steps < at_most:
        steps += 1
    return weight_grid(num_objectives, 1 / steps)


def grid_size(num_objectives: int, steps: int) -> int:
    """How many weights a grid from 0 to 1 has."""
    return math.comb(steps + num_objectives - 1, num_objectives - 1)


def unit_length(weights: np.ndarray) -> np.ndarray:
    return weights / np.linalg.norm(weights, axis=-1, keepdims=True)


def unit_sum(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(-1, keepdims=True)
