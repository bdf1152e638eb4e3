"""The sparse learner's memory: a table of all features, behind a ring that caches the traced ones.

The ring has a row for each recent step and a slot for each of that step's features, so a step
touches the ring and a few rows of the table. XLA updates a long array in place only if a step
writes it once and then only reads it. So the table's writes wait for `settle`, which opens a step.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from jaxrl.algorithms.td.autostep import Entries

Indices = Int[Array, " active"]
_IN_BOUNDS: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
_DROPPING: dict[str, Any] = {"mode": "drop", "wrap_negative_indices": False}


class Found(NamedTuple):
    """Where some features are. The slot of one that is not cached lies beyond the ring."""

    slots: Indices
    entries: Entries


class Ring(struct.PyTreeNode):
    """Every index given to a method is in `0..num_features`, where the last stands for padding.

    The rows lie end to end, since CPUs loop faster over one long axis than over two.
    """

    table: Float[Array, "features+1 4"]  # `Entries` less the trace; stale for a cached feature
    slots: Int[Array, " features+1"]  # where each feature was last cached; never cleared
    owners: Int[Array, " slots"]  # the feature in each slot
    cached: Entries  # each `[slots]`
    oldest: Int[Array, ""]  # the first slot of the row that the next step takes
    width: int = struct.field(pytree_node=False)

    @classmethod
    def empty(cls, num_features: int, num_rows: int, width: int, blank: Entries) -> "Ring":
        return cls(
            table=jnp.tile(jnp.stack(blank[:-1]), (num_features + 1, 1)),
            slots=jnp.zeros(num_features + 1, jnp.int32),
            owners=jnp.full(num_rows * width, num_features, jnp.int32),
            cached=jax.tree.map(lambda value: jnp.full(num_rows * width, value), blank),
            oldest=jnp.zeros((), jnp.int32),
            width=width,
        )

    @property
    def num_features(self) -> int:
        return self.slots.shape[-1] - 1

    def settle(self) -> "Ring":
        """Copy the oldest row to the table, and index the newest. Doing so twice does no harm."""
        leaving = jnp.stack([self._row(field, self.oldest) for field in self.cached[:-1]], axis=-1)
        table = self.table.at[self._row(self.owners, self.oldest)].set(leaving, **_IN_BOUNDS)
        newest, slots = self._newest()
        return self.replace(table=table, slots=self.slots.at[newest].set(slots, **_IN_BOUNDS))

    def find(self, indices: Array, settled: bool = True) -> Found:
        slots = _take(self.slots, indices)
        if not settled:
            newest, new_slots = self._newest()
            matches = indices[..., None] == newest
            slots = jnp.where(matches.any(-1), new_slots[matches.argmax(-1)], slots)
        hit = _take(self.owners, slots) == indices
        stored = *jnp.unstack(_take(self.table, indices), axis=-1), jnp.zeros((), self.table.dtype)
        entries = (
            jnp.where(hit, _take(field, slots), value)
            for field, value in zip(self.cached, stored, strict=True)
        )
        return Found(jnp.where(hit, slots, len(self.owners)), Entries(*entries))

    def push(self, indices: Indices, found: Found, accept: Bool[Array, ""]) -> "Ring":
        """If `accept`, move features from where they were found to the oldest row."""
        size = len(self.owners)
        row = jnp.where(accept, self.oldest + jnp.arange(self.width, dtype=jnp.int32), size)

        def write(field: Array, values: Array) -> Array:
            return field.at[row].set(values, **_DROPPING)

        following = (self.oldest + self.width) % size
        return self.replace(
            owners=write(self._vacated(jnp.where(accept, found.slots, size)), indices),
            cached=jax.tree.map(write, self.cached, found.entries),
            oldest=jnp.where(accept, following, self.oldest),
        )

    def overwrite(self, indices: Indices, blank: Entries) -> "Ring":
        """Give features the scalars in `blank`, and drop them from the ring."""
        # These two lines change no result. They stop XLA from copying the long arrays: with a
        # single index it delays a read until after the write, and depending on `oldest` makes this
        # write wait for the last update's reads.
        indices = jnp.append(indices, jnp.int32(self.num_features))
        indices = jnp.where(self.oldest >= 0, indices, self.num_features)
        return self.replace(
            table=self.table.at[indices].set(jnp.stack(blank[:-1])),
            owners=self._vacated(self.find(indices, settled=False).slots),
        )

    def recency(self) -> Int[Array, " slots"]:
        """From 1 for the first slot of the oldest row up to the last slot of the newest."""
        size = len(self.owners)
        return (jnp.arange(size, dtype=jnp.int32) - self.oldest) % size + 1

    @functools.partial(jax.jit, static_argnames="name")
    def read(self, name: str) -> Float[Array, "... features"]:
        """One field of `Entries` for all features. The ring may have leading batch axes."""
        if self.oldest.ndim:
            return jax.vmap(lambda ring: ring.read(name))(self)
        column = Entries._fields.index(name)
        stored = jnp.zeros_like(self.table[:, 0]) if name == "trace" else self.table[:, column]
        return stored.at[self.owners].set(self.cached[column])[:-1]

    def _row(self, field: Array, start: Array) -> Array:
        return jax.lax.dynamic_slice_in_dim(field, start, self.width, allow_negative_indices=False)

    def _newest(self) -> tuple[Indices, Indices]:
        """The features in the newest row, and its slots."""
        start = jnp.where(self.oldest == 0, len(self.owners), self.oldest) - self.width
        return self._row(self.owners, start), start + jnp.arange(self.width, dtype=jnp.int32)

    def _vacated(self, slots: Indices) -> Array:
        return self.owners.at[slots].set(self.num_features, **_DROPPING)


def _take(array: Array, indices: Array) -> Array:
    return array.at[indices].get(**_IN_BOUNDS)
