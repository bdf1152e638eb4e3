"""Two ways to steer how XLA joins operations into loops. Neither changes what is computed."""

import functools
import operator
from typing import Any

import jax
import jax.extend.core
import jax.numpy as jnp
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array

from jaxrl.core.pytree import Tree

MOST_UNROLLED = 32  # terms of a sum that are worth writing out


def fence(tree: Tree) -> Tree:
    """The same numbers, worked out once. XLA would otherwise repeat the work for each reader."""
    return jax.tree.map(lambda x: _fence.bind(x) if isinstance(x, jax.Array) else x, tree)


@jax.custom_jvp
def sum_rows(matrix: Array) -> Array:
    """`matrix.sum(0)`. A short sum is written out, so that it joins the loop that reads it."""
    return matrix.sum(0) if len(matrix) > MOST_UNROLLED else functools.reduce(operator.add, matrix)


@sum_rows.defjvp
def _sum_rows_jvp(values: Any, tangents: Any) -> tuple[Array, Array]:
    return values[0].sum(0), tangents[0].sum(0)  # the long form would be slow to differentiate


def _unfusable(array: Array) -> Array:
    if jax.__version_info__ >= (0, 12):
        return jax.lax.optimization_barrier(array)
    # Earlier versions drop the barrier before they fuse, but they never duplicate a division. So
    # divide by a 1 that the barrier hides from XLA. LLVM later sees it, and removes the division.
    array, ones = jax.lax.optimization_barrier((array, jnp.ones_like(array)))
    return array / ones


# As a primitive, the fence stays whole under `vmap`, and stands in the backward pass as well.
_fence = jax.extend.core.Primitive("jaxrl_fence")
_fence.def_impl(lambda array: array)
_fence.def_abstract_eval(lambda array: array)
ad.deflinear2(_fence, lambda cotangent, _: [_fence.bind(cotangent)])
batching.defvectorized(_fence)
mlir.register_lowering(_fence, mlir.lower_fun(_unfusable, multiple_results=False))
