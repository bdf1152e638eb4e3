"""The greedy choice among predicted returns, by hypervolume and sparsity, scored in batches.

Points are measured from the origin.
"""

import bisect
import math

import numpy as np

from jaxrl.algorithms.pgmorl.pareto import Points, hypervolume

_CHUNK = 1 << 16  # entries of a points-by-boxes table, so that it stays in the cache


def choose(front: Points, candidates: Points, count: int, sparsity_weight: float) -> list[int]:
    """Up to `count` candidates: each time, the first that best adds to those before."""
    entering = enters(front, candidates)
    gains = np.zeros(len(candidates))
    gains[entering] = hypervolume_gains(front, candidates[entering])
    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        spread = np.full(len(candidates), _gap_sums(front)[-1].sum() / max(len(front) - 1, 1))
        spread[entering] = sparsities_with(front, candidates[entering])
        scores = np.where(entering, gains, 0) - sparsity_weight * spread
        scores[chosen] = -np.inf
        chosen.append(best := int(scores.argmax()))
        if entering[best]:
            # Each other candidate loses the part of its gain that it shares with this one.
            point = candidates[best]
            entering &= enters(point[None], candidates)
            gains[entering] -= hypervolume_gains(front, np.minimum(candidates[entering], point))
            front = joined(front, point)
    return chosen


def enters(front: Points, points: Points) -> np.ndarray:
    """Which `points` are above the origin and not dominated by `front`."""
    # Beyond two objectives, differences of under 1e-5 are taken for ties.
    margin = 0 if front.shape[1] == 2 else 1e-5
    dominated = _covers(front, points - margin) & ~_covers(points + margin, front).T
    return (points >= 0).all(1) & ~dominated.any(0)


def joined(front: Points, point: np.ndarray) -> Points:
    return np.vstack([front[(front > point).any(1)], point])


def hypervolume_gains(front: Points, points: Points) -> np.ndarray:
    """What each of `points` alone would add to the hypervolume of `front`."""
    gains = np.zeros(len(points))
    if front.shape[1] > 3:  # no short list of boxes exists
        origin = np.zeros(front.shape[1])
        for row in np.flatnonzero(~_covers(front, points).any(0)):
            shared = hypervolume(np.minimum(front, points[row]), origin)
            gains[row] = points[row].prod() - shared
        return gains
    if front.shape[1] == 2:
        front, points = (np.column_stack([x, np.ones(len(x))]) for x in (front, points))
    boxes = _undominated_boxes(front)
    boxes = boxes[(boxes[:, 0] < points.max(0, initial=0)).all(1)]
    for some in np.array_split(boxes, 1 + len(boxes) * len(points) // _CHUNK):
        volumes = 1.0
        for values, (low, high) in zip(points.T, some.T[..., None], strict=True):
            volumes = volumes * np.maximum(np.minimum(values, high) - low, 0)
        gains += np.sum(volumes, axis=0)
    return gains


def sparsities_with(front: Points, points: Points) -> np.ndarray:
    """The sparsity of `front` if each of `points` alone joined it, and ousted what it dominates.

    The front's sum of squared gaps is corrected for each point, one objective at a time.
    """
    size, totals = len(front), np.zeros(len(points))
    owner, ousted = np.divmod(np.flatnonzero(_covers(points, front)), max(size, 1))
    for column, new, sums in zip(front.T, points.T, _gap_sums(front).T, strict=True):
        # NaN pads both ends, so that the outermost points have no gap on their outer side.
        values = np.concatenate([[np.nan], np.sort(column), [np.nan]])
        places = np.argsort(np.argsort(column)) + 1
        # Each run of ousted neighbours gives way to one gap, from `below` it to `above` it.
        keys = np.sort(owner * (size + 2) + places[ousted])
        firsts, lasts = (keys[np.diff(keys, **{end: -2}) != 1] for end in ("prepend", "append"))
        owners, below, above = firsts // (size + 2), firsts % (size + 2) - 1, lasts % (size + 2) + 1
        bridged = _squared(values[above] - values[below]) - (sums[above] - sums[below])
        totals += sums[-1] + np.bincount(owners, bridged, len(points))

        # The new point then splits the gap in which it falls.
        upper = np.searchsorted(values[1:-1], new, side="right") + 1
        lower = upper - 1
        adjoining = above == upper[owners]
        lower[owners[adjoining]] = below[adjoining]
        totals += _squared(values[upper] - new) + _squared(new - values[lower])
        totals -= _squared(values[upper] - values[lower])
    others = size - np.bincount(owner, minlength=len(points))
    return np.where(others > 0, totals / np.maximum(others, 1), 0)


def _gap_sums(front: Points) -> np.ndarray:
    """`[points + 2, objectives]`: the squared gaps up to each place in sorted order."""
    gaps = np.zeros((len(front) + 2, front.shape[1]))
    gaps[2:-1] = np.diff(np.sort(front, axis=0), axis=0) ** 2
    return gaps.cumsum(0)


def _squared(gaps: np.ndarray) -> np.ndarray:
    return np.fmax(gaps**2, 0)  # NaN becomes 0


def _covers(upper: Points, lower: Points) -> np.ndarray:
    """`[upper, lower]`: whether the one is at least as good as the other in every objective."""
    covered = np.ones((len(upper), len(lower)), bool)
    for above, below in zip(upper.T.copy(), lower.T.copy(), strict=True):
        covered &= above[:, None] >= below
    return covered


def _undominated_boxes(front: Points) -> np.ndarray:
    """`[boxes, (low, high), 3]` that tile what `front` leaves of the positive octant.

    A sweep down the third axis keeps the strips above a staircase in the other two. Each point
    closes the strips that it reaches into, and opens two.
    """
    edges, floors, tops = [0.0, math.inf], [0.0], [math.inf]
    boxes = []
    for x, y, z in front[np.lexsort((front[:, 0], -front[:, 2]))].tolist():
        first = stop = bisect.bisect_left(edges, x)
        while first > 0 and floors[first - 1] < y:
            first -= 1
            right = min(edges[first + 1], x)
            boxes.append((edges[first], floors[first], z, right, math.inf, tops[first]))
        if first < stop:
            edges[first + 1 : stop] = [x]
            floors[first : stop - 1], tops[first : stop - 1] = [y], [z]
    strips = zip(edges, edges[1:], floors, tops, strict=False)
    boxes += [(left, floor, 0, right, math.inf, top) for left, right, floor, top in strips]
    return np.array(boxes).reshape(-1, 2, 3)
