"""Arithmetic for the learners' inner loops."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

_FOLDS = 8
_SERIES_RANGE = 1 / 32  # within this of 0, a short series is as exact as `exp`


def dot(features: Array, vector: Array) -> Array:
    return jnp.matmul(features, vector, precision="highest")


@jax.custom_batching.custom_vmap
def _dot_pair(pair: Array, vector: Array) -> Array:
    if jax.__version_info__ < (0, 12):
        return dot(pair, vector)
    return jax.lax.platform_dependent(pair, vector, cpu=_folded_dots, default=dot)


def _folded_dots(pair: Array, vector: Array) -> Array:
    return jnp.stack([_folded_sum(row * vector) for row in pair])


def _folded_sum(terms: Array) -> Array:
    """JAX 0.12 adds a small product's terms one by one, but whole slices side by side."""
    width = len(terms) // _FOLDS
    slices = [terms[fold * width : (fold + 1) * width] for fold in range(_FOLDS)]
    return functools.reduce(jnp.add, slices).sum() + terms[_FOLDS * width :].sum()


@_dot_pair.def_vmap
def _dot_pairs(_: int, batched: list[bool], pair: Array, vector: Array) -> tuple[Array, bool]:
    each = jax.vmap(dot, [0 if flag else None for flag in reversed(batched)])
    return jnp.stack([each(vector, row) for row in jnp.unstack(pair, axis=-2)], axis=-1), True


@jax.custom_jvp
def dot_pair(pair: Float[Array, "2 features"], vector: Array) -> Float[Array, "2"]:
    """`dot` as products of a matrix and a vector, even under `vmap`: the form that CPUs do best."""
    return _dot_pair(pair, vector)


dot_pair.defjvp(lambda primals, tangents: jax.jvp(dot, primals, tangents))


def total(terms: Array) -> Array:
    """The sum of a vector, as a product with ones, so that it takes the path of `dot_pair`."""
    return dot_pair(jnp.ones((2, len(terms)), terms.dtype), terms)[0]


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

    def exact() -> Array:
        return function(jnp.exp)

    def by_series_if_near() -> Array:
        return jax.lax.cond(jnp.abs(bound) <= _SERIES_RANGE, lambda: function(_exp_series), exact)

    # Elsewhere a branch would cost more than it saves.
    return jax.lax.platform_dependent(cpu=by_series_if_near, default=exact)


def _exp_series(value: Array) -> Array:
    # Within the range, the first term left out is below the dtype's rounding error.
    series = jnp.ones_like(value)
    for power in range(7 if value.dtype == jnp.float64 else 3, 0, -1):
        series = 1 + series * (value * (1 / power))
    return series
