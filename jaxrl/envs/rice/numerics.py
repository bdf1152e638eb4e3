"""Functions whose gradients stay finite and right where the plain forms give NaN.

They end in a division, root or exponential, not a `where`. XLA stores such a result once, but
would copy a `where` into every consumer, whose loop then fails to vectorise on a CPU.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from jaxrl.core.fusion import in_one_loop

exp, expm1, log, log1p = map(in_one_loop, (jnp.exp, jnp.expm1, jnp.log, jnp.log1p))


def power(base: ArrayLike, exponent: ArrayLike) -> Array:
    """`base ** exponent` for a positive base, else 0 with zero slope. NaN stays NaN.

    On a CPU `exp` and `log` vectorise, which makes this several times faster than `pow`.
    """
    positive = ~(jnp.asarray(base) <= 0)
    log_base = log(jnp.where(positive, base, 1.0))
    return exp(exponent * log_base + jnp.where(positive, 0, -jnp.inf))


@functools.partial(jax.custom_jvp, nondiff_argnums=(1, 2))
def clip(value: Array, low: float, high: float) -> Array:
    """`jnp.clip` with the full slope on the bounds, where that one gives half."""
    return jnp.clip(value, low, high)


@clip.defjvp
def _clip_jvp(low: float, high: float, values: Any, tangents: Any) -> tuple[Array, Array]:
    clipped = clip(values[0], low, high)
    return clipped, jnp.where(clipped == values[0], tangents[0], 0)


@jax.custom_jvp
def root(value: Array) -> Array:
    """The square root of a positive value, else 0 with zero slope. An epsilon would shift it."""
    return jnp.sqrt(jnp.where(value <= 0, 0, value))


@root.defjvp
def _root_jvp(values: Any, tangents: Any) -> tuple[Array, Array]:
    result = root(values[0])
    return result, tangents[0] / jnp.where(result > 0, 2 * result, jnp.inf)


def shrinkage(total: Array, cap: Array) -> Array:
    """The factor, at most 1, that brings `total` down to `cap`."""
    larger = jnp.where(total > cap, total, cap)
    return cap / jnp.where(larger > 0, larger, 1)


def isoelastic(log_value: Array, elasticity: Array) -> Array:
    """`(value ** (1 - elasticity) - 1) / (1 - elasticity)`, which is `log(value)` at 1."""
    exponent = (1 - elasticity) * log_value
    small = abs(exponent) < 1e-3
    safe = jnp.where(small, 1, exponent)
    series = 1 + exponent / 2 * (1 + exponent / 3 * (1 + exponent / 4))
    return log_value * jnp.where(small, series, expm1(safe) / safe)
