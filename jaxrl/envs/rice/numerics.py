"""Functions whose gradients stay finite and right where the plain forms give NaN."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike


def power(base: ArrayLike, exponent: ArrayLike) -> Array:
    """`base ** exponent` for a positive base, else 0 with zero slope.

    On a CPU `exp` and `log` vectorise, which makes this several times faster than `pow`.
    """
    positive = jnp.asarray(base) > 0
    return jnp.where(positive, jnp.exp(exponent * jnp.log(jnp.where(positive, base, 1))), 0)


def root(value: Array) -> Array:
    """The square root of a positive value, else 0 with zero slope. An epsilon would shift it."""
    positive = value > 0
    return jnp.where(positive, jnp.sqrt(jnp.where(positive, value, 1)), 0)


def shrinkage(total: Array, cap: ArrayLike) -> Array:
    """The factor, at most 1, that brings `total` down to `cap`."""
    over = (total > cap) & (total > 0)
    return jnp.where(over, cap / jnp.where(over, total, 1), 1)


def isoelastic(log_value: Array, elasticity: Array) -> Array:
    """`(value ** (1 - elasticity) - 1) / (1 - elasticity)`, which is `log(value)` at 1."""
    exponent = (1 - elasticity) * log_value
    small = abs(exponent) < 1e-3
    safe = jnp.where(small, 1, exponent)
    series = 1 + exponent / 2 * (1 + exponent / 3 * (1 + exponent / 4))
    return log_value * jnp.where(small, series, jnp.expm1(safe) / safe)
