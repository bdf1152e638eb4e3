"""Which policies of a front can be blended: its families, and the neighbours within each."""

import itertools

import jax
import numpy as np
import scipy  # whose parts load on first use, and so do not delay a command
from jaxtyping import Float, Int

from jaxrl.algorithms.pgmorl.pareto import Points
from jaxrl.algorithms.policy import Policy

# The cosine between the weights of unrelated networks is about 0, and between close kin about 1.
_LEAST_COSINE = 0.5


def find_families(policies: Policy) -> Int[np.ndarray, " policies"]:
    """A family for each policy. Number 0 is the largest.

    Two policies are of one family if a chain of policies with like weights joins them. Networks
    that began apart order their units differently, so their mean would act like neither.
    """
    leaves = [np.asarray(leaf, float) for leaf in jax.tree.leaves(policies.params)]
    if len(leaves[0]) == 1:
        return np.zeros(1, int)
    matrices = [leaf for leaf in leaves if leaf.ndim > 2] or leaves
    distances = np.mean([1 - _cosines(leaf.reshape(len(leaf), -1)) for leaf in matrices], 0)
    hierarchy = scipy.cluster.hierarchy
    tree = hierarchy.linkage(distances[np.triu_indices(len(distances), 1)].clip(0), "single")
    labels = hierarchy.fcluster(tree, 1 - _LEAST_COSINE, "distance") - 1
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def neighbours(returns: Points, families: np.ndarray) -> Int[np.ndarray, "pairs 2"]:
    """The rows that lie next to each other within a family, for returns in like units."""
    # No point of a front hides another when it is seen along (1, 1, ...), so project along that.
    across = np.linalg.svd(np.ones((1, returns.shape[1])))[2][1:]
    pairs = set()
    for family in np.unique(families):
        rows = np.flatnonzero(families == family)
        for cell in _cells(returns[rows] @ across.T):
            pairs |= set(itertools.combinations(np.sort(rows[cell]), 2))
    return np.array(sorted(pairs), int).reshape(-1, 2)


def _cells(places: Float[np.ndarray, "points dimensions"]) -> np.ndarray:
    """Segments, triangles or their like that tile the space between the points."""
    count, dimensions = places.shape
    if dimensions == 1:
        order = np.argsort(places[:, 0])
        return np.column_stack([order[:-1], order[1:]])
    if count <= dimensions + 1:
        return np.arange(count)[None]
    # The option QJ copes with points that lie in one plane.
    return scipy.spatial.Delaunay(places, qhull_options="QJ").simplices


def _cosines(rows: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    unit = np.hstack([rows, lengths == 0]) / np.where(lengths > 0, lengths, 1)
    return unit @ unit.T
