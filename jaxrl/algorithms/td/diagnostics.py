"""Signs that adaptive step sizes have collapsed or frozen."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Float, Int


class Diagnosis(struct.PyTreeNode):
    """The step sizes of the features in use, which are those whose weights have moved.

    With no feature in use, the shares are 0 and the step sizes NaN.

    Attributes:
        num_used: The features in use.
        collapsed: The share whose step size is so far below `init_alpha` that they hardly learn.
        frozen: The share whose step size has not moved, so that it is not being tuned.
        min_alpha: The smallest step size.
        median_alpha: The median.
        max_alpha: The largest.
    """

    num_used: Int[Array, "..."]
    collapsed: Float[Array, "..."]
    frozen: Float[Array, "..."]
    min_alpha: Float[Array, "..."]
    median_alpha: Float[Array, "..."]
    max_alpha: Float[Array, "..."]

    @classmethod
    def of(
        cls, alpha: Array, earlier: ArrayLike, used: Array, least: ArrayLike, tolerance: ArrayLike
    ) -> "Diagnosis":
        """Over the last axis: `alpha` has collapsed below `least`, and frozen near `earlier`."""
        num_used = used.sum(-1)

        def share(flags: Array) -> Array:
            return (flags & used).sum(-1) / jnp.maximum(num_used, 1)

        levels = jnp.array([0, 0.5, 1])
        low, median, high = jnp.nanquantile(jnp.where(used, alpha, jnp.nan), levels, axis=-1)
        frozen = jnp.abs(alpha - earlier) <= tolerance * alpha
        return cls(num_used, share(alpha < least), share(frozen), low, median, high)
