"""Selection with no model: tasks aim along the front, and mostly at its holes and ends.

A front is seen as a surface over the plane in which the objectives sum to zero. A point's *place*
is its position in that plane, which is its returns less their mean. Each task gets a target place,
and starts from a member of the population that is near the target and close to the front. Its
weights are the front's normal there, turned toward the target. Noisy returns mislead this far less
than they mislead fitted curves.

Targets are spread evenly over the front, or else *by volume*: in proportion to the hypervolume that
lies between each part of it and the origin, which is what pushing that part outward would add to.

Both ways seldom close a hole where the front curves inward, since the members at its edges lie
behind their neighbours. *Mending* aims at holes alone, and starts from the nearest member that is
not dominated, so that each generation carries an edge further.

The front is then still a staircase, because an update moves a policy's returns largely at random.
*Polishing* starts from the front's own policies on either side of a step, and takes small updates.
"""

import numpy as np

from jaxrl.algorithms.pgmorl.pareto import Points
from jaxrl.core.simplex import Weights, unit_length, unit_sum

# Lengths are shares of the front's width.
_SPACING = 0.04  # between landmarks, which are evenly spread points of the front
_SCATTER = 0.08  # of probes around landmarks; the targets are drawn from among the probes
_EVEN = 0.02  # a probe's chance follows its distance from the front, plus this
_SMOOTHING = 0.15  # the distance over which the front's slope is fitted
# The weights turn by a pull times the distance to the target, up to `_MOST_PULL`.
_PULL, _MENDING_PULL, _MOST_PULL = 6.0, 15.0, 0.45
_POLISHING_PULL = 0.3  # polishing always turns them by this much
_JITTER = 0.06  # the standard deviation of the noise on them
_LEAST_WEIGHT, _TINY = 0.02, 1e-9
_PROBES, _MOST_LANDMARKS, _RAYS = 400, 200, 4000


def aim(
    front: Points,
    members: Points,
    count: int,
    random: np.random.Generator,
    mending: bool = False,
    by_volume: bool = False,
) -> tuple[np.ndarray, Weights]:
    """Rows of `members` and weights, for `count` tasks. Points are measured from the origin."""
    width = _width(front)
    front, members = front / width, members / width
    landmarks = _landmarks(front)
    shares = volume_shares(landmarks, random) if by_volume and not mending else None
    targets = _targets(front, random.choice(landmarks, _PROBES, p=shares), count, random, mending)
    normals = np.array([_normal(landmarks, target) for target in targets])

    offsets = targets[:, None] - _place(members)
    if mending:
        behind = (front - members[:, None]).min(2).max(1)  # what it lacks to be on the front
    else:
        behind = -normals @ members.T / np.linalg.norm(normals, axis=1, keepdims=True)
    chosen = (np.linalg.norm(offsets, axis=2) / 2 + behind).argmin(1)

    pull = (_MENDING_PULL if mending else _PULL) * offsets[np.arange(count), chosen]
    pull /= np.maximum(np.linalg.norm(pull, axis=1, keepdims=True) / _MOST_PULL, 1)
    weights = normals + pull + _place(random.normal(0, _JITTER, pull.shape))
    return chosen, unit_sum(np.maximum(weights, _LEAST_WEIGHT))


def aim_across_steps(
    front: Points, count: int, random: np.random.Generator
) -> tuple[np.ndarray, Weights]:
    """Rows of `front`, which has two or more, and weights that lean toward a neighbour.

    Neighbours in an objective are drawn by their squared distance, which is what sparsity adds up.
    """
    front = front / _width(front)
    squares = np.diff(np.sort(front, 0), axis=0) ** 2
    lower, objective = np.unravel_index(_drawn(squares.ravel(), count, random), squares.shape)
    from_above = random.integers(2, size=count)
    chosen = front.argsort(0)[lower + from_above, objective]
    landmarks = _landmarks(front)
    normals = np.array([_normal(landmarks, place) for place in _place(front[chosen])])
    lean = unit_length(_place(np.eye(front.shape[1])))[objective] * (1 - 2 * from_above[:, None])
    return chosen, unit_sum(np.maximum(normals + _POLISHING_PULL * lean, _LEAST_WEIGHT))


def volume_shares(front: Points, random: np.random.Generator) -> np.ndarray:
    """Each point's share of the hypervolume, from random rays that start at the origin.

    A ray belongs to the point whose box it leaves last, and the volume around it grows as its
    length to the power of the number of objectives (Zhang and Golovin, 2020).
    """
    front = np.maximum(front, _TINY)
    rays = unit_length(abs(random.normal(size=(_RAYS, 1, front.shape[1]))))
    lengths = (front / front.max(0) / rays).min(2)
    return unit_sum(np.bincount(lengths.argmax(1), lengths.max(1) ** front.shape[1], len(front)))


def _width(front: Points) -> float:
    # A front of one point has none, so a fifth of its size stands in.
    return float(max(np.linalg.norm(np.ptp(_place(front), axis=0)), front.max() / 5))


def _place(points: Points) -> Points:
    return points - points.mean(-1, keepdims=True)


def _landmarks(front: Points) -> Points:
    """Evenly spread points of the front, so that a crowd counts for no more than its extent."""
    places, rows = _place(front), [0]
    distances = np.linalg.norm(places - places[0], axis=1)
    while distances.max() > _SPACING and len(rows) < _MOST_LANDMARKS:
        rows.append(int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(places - places[rows[-1]], axis=1))
    return front[rows]


def _targets(
    front: Points, probes: Points, count: int, random: np.random.Generator, mending: bool
) -> Points:
    """Places near the `probes`, and most of them where the front has no point."""
    probes = _place(probes + random.normal(0, _SCATTER, probes.shape))
    probes = probes[probes[:, 0].argsort()]
    places = _place(front)
    outward = probes - places[((places**2).sum(1) - 2 * probes @ places.T).argmin(1)]
    distances = np.linalg.norm(outward, axis=1)
    # A probe is in a hole, and not past an end, if some of the front lies beyond it.
    enclosed = (outward @ places.T).max(1) > (outward * probes).sum(1)
    chances = enclosed * distances**2 if mending and enclosed.any() else _EVEN + distances
    return probes[_drawn(chances, count, random)]


def _drawn(chances: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Indices by stratified sampling, so that the tasks do not crowd into one gap."""
    totals, draws = np.cumsum(chances), (np.arange(count) + random.random(count)) / count
    return np.searchsorted(totals, draws * totals[-1])


def _normal(landmarks: Points, target: np.ndarray) -> np.ndarray:
    """The front's normal near `target`, as weights, from a plane fitted to nearby landmarks."""
    places = _place(landmarks)
    squares = ((places - target) ** 2).sum(1)
    trust = unit_sum(np.exp((squares.min() - squares) / (2 * _SMOOTHING**2)))
    centered = places - trust @ places
    spread = (trust * centered.T) @ centered + (_SPACING / 4) ** 2 * np.eye(len(target))
    slope = np.linalg.solve(spread, (trust * centered.T) @ landmarks.mean(1))
    return unit_sum(np.maximum(1 / len(target) - slope, 0))
