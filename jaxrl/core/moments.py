"""Running means and variances, for normalising observations and returns."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool

from jaxrl.core.pytree import pad_rank

CLIP = 10.0  # normalised values stay within this many standard deviations


class Moments(struct.PyTreeNode):
    """The mean and population variance of all rows so far."""

    mean: Array
    variance: Array
    count: Array

    @classmethod
    def start(cls, shape: tuple[int, ...]) -> "Moments":
        return cls(jnp.zeros(shape), jnp.ones(shape), jnp.full((), 1e-4, float))

    @property
    def std(self) -> Array:
        return jnp.sqrt(self.variance + 1e-8)

    def absorb(self, rows: Array, live: Bool[Array, "..."]) -> "Moments":
        """Pool in `rows`, `[*batch, *shape]`, where `live`, which covers leading batch axes."""
        batch = tuple(range(rows.ndim - self.mean.ndim))
        live = pad_rank(live, rows)
        size = jnp.broadcast_to(live, rows.shape[: len(batch)] + (1,) * self.mean.ndim).sum()
        mean = jnp.where(live, rows, 0).sum(batch) / jnp.maximum(size, 1)
        variance = jnp.where(live, (rows - mean) ** 2, 0).sum(batch) / jnp.maximum(size, 1)
        # As shares of the total, the update stays sound when a float32 count can grow no further.
        count, shift = self.count + size, mean - self.mean
        old, new = self.count / count, size / count
        pooled = self.variance + new * (variance - self.variance + old * shift**2)
        return Moments(self.mean + new * shift, jnp.maximum(pooled, 0), count)

    def standardize(self, values: Array) -> Array:
        return jnp.clip((values - self.mean) / self.std, -CLIP, CLIP)

    def rescale(self, values: Array) -> Array:
        """Like `standardize`, without removing the mean."""
        return jnp.clip(values / self.std, -CLIP, CLIP)
