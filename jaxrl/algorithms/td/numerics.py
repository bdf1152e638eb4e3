"""Arithmetic for the learners' inner loops."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

_SERIES_RANGE = 1 / 32
_ROWS = 8


def dot(features: Array, vector: Array) -> Array:
    return jnp.matmul(features, vector, precision="highest")


def total(terms: Array) -> Array:
    """The sum of a vector. On a CPU, XLA vectorises a matrix product but not a long sum."""
    if len(terms) < _ROWS**2:
        return terms.sum()
    rows = jnp.pad(terms, (0, -len(terms) % _ROWS)).reshape(_ROWS, -1)
    return dot(rows, jnp.ones_like(rows[0])).sum()


def larger(a: Array, b: ArrayLike) -> Array:
    """`maximum` without its care for NaN, which takes a CPU more instructions."""
    return jnp.where(a > b, a, b)


def is_tame(value: Array) -> Array:
    """Whether `value` is finite, and so far from overflow that products of it are finite too."""
    return jnp.abs(value) < float(jnp.finfo(value.dtype).max) ** 0.4


def with_exp(function: Callable[[Callable[[Array], Array]], Array], bound: ArrayLike) -> Array:
    """`function(exp)`, for a function whose arguments to `exp` lie within `bound` of 0.

    On a CPU `exp` is half the cost of a step, and near 0 a few terms of its series are as exact.
    """
    if jax.default_backend() != "cpu":  # where a branch would cost more than it saves
        return function(jnp.exp)
    return jax.lax.cond(
        jnp.abs(bound) <= _SERIES_RANGE, lambda: function(_exp_series), lambda: function(jnp.exp)
    )


def _exp_series(value: Array) -> Array:
    # Within the range, the first term left out is below the dtype's rounding error.
    series = jnp.ones_like(value)
    for power in range(7 if value.dtype == jnp.float64 else 3, 0, -1):
        series = 1 + series * (value * (1 / power))
    return series
