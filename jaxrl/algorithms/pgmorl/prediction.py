"""The prediction model: how a generation under given weights would change a policy's returns."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxrl.algorithms.pgmorl.curve_fit import Samples, curve, fit_curves
from jaxrl.algorithms.pgmorl.graph import Graph
from jaxrl.core.simplex import unit_sum

_FIRST_RADIUS = 0.1  # of a neighbourhood, relative to the returns above the origin
_WIDTH = 0.3  # of the Gaussian that weighs the samples, relative to the radius
_DISTINCT_WEIGHTS = 4  # as many as a curve has parameters


class Model(NamedTuple):
    """For each member and objective, a curve from that objective's weight to its change.

    `radius` and `num_samples` describe the neighbourhood from which the member's samples came.
    """

    curves: Float[np.ndarray, "members objectives 4"]
    cost: Float[np.ndarray, "members objectives"]
    radius: Float[np.ndarray, " members"]
    num_samples: np.ndarray

    def change(self, members: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The predicted change `[count, objectives]` for weights that sum to 1."""
        return curve(np.moveaxis(self.curves[members], -1, 0), weights)


def fit_model(
    graph: Graph, nodes: np.ndarray, origin: np.ndarray, max_change: float, outlier_scale: float
) -> Model:
    """Fit all curves for `nodes`, which lie above `origin`. With no sample, a curve is zero."""
    edges, size = graph.edges(), len(origin)
    starts = graph.returns[graph.parent[edges]]
    weights, changes = unit_sum(graph.weights[edges]), graph.returns[edges] - starts
    here = graph.returns[nodes, None]
    relative = abs(starts - here) / abs(here - origin)
    reach = relative.max(2)
    radius = _radii(reach, weights)
    members, samples = np.nonzero(reach < radius[:, None])
    counts = np.bincount(members, minlength=len(nodes))
    distance = np.linalg.norm(relative[members, samples], axis=1) / (_WIDTH * radius[members])

    curves, cost = np.zeros((size, len(nodes), 4)), np.zeros((size, len(nodes)))
    if (found := counts > 0).any():
        data = Samples(
            x=weights[samples].T.ravel(),
            y=changes[samples].T.ravel(),
            trust=np.tile(np.exp(-(distance**2) / 2), size),
            counts=np.tile(counts[found], size),
        )
        parameters, costs = fit_curves(data, max_change, outlier_scale)
        curves[:, found], cost[:, found] = (
            parameters.T.reshape(size, -1, 4),
            costs.reshape(size, -1),
        )
    return Model(curves.swapaxes(0, 1), cost.T, radius, counts)


def _radii(reach: Float[np.ndarray, "members edges"], weights: np.ndarray) -> np.ndarray:
    """The first radius, doubling, that takes in enough distinct weights or else every edge."""
    kinds = np.unique(weights.round(5), axis=0, return_inverse=True)[1].ravel()
    if len(set(kinds)) < _DISTINCT_WEIGHTS:
        needed = reach.max(1, initial=0)
    else:
        order = np.argsort(kinds)
        firsts = np.unique(kinds[order], return_index=True)[1]
        nearest = np.minimum.reduceat(reach[:, order], firsts, axis=1)
        needed = np.sort(nearest, axis=1)[:, _DISTINCT_WEIGHTS - 1]
    # Beyond two objectives the radius stops at 1.6, even if it then takes in too few.
    radii = _FIRST_RADIUS * 2.0 ** np.arange(64 if weights.shape[1] == 2 else 5)
    return radii[np.searchsorted(radii[:-1], needed, side="right")]
