"""Performance buffers: the population keeps the furthest few policies in each direction."""

import numpy as np

from jaxrl.algorithms.pgmorl.pareto import Points
from jaxrl.core.simplex import even_weights, unit_length, weight_grid


def buffer_of(offsets: Points, resolution: int | None) -> np.ndarray:
    """The buffer for each return above the origin.

    Two objectives have `resolution` equal sectors, counted from the second axis. More have the
    directions of a weight grid with `resolution` values per axis. None is 100 sectors, or the
    finest grid of up to 210 directions.
    """
    size = offsets.shape[1]
    if size == 2:
        angle = np.arccos(np.minimum(unit_length(offsets)[:, 1], 1))
        sectors = resolution or 100
        return np.minimum(angle // (np.pi / 2 / sectors), sectors - 1).astype(int)
    grid = weight_grid(size, 1 / (resolution - 1)) if resolution else even_weights(size, 210)
    return (offsets @ unit_length(grid).T).argmax(1)


def survivors(offsets: Points, resolution: int | None, buffer_size: int) -> np.ndarray:
    """The rows to keep: buffer by buffer, the furthest first, and the earlier one on a tie."""
    above = np.flatnonzero((offsets >= 1e-7).all(1))
    buffers = buffer_of(offsets[above], resolution)
    order = np.lexsort((-np.linalg.norm(offsets[above], axis=1), buffers))
    rank = np.arange(len(order)) - np.searchsorted(buffers[order], buffers[order])
    return above[order[rank < buffer_size]]
