"""Matrix products with factors in bfloat16 and sums in float32, for the gradients too.

Recent CPUs take these five times as fast as float32. XLA goes back to float32 if a factor is
transposed first, so the products name their axes instead.
"""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def product(left: Array, right: Array, transposed: bool = False) -> Array:
    """`left @ right` or, if `transposed`, `left @ right.T`."""
    return _contract(left, right, 1, transposed)


def _contract(left: Array, right: Array, left_axis: int, right_axis: int) -> Array:
    left, right = (jnp.asarray(factor).astype(jnp.bfloat16) for factor in (left, right))
    axes = ((left_axis,), (int(right_axis),)), ((), ())
    return jax.lax.dot_general(left, right, axes, preferred_element_type=jnp.float32).astype(float)


def _forward(left: Array, right: Array, transposed: bool) -> tuple[Array, tuple[Array, Array]]:
    return _contract(left, right, 1, transposed), (left, right)


def _gradients(transposed: bool, factors: tuple[Array, Array], grad: Array) -> tuple[Array, Array]:
    left, right = factors
    for_right = _contract(grad, left, 0, 0) if transposed else _contract(left, grad, 0, 0)
    return _contract(grad, right, 1, not transposed), for_right


product.defvjp(_forward, _gradients)
