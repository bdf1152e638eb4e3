"""Scaling of inputs, so that step sizes need not know their units."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Float

from jaxrl.algorithms.td.numerics import is_tame
from jaxrl.core.checks import check_count
from jaxrl.core.errors import InputError
from jaxrl.core.moments import pool
from jaxrl.core.pytree import jit

PerInput = Float[Array, " inputs"]
_CLIP = 10.0  # standard deviations
# The constant feature. At 1 it would dominate the sum in Autostep's overshoot guard, and if it were
# as small as the other features, its weight would learn slowly.
_BIAS = 0.3


class Scaler(struct.PyTreeNode):
    """Each input's statistics so far, over its finite values. Make one with `empty` or `fit`.

    Attributes:
        count: The values seen.
        mean: Their mean.
        variance: Their population variance.
        low: The least, which suits `TileCoder.from_ranges`.
        high: The greatest.
    """

    count: PerInput
    mean: PerInput
    variance: PerInput
    low: PerInput
    high: PerInput

    @classmethod
    def empty(cls, num_inputs: int) -> "Scaler":
        check_count("num_inputs", num_inputs)
        return cls(*(jnp.full(num_inputs, fill, float) for fill in (0, 0, 0, jnp.inf, -jnp.inf)))

    @classmethod
    def fit(cls, samples: ArrayLike) -> "Scaler":
        """The statistics of `[samples, inputs]`."""
        samples = jnp.asarray(samples)
        if samples.ndim < 2:
            raise InputError(f"samples must have shape [samples, inputs], not {samples.shape}")
        return cls.empty(samples.shape[-1]).update(samples)

    @jit
    def update(self, inputs: ArrayLike) -> "Scaler":
        """Pool in one vector of inputs, or a batch `[..., inputs]`."""
        rows = self._checked(inputs).reshape(-1, len(self.mean))
        seen = is_tame(rows)
        mean, variance, count = pool(self.mean, self.variance, self.count, rows, seen)
        return Scaler(
            count=count,
            mean=mean,
            variance=variance,
            low=jnp.minimum(self.low, rows.min(0, where=seen, initial=jnp.inf)),
            high=jnp.maximum(self.high, rows.max(0, where=seen, initial=-jnp.inf)),
        )

    @jit
    def standardize(self, inputs: ArrayLike) -> Float[Array, "... inputs"]:
        """Standard deviations from the mean, clipped to ±10.

        An input that has never varied gives 0. A non-finite one gives NaN, for a learner to skip.
        """
        inputs = self._checked(inputs)
        varies = (self.high > self.low) & (self.variance > 0)
        scores = (inputs - self.mean) / jnp.sqrt(jnp.where(varies, self.variance, 1))
        scores = jnp.where(varies, jnp.clip(scores, -_CLIP, _CLIP), 0)
        return jnp.where(is_tame(inputs), scores, jnp.nan)

    @jit
    def features(self, inputs: ArrayLike) -> Float[Array, "... inputs+1"]:
        """`standardize`, shrunk to a mean squared length of 1, and then a constant for the bias."""
        scores = self.standardize(inputs)
        scores /= jnp.sqrt(jnp.maximum((self.high > self.low).sum(dtype=scores.dtype), 1))
        return jnp.concatenate([scores, jnp.full_like(scores[..., :1], _BIAS)], axis=-1)

    def _checked(self, inputs: ArrayLike) -> Array:
        array = jnp.asarray(inputs, self.mean.dtype)
        if array.shape[-1:] != self.mean.shape:
            raise InputError(f"the scaler takes {len(self.mean)} inputs, not shape {array.shape}")
        return array
