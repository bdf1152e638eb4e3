"""A recurrence over sequences of different lengths that does not pay for their padding."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

# (parameters, carry [batch, width], input [batch, features]) to the next carry.
Cell = Callable[[Any, Array, Array], Array]

# On a CPU this many sequences stay in cache, and still fill the matrix kernels.
_CPU_GROUP = 64


def ragged_scan(
    cell: Cell,
    parameters: Any,
    carry: Float[Array, "batch width"],
    inputs: Float[Array, "batch rows features"],
    start: Int[Array, " batch"],
    counts: Int[Array, "reads batch"],
) -> Float[Array, "reads batch width"]:
    """Each sequence's carry after `counts` of its rows, given the `carry` after `start` of them.

    A count below `start` gives that carry back. Sequences of like length run together, and only as
    far as the longest of them needs. Gradients are reverse-mode only.
    """
    arrays = parameters, carry, inputs, start, jnp.maximum(counts.max(0), start), counts
    if len(carry) <= _CPU_GROUP:
        return _scan_group(cell, *arrays)
    grouped, whole = (functools.partial(form, cell) for form in (_scan_in_groups, _scan_group))
    return jax.lax.platform_dependent(*arrays, cpu=grouped, default=whole)


def _scan_in_groups(
    cell: Cell,
    parameters: Any,
    carry: Array,
    inputs: Array,
    start: Array,
    stop: Array,
    counts: Array,
) -> Array:
    batch = len(carry)
    groups = -(-batch // _CPU_GROUP)
    size = -(-batch // groups)
    order = jnp.argsort(jnp.where(stop > start, stop, 0))
    members = jnp.pad(order, (0, groups * size - batch), mode="edge").reshape(groups, size)

    def scan(group: tuple[Array, ...]) -> Array:
        carry, inputs, start, stop, counts = group
        return _scan_group(cell, parameters, carry, inputs, start, stop, counts.T).swapaxes(0, 1)

    reads = jax.lax.map(
        scan,
        tuple(jnp.asarray(leaf)[members] for leaf in (carry, inputs, start, stop, counts.T)),
    )
    return reads.reshape(-1, *reads.shape[2:])[jnp.argsort(order)].swapaxes(0, 1)


def _scan_group(
    cell: Cell,
    parameters: Any,
    carry: Array,
    inputs: Array,
    start: Array,
    stop: Array,
    counts: Array,
) -> Array:
    first = jnp.min(start, where=stop > start, initial=inputs.shape[1])
    last = jnp.max(stop, where=stop > start, initial=0)
    return _scan(cell, parameters, carry, inputs.swapaxes(0, 1), start, counts, first, last)


def _advance(cell: Cell, moves: Array, parameters: Any, carry: Array, row: Array) -> Array:
    return carry + moves[:, None] * (cell(parameters, carry, row) - carry)


def _forward(
    cell: Cell,
    parameters: Any,
    carry: Array,
    inputs: Array,
    start: Array,
    counts: Array,
    first: Array,
    last: Array,
) -> tuple[Array, Any]:
    def step(row: Array, carries: Array) -> Array:
        moved = _advance(cell, row >= start, parameters, carries[row], inputs[row])
        return jax.lax.dynamic_update_index_in_dim(carries, moved, row + 1, 0)

    carries = jax.lax.fori_loop(
        first, last, step, jnp.broadcast_to(carry, (len(inputs) + 1, *carry.shape))
    )
    index = jnp.where(counts > start, counts, 0), jnp.arange(len(carry))
    return carries[index], (parameters, carries, inputs, start, index, first, last)


# A loop of unknown length has no automatic gradient.
@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _scan(cell: Cell, *arguments: Any) -> Array:
    return _forward(cell, *arguments)[0]


def _backward(cell: Cell, saved: Any, to_reads: Array) -> tuple[Any, ...]:
    parameters, carries, inputs, start, index, first, last = saved
    to_carries = jnp.zeros_like(carries).at[index].add(to_reads)

    def step(done: Array, sums: tuple[Any, Array, Array]) -> tuple[Any, Array, Array]:
        to_parameters, to_carry, to_inputs = sums
        row = last - 1 - done
        advance = functools.partial(_advance, cell, row >= start)
        _, pull_back = jax.vjp(advance, parameters, carries[row], inputs[row])
        more, to_carry, to_row = pull_back(to_carry + to_carries[row + 1])
        to_inputs = jax.lax.dynamic_update_index_in_dim(to_inputs, to_row, row, 0)
        return jax.tree.map(jnp.add, to_parameters, more), to_carry, to_inputs

    zeros = jax.tree.map(jnp.zeros_like, (parameters, carries[0], inputs))
    to_parameters, to_carry, to_inputs = jax.lax.fori_loop(0, last - first, step, zeros)
    return to_parameters, to_carry + to_carries[0], to_inputs, None, None, None, None


_scan.defvjp(_forward, _backward)
