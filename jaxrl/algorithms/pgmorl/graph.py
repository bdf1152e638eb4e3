"""The optimisation graph: which policy was trained from which, by what weights, to what end."""

import numpy as np
from flax import struct
from jaxtyping import Float, Int


class Graph(struct.PyTreeNode):
    """A forest of policies, in the order in which they were made.

    Attributes:
        weights: Those that trained the node, at unit length. A root has its warm-up weights.
        returns: As evaluated. NaN for a policy that diverged.
        parent: -1 for a root.
        predicted: The returns that selection expected, or NaN if it made no prediction.
    """

    weights: Float[np.ndarray, "nodes objectives"]
    returns: Float[np.ndarray, "nodes objectives"]
    parent: Int[np.ndarray, " nodes"]
    predicted: Float[np.ndarray, "nodes objectives"]

    def __len__(self) -> int:
        return len(self.parent)

    def edges(self) -> np.ndarray:
        """The nodes that have a parent, where both have finite returns."""
        finite = np.isfinite(self.returns).all(1)
        return np.flatnonzero((self.parent >= 0) & finite & finite[self.parent])

    def has_tried(self, nodes: np.ndarray, weights: np.ndarray, order: int) -> np.ndarray:
        """Whether a child of each of `nodes` was trained by its row of `weights`.

        The weights have a norm of 1, of the given `order`.
        """
        rows, children = np.nonzero(nodes[:, None] == self.parent)
        tried = self.weights[children]
        tried = tried / np.linalg.norm(tried, order, axis=1, keepdims=True)
        same = np.linalg.norm(tried - weights[rows], axis=1) < 1e-3
        return np.isin(np.arange(len(nodes)), rows[same])
