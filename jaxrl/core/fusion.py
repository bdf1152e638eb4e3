"""Ways to steer how XLA joins operations into loops. None changes what is computed."""

import contextlib
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.extend.core
import jax.numpy as jnp
from jax.experimental.xla_metadata import set_xla_metadata
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array

from jaxrl.core.pytree import Tree

MOST_UNROLLED = 32  # terms of a sum that are worth writing out
_LONG_ROW = 64  # numbers, of which only a small share is left over by the vector units
_FEWEST_JOINED = 256  # numbers that repay a loop of their own
_BALLAST = 96  # turns times links of ballast, which put a loop over LLVM's limit for unrolling
_NO_HOISTING = "_xla_disable_loop_instr_hoisting"


def fence(tree: Tree) -> Tree:
    """The same numbers, worked out once. XLA would otherwise repeat the work for each reader."""
    return jax.tree.map(lambda x: _fence.bind(x) if isinstance(x, jax.Array) else x, tree)


def vectorised_fences(width: int) -> contextlib.AbstractContextManager[Any]:
    """For CPU code whose arrays end in an axis of `width`: its fences use the vector units.

    LLVM unrolls a short, light loop before it would vectorise it, and then works out each number
    singly. So fences that are traced in here get ballast, which XLA is told to leave in its loop.
    """
    short = 1 < width < _LONG_ROW
    return set_xla_metadata(**{_NO_HOISTING: "true"}) if short else contextlib.nullcontext()


@jax.custom_jvp
def sum_rows(matrix: Array) -> Array:
    """`matrix.sum(0)`. A short sum is written out, so that it joins the loop that reads it."""
    return matrix.sum(0) if len(matrix) > MOST_UNROLLED else functools.reduce(operator.add, matrix)


@sum_rows.defjvp
def _sum_rows_jvp(values: Any, tangents: Any) -> tuple[Array, Array]:
    return values[0].sum(0), tangents[0].sum(0)  # the long form would be slow to differentiate


def apart(function: Callable[..., Array], *arrays: Array) -> Array:
    """`function(*arrays)`, in loops that nothing before or after it may join or reshape."""
    return set_xla_metadata(jax.jit(lambda *given: function(*given))(*arrays), inlineable="false")


def in_one_loop(function: Callable[..., Array]) -> Callable[..., Array]:
    """A costly elementwise `function`, run on a CPU as one loop over a whole batch.

    XLA loops over each row by itself, and works out singly what does not fill a vector: 4 numbers
    of a row of 20, which take longer than the other 16. The arguments must have one shape.
    """

    @jax.custom_jvp
    def joined(*arrays: Array) -> Array:
        return _joined.bind(*arrays, function=function)

    joined.defjvp(functools.partial(jax.jvp, function))
    return joined


def batch_first(arrays: Sequence[Array], axes: Sequence[int | None]) -> list[Array]:
    """The arguments of a rule for `vmap`, each with the batch as its first axis."""
    size = next(x.shape[axis] for x, axis in zip(arrays, axes, strict=True) if axis is not None)
    return [
        jnp.broadcast_to(x, (size, *x.shape)) if axis is None else jnp.moveaxis(x, axis, 0)
        for x, axis in zip(arrays, axes, strict=True)
    ]


def _row_by_row(*arrays: Array, function: Callable[..., Array]) -> Array:
    return function(*arrays)


def _rows_joined(*arrays: Array, function: Callable[..., Array]) -> Array:
    shape = arrays[0].shape
    if arrays[0].size < _FEWEST_JOINED or shape[-1] >= _LONG_ROW:
        return function(*arrays)
    return apart(function, *(array.ravel() for array in arrays)).reshape(shape)


def _batch_joined(arrays: Any, axes: Any, function: Callable[..., Array]) -> tuple[Array, int]:
    return _joined.bind(*batch_first(arrays, axes), function=function), 0


def _with_ballast(array: Array) -> Array:
    """Times ones that look costly. LLVM folds them away, but only after it has vectorised."""
    if array.ndim == 0 or (width := array.shape[-1]) < 2:
        return array
    place = jax.lax.broadcasted_iota("int32", array.shape, array.ndim - 1).astype(array.dtype)
    for _ in range(_BALLAST // width):
        place = abs(place - 1)
    return array * jnp.where(place > width, place, 1)


def _lower_fence(context: mlir.LoweringRuleContext, array: Any) -> Any:
    marks = getattr(context.jaxpr_eqn_ctx, "xla_metadata", None) or {}
    weigh = _with_ballast if _NO_HOISTING in marks else lambda x: x
    return mlir.lower_fun(lambda x: _unfusable(weigh(x)), multiple_results=False)(context, array)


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
mlir.register_lowering(_fence, _lower_fence)

# As a primitive, it learns the size of the batch, and the platform, when the program is compiled.
_joined = jax.extend.core.Primitive("jaxrl_in_one_loop")
_joined.def_impl(_row_by_row)
_joined.def_abstract_eval(lambda *arrays, function: arrays[0])
batching.primitive_batchers[_joined] = _batch_joined
mlir.register_lowering(_joined, mlir.lower_fun(_row_by_row, multiple_results=False))
mlir.register_lowering(_joined, mlir.lower_fun(_rows_joined, multiple_results=False), "cpu")
