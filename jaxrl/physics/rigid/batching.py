"""A function of lanes, called like one of a single instance.

`vmap` would put its axis first, where it is of no use to the CPU's vector units. So the function
becomes a primitive, whose rule for `vmap` only collects the axes. They are merged and moved last
when the program is compiled, which is also when the platform is known.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Hashable
from typing import Any

import jax
import jax.extend.core
import jax.numpy as jnp
from jax.interpreters import batching, mlir
from jaxtyping import Array

from jaxrl.core.fusion import batch_first
from jaxrl.core.pytree import Tree
from jaxrl.physics.rigid import kernel

TILE = 64  # lanes at a time on a CPU, so that the arrays stay in its cache
_VECTOR = 8


@dataclasses.dataclass(frozen=True)
class _Call:
    function: Callable[..., Any]
    static: Hashable
    structure: Any
    carried: int

    def on_lanes(self, form: str, *leaves: Array) -> list[Array]:
        arguments = jax.tree.unflatten(self.structure, leaves)
        return jax.tree.leaves(self.function(self.static, form, *arguments))


def call(function: Callable[..., Tree], static: Hashable, state: Tree, *others: Any) -> Tree:
    """`function(static, form, state, *others)`, which returns a new `state`, for one instance.

    The function sees an axis of lanes at the end of every leaf. `form` is "packed" on a CPU,
    "whole" on other platforms, and "differentiable" for a gradient.
    """
    leaves, structure = jax.tree.flatten((state, *others))
    plan = _Call(function, static, structure, len(jax.tree.leaves(state)))
    return jax.tree.unflatten(jax.tree.structure(state), _instance(plan, *leaves))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _instance(plan: _Call, *leaves: Array) -> list[Array]:
    return _lanes.bind(*leaves, plan=plan, rank=0)


@_instance.defjvp
def _with_tangents(plan: _Call, primals: Any, tangents: Any) -> tuple[Any, Any]:
    def one_lane(*leaves: Array) -> list[Array]:
        results = plan.on_lanes("differentiable", *(leaf[..., None] for leaf in leaves))
        return [result[..., 0] for result in results]

    return jax.jvp(one_lane, primals, tangents)


def _collect(leaves: Any, axes: Any, *, plan: _Call, rank: int) -> tuple[Any, list[int]]:
    return _lanes.bind(*batch_first(leaves, axes), plan=plan, rank=rank + 1), [0] * plan.carried


def _run(*leaves: Array, plan: _Call, rank: int, tiled: bool, joined: bool = False) -> list[Array]:
    """The first `rank` axes of every leaf are the batch."""
    batch = leaves[0].shape[:rank]
    if not (count := math.prod(batch)):
        return list(leaves[: plan.carried])
    tiles = -(-count // TILE) if tiled else 1
    width = -(-count // tiles)
    width += -width % _VECTOR if tiled and count > 1 else 0

    def to_lanes(leaf: Array) -> Array:
        rows = leaf.reshape(count, *leaf.shape[rank:])
        rows = jnp.pad(rows, [(0, tiles * width - count)] + [(0, 0)] * (rows.ndim - 1), "edge")
        return jnp.moveaxis(rows.reshape(tiles, width, *rows.shape[1:]), 1, -1)

    def to_batch(leaf: Array) -> Array:
        shape = leaf.shape[1:-1]
        return jnp.moveaxis(leaf, -1, 1).reshape(-1, *shape)[:count].reshape(*batch, *shape)

    step = functools.partial(plan.on_lanes, "packed" if tiled else "whole")
    step = functools.partial(kernel.call, step) if joined else step
    results = jax.lax.map(lambda tile: step(*tile), list(map(to_lanes, leaves)))
    return list(map(to_batch, results))


def _lower_for_cpu(context: mlir.LoweringRuleContext, *leaves: Any, **options: Any) -> Any:
    run = functools.partial(_run, tiled=True, joined=kernel.is_allowed(context))
    return mlir.lower_fun(run)(context, *leaves, **options)


@functools.partial(jax.jit, static_argnames=("plan", "rank"))
def _eagerly(*leaves: Array, plan: _Call, rank: int) -> list[Array]:
    return _lanes.bind(*leaves, plan=plan, rank=rank)


def _compiled(*leaves: Array, plan: _Call, rank: int) -> list[Array]:
    with jax.disable_jit(False):
        return _eagerly(*leaves, plan=plan, rank=rank)


_lanes = jax.extend.core.Primitive("jaxrl_lanes")
_lanes.multiple_results = True
_lanes.def_impl(_compiled)
_lanes.def_abstract_eval(lambda *leaves, plan, rank: leaves[: plan.carried])
batching.primitive_batchers[_lanes] = _collect
mlir.register_lowering(_lanes, mlir.lower_fun(functools.partial(_run, tiled=False)))
mlir.register_lowering(_lanes, _lower_for_cpu, platform="cpu")
