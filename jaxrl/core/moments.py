"""Running means and variances, for normalising observations and returns."""

from typing import Self

import jax.numpy as jnp
from jaxtyping import Array, Bool

from jaxrl.core.pytree import Polymorphic, pad_rank

CLIP = 10.0  # normalised values stay within this many standard deviations


def pool(
    mean: Array, variance: Array, count: Array, rows: Array, live: Bool[Array, "..."]
) -> tuple[Array, Array, Array]:
    """A mean, population variance and count, joined by `rows` where `live` (Chan et al., 1979).

    `rows` is `[*batch, *mean.shape]`, and `live` has as many axes. `count` is one number, if `live`
    is the same all over a row, or else one for each entry.
    """
    batch = tuple(range(rows.ndim - mean.ndim))
    counted = jnp.broadcast_to(live, rows.shape[: len(batch)] + live.shape[len(batch) :])
    size = counted.sum(batch).reshape(jnp.shape(count))
    rows_mean = jnp.where(live, rows, 0).sum(batch) / jnp.maximum(size, 1)
    rows_variance = jnp.where(live, (rows - rows_mean) ** 2, 0).sum(batch) / jnp.maximum(size, 1)
    # As shares of the total, the update stays sound when a float32 count can grow no further.
    total, shift = count + size, rows_mean - mean
    old, new = (part / jnp.where(total > 0, total, 1) for part in (count, size))
    pooled = variance + new * (rows_variance - variance + old * shift**2)
    return mean + new * shift, jnp.maximum(pooled, 0), total


class Moments(Polymorphic):
    """The mean and population variance of all rows so far, as the published learners keep them.

    They start from a faint prior of unit variance, so they suit values of order 1.
    """

    mean: Array
    variance: Array
    count: Array

    @classmethod
    def start(cls, shape: tuple[int, ...]) -> Self:
        return cls(jnp.zeros(shape), jnp.ones(shape), jnp.full((), 1e-4, float))

    @property
    def std(self) -> Array:
        return jnp.sqrt(self.variance + 1e-8)

    def absorb(self, rows: Array, live: Bool[Array, "..."]) -> Self:
        """Pool in `rows`, `[*batch, *shape]`, where `live`, which covers leading batch axes."""
        return type(self)(*pool(self.mean, self.variance, self.count, rows, pad_rank(live, rows)))

    def standardize(self, values: Array) -> Array:
        return jnp.clip((values - self.mean) / self.std, -CLIP, CLIP)

    def rescale(self, values: Array) -> Array:
        """Like `standardize`, without removing the mean."""
        return jnp.clip(values / self.std, -CLIP, CLIP)


class UnitFreeMoments(Moments):
    """Moments with no prior and no floor, so that scores do not depend on the rows' units.

    An entry that has never varied scores 0.
    """

    @classmethod
    def start(cls, shape: tuple[int, ...]) -> Self:
        return cls(jnp.zeros(shape), jnp.zeros(shape), jnp.zeros(()))

    @property
    def std(self) -> Array:
        return jnp.sqrt(self.variance)

    def absorb(self, rows: Array, live: Bool[Array, "..."]) -> Self:
        # Subtract one of the values first, so that a constant gets a variance of exactly 0.
        origin = jnp.where(self.count > 0, self.mean, rows[(0,) * (rows.ndim - self.mean.ndim)])
        shift, variance, count = pool(
            jnp.zeros_like(origin), self.variance, self.count, rows - origin, pad_rank(live, rows)
        )
        return type(self)(origin + shift, variance, count)

    def standardize(self, values: Array) -> Array:
        return jnp.clip((values - self.mean) * reciprocal(self.std), -CLIP, CLIP)


def reciprocal(scale: Array) -> Array:
    """`1 / scale`, or 0 where `scale` is 0."""
    return jnp.where(scale == 0, 0, 1 / jnp.where(scale == 0, 1, scale))
