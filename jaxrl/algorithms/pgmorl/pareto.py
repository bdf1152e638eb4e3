"""Pareto fronts and their quality. Everything is maximised, in float64 on the host."""

import moocore
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxrl.core.errors import InputError
from jaxrl.core.simplex import even_weights

Points = Float[np.ndarray, "points objectives"]


def pareto_front(points: ArrayLike) -> Points:
    """The distinct rows of `[points, objectives]` that none dominates, in lexicographic order.

    Rows with NaN or infinity are left out, here and in every measure.

    Examples:
        >>> from jaxrl.algorithms import pgmorl
        >>> pgmorl.pareto_front([[1, 3], [1, 1], [2, 2]]).tolist()
        [[1.0, 3.0], [2.0, 2.0]]
    """
    rows = as_points(points)
    return rows[front_indices(rows)]


def hypervolume(points: ArrayLike, reference: ArrayLike) -> float:
    """The exact volume that `[points, objectives]` dominate above `reference`, `[objectives]`.

    Examples:
        >>> from jaxrl.algorithms import pgmorl
        >>> pgmorl.hypervolume([[1, 3], [2, 2]], reference=[0, 0])
        5.0
    """
    origin = np.asarray(reference, float)
    if origin.ndim != 1 or not np.isfinite(origin).all():
        raise InputError(f"reference must be one finite number per objective, not {origin}")
    rows = as_points(points, len(origin))
    rows = rows[((rows > origin) & np.isfinite(rows)).all(1)]
    return float(moocore.hypervolume(rows, ref=origin, maximise=True)) if len(rows) else 0.0


def sparsity(points: ArrayLike) -> float:
    """The mean squared gap between neighbours on the front, summed over the objectives.

    Lower is denser. It is 0 for a front of fewer than two points.

    Examples:
        >>> from jaxrl.algorithms import pgmorl
        >>> pgmorl.sparsity([[1, 3], [2, 2]])
        2.0
    """
    front = pareto_front(points)
    return float((np.diff(np.sort(front, axis=0), axis=0) ** 2).sum() / max(len(front) - 1, 1))


def expected_utility(points: ArrayLike, weights: ArrayLike | None = None) -> float:
    """The best weighted return among `points`, averaged over `weights`, `[count, objectives]`.

    By default the weights are an even grid of up to 1,000 that sum to 1.
    """
    front = _some_front(points)
    size = front.shape[1]
    grid = even_weights(size, 1000) if weights is None else as_points(weights, size)
    return float((grid @ front.T).max(1).mean())


def igd(points: ArrayLike, true_front: ArrayLike) -> float:
    """Inverted generational distance: the mean distance from `true_front` to that of `points`."""
    front = _some_front(points)
    return float(moocore.igd(front, ref=_some_front(as_points(true_front, front.shape[1]))))


def front_indices(points: Points) -> np.ndarray:
    """The rows that make up `pareto_front`, in its order. Of equal rows, the first counts."""
    finite = np.flatnonzero(np.isfinite(points).all(1))
    if not len(finite):
        return finite
    distinct = finite[np.unique(points[finite], axis=0, return_index=True)[1]]
    return distinct[moocore.is_nondominated(points[distinct], maximise=True)]


def least_crowded(front: Points, count: int) -> np.ndarray:
    """The indices of `count` well-spread points, dropping the most crowded one at a time."""
    kept = np.ones(len(front), bool)
    if len(front) > count:
        scaled = front / np.maximum(np.ptp(front, axis=0), np.finfo(float).tiny)
        orders = np.argsort(front.T, kind="stable")
        for _ in range(len(front) - count):
            room = np.where(kept, 0, np.nan)
            for values, order in zip(scaled.T, orders, strict=True):
                order = order[kept[order]]
                room[order[1:-1]] += values[order[2:]] - values[order[:-2]]
                room[order[[0, -1]]] = np.finfo(np.float32).max
            kept[np.nanargmin(room)] = False
    return np.flatnonzero(kept)


def ranges(points: Points) -> np.ndarray:
    """Each objective's range, or 1 where it has none, to divide by."""
    span = np.ptp(points, axis=0)
    return np.where(span > 0, span, 1)


def as_points(points: ArrayLike, num_objectives: int | None = None) -> Points:
    rows = np.asarray(points, float)
    if rows.shape == (0,):
        return rows.reshape(0, num_objectives or 0)
    if rows.ndim != 2 or rows.shape[1] != (num_objectives or rows.shape[1]):
        width = num_objectives or "objectives"
        raise InputError(f"expected an array of shape [points, {width}], not {list(rows.shape)}")
    return rows


def _some_front(points: ArrayLike) -> Points:
    front = pareto_front(points)
    if not len(front):
        raise InputError("this measure needs at least one finite point")
    return front
