"""A recurrence over sequences of different lengths that does not pay for their padding."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PyTree

# (parameters, carry [batch, width], inputs with leaves [batch, features]) to the next carry.
Cell = Callable[[Any, Array, Any], Array]

# Each turn of the loop gives the cell a batch of rows, and a place in that batch is called a lane.
# On a CPU this many lanes stay in cache, and still fill the matrix kernels.
_CPU_LANES = 64


def ragged_scan(
    cell: Cell,
    parameters: Any,
    carry: Float[Array, "batch width"],
    inputs: PyTree[Float[Array, "rows batch features"]],
    start: Int[Array, " batch"],
    counts: Int[Array, "reads batch"],
) -> Float[Array, "reads batch width"]:
    """Each sequence's carry after `counts` of its rows, given the `carry` after `start` of them.

    A count below `start` gives that carry back. Only the rows that a count needs are worked on.
    Gradients are reverse-mode only.
    """
    arrays = jax.tree.map(
        jnp.asarray, (parameters, carry, inputs, start, jnp.maximum(counts, start))
    )
    narrow, whole = (functools.partial(_scan, cell, lanes) for lanes in (_CPU_LANES, len(carry)))
    if len(carry) <= _CPU_LANES:
        return whole(*arrays)
    return jax.lax.platform_dependent(*arrays, cpu=narrow, default=whole)


class _Work(NamedTuple):
    """What each lane does in a turn. `place` is where the carry before its row is kept."""

    sequence: Int[Array, " lanes"]
    row: Int[Array, " lanes"]
    place: Int[Array, " lanes"]

    def of(self, inputs: Any) -> Any:
        return jax.tree.map(lambda leaf: _take(leaf, self.row, self.sequence), inputs)


class _Timetable(NamedTuple):
    """Which row of which sequence each lane works on at each turn, by McNaughton's rule (1959).

    The sequences are laid end to end and cut into lanes of equal length, so no lane idles. One that
    is cut does its first rows at the start of the later lane, and its last at the end of the
    earlier one. No sequence is longer than a lane, so those two parts never overlap in time.
    """

    turns: Int[Array, ""]
    start: Int[Array, " batch"]
    lengths: Int[Array, " batch"]
    ends: Int[Array, " batch"]

    @classmethod
    def of(cls, lanes: int, start: Array, stop: Array) -> "_Timetable":
        lengths = stop - start
        ends = jnp.cumsum(lengths)
        return cls(jnp.maximum(-(-ends[-1] // lanes), lengths.max()), start, lengths, ends)

    def place(self, counts: Array) -> Array:
        """Where each sequence's carry after `counts` rows is kept, in one table for all."""
        return self.ends - self.lengths + jnp.arange(len(self.ends)) + counts - self.start

    def work(self, turn: Array, lanes: int) -> _Work:
        """A lane with nothing to do gets the sequence after the last, and a spare place."""
        slot = jnp.arange(lanes) * self.turns + turn
        sequence = jnp.searchsorted(self.ends, slot, "right", method="scan_unrolled")
        length = jnp.maximum(_take(self.lengths, sequence), 1)
        first_slot = _take(self.ends, sequence) - length
        before_cut = jnp.minimum(length, self.turns - first_slot % self.turns)
        done = (slot - first_slot - before_cut) % length
        place = jnp.where(sequence < len(self.ends), first_slot + done, self.ends[-1]) + sequence
        return _Work(sequence, _take(self.start, sequence) + done, place)


def _take(table: Array, *index: Array) -> Array:
    return table.at[index].get(mode="clip")


def _loop(turns: Array, plan: Callable[[Array], Any], step: Callable[..., Any], state: Any) -> Any:
    """Apply `step(state, plan(turn))` for each turn.

    A plan is made one turn ahead and carried. Otherwise XLA would fuse it into the gathers that
    read it, and compute it again for every number gathered.
    """

    def body(done: Array, both: Any) -> Any:
        return step(*both), plan(done + 1)

    return jax.lax.fori_loop(0, turns, body, (state, plan(0 * turns)))[0]


def _forward(
    cell: Cell, lanes: int, parameters: Any, carry: Array, inputs: Any, start: Array, counts: Array
) -> tuple[Array, Any]:
    table, rows = _Timetable.of(lanes, start, counts.max(0)), len(jax.tree.leaves(inputs)[0])

    def step(carries: Array, work: _Work) -> Array:
        moved = cell(parameters, _take(carries, work.place), work.of(inputs))
        return carries.at[work.place + 1].set(moved, mode="clip")

    carries = jnp.zeros((len(carry) * (rows + 1) + 2, carry.shape[1]), carry.dtype)
    carries = carries.at[table.place(start)].set(carry)
    carries = _loop(table.turns, lambda turn: table.work(turn, lanes), step, carries)
    return _take(carries, table.place(counts)), (parameters, carries, inputs, counts, table)


# A loop of unknown length has no automatic gradient.
@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _scan(cell: Cell, lanes: int, *arguments: Any) -> Array:
    return _forward(cell, lanes, *arguments)[0]


def _backward(cell: Cell, lanes: int, saved: Any, to_reads: Array) -> tuple[Any, ...]:
    parameters, carries, inputs, counts, table = saved
    # Only the carries that were read have a gradient. They get a row each in a short table, and all
    # other carries share its last row, of zeros.
    places, width = table.place(counts).ravel(), carries.shape[1]
    entries = jnp.full(len(carries), len(places)).at[places].set(jnp.arange(len(places)))
    to_read = jnp.zeros((len(places) + 1, width), carries.dtype)
    to_read = to_read.at[entries[places]].add(to_reads.reshape(-1, width))

    def plan(done: Array) -> tuple[_Work, Array]:
        work = table.work(table.turns - 1 - done, lanes)
        return work, _take(entries, work.place + 1)

    def step(sums: Any, planned: tuple[_Work, Array]) -> tuple[Any, Array, Any]:
        (to_parameters, to_latest, to_inputs), (work, entry) = sums, planned
        _, pull_back = jax.vjp(cell, parameters, _take(carries, work.place), work.of(inputs))
        more, to_carry, to_row = pull_back(_take(to_latest, work.sequence) + _take(to_read, entry))
        return (
            jax.tree.map(jnp.add, to_parameters, more),
            to_latest.at[work.sequence].set(to_carry, mode="clip"),
            jax.tree.map(lambda x, new: x.at[work.row, work.sequence].set(new), to_inputs, to_row),
        )

    zeros = jax.tree.map(jnp.zeros_like, (parameters, carries[: counts.shape[1] + 1], inputs))
    to_parameters, to_latest, to_inputs = _loop(table.turns, plan, step, zeros)
    to_carry = to_latest[:-1] + to_read[entries[table.place(table.start)]]
    return to_parameters, to_carry, to_inputs, None, None


_scan.defvjp(_forward, _backward)
