"""Eligibility traces, for dense and sparse learners alike."""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Float, Int

from jaxrl.algorithms.td.numerics import dot
from jaxrl.core.checks import check_count, check_number
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import Polymorphic

Vector = Float[Array, " features"]


class TraceKind(Polymorphic):
    """How features join a trace that has already decayed."""

    def _add(self, trace: Array, x: Array) -> Array:
        """Elementwise, and with no effect where `x` is 0."""
        return trace + x

    def _validate(self) -> None:
        """Raise `InputError` for a bad setting."""


class Accumulating(TraceKind):
    """Each feature adds its value to its trace."""


class Replacing(TraceKind):
    """Each non-zero feature sets its trace to its value."""

    def _add(self, trace: Array, x: Array) -> Array:
        return jnp.where(x != 0, x, trace)


class AMax(TraceKind):
    """An accumulating trace, clipped to `[-bound, bound]`."""

    bound: float = 1.0

    def _add(self, trace: Array, x: Array) -> Array:
        return jnp.clip(trace + x, -self.bound, self.bound)

    def _validate(self) -> None:
        check_number("bound", self.bound)


class MaxLength(TraceKind):
    """An accumulating trace of only the `length` features that were active most recently.

    Within a step, the later feature in `x` is the more recent.
    """

    length: int = struct.field(pytree_node=False)

    def _validate(self) -> None:
        check_count("length", self.length)

    def _rank(self, trace: Vector, recency: Int[Array, " features"]) -> Int[Array, " features"]:
        """From 1 up for the entries that stay, in order of `recency`, and 0 for the others.

        Where `trace` is non-zero, `recency` must be distinct, positive and at most `2 * features`.
        """
        kept = min(self.length, len(trace))
        # CPUs have a fast top-k for float32 alone, which holds whole numbers up to 2**24.
        dtype = jnp.float32 if len(trace) <= 2**23 else jnp.int32
        keys, newest = jax.lax.top_k(jnp.where(trace != 0, recency, 0).astype(dtype), kept)
        ranks = jnp.where(keys > 0, jnp.arange(kept, 0, -1, dtype=jnp.int32), 0)
        return jnp.zeros(len(trace), jnp.int32).at[newest].set(ranks)


def validate(kind: TraceKind, threshold: ArrayLike) -> None:
    if not isinstance(kind, TraceKind):
        raise InputError(
            "trace must be td.Accumulating(), td.Replacing(), td.AMax(bound) or "
            f"td.MaxLength(length), not {kind!r}"
        )
    kind._validate()
    check_number("threshold", threshold)


def advance(
    kind: TraceKind, trace: Array, x: Array | None, decay: Array, threshold: ArrayLike
) -> Array:
    """Decay, add `x` if there is one, and drop what is within `threshold` of 0. Elementwise."""
    trace = decay * trace if x is None else kind._add(decay * trace, x)
    return jnp.where(jnp.abs(trace) > threshold, trace, 0)


def initial_recency(kind: TraceKind, num_features: int) -> Int[Array, " features"] | None:
    return jnp.zeros(num_features, jnp.int32) if isinstance(kind, MaxLength) else None


def advance_dense(
    kind: TraceKind,
    trace: Vector,
    recency: Int[Array, " features"] | None,
    x: Vector,
    decay: Array,
    threshold: ArrayLike,
    rho: Array | None = None,
) -> tuple[Vector, Int[Array, " features"] | None]:
    """The next trace of all features and, for `MaxLength`, their ranks in it."""
    trace = advance(kind, trace, x, decay, threshold)
    trace = trace if rho is None else rho * trace
    if not isinstance(kind, MaxLength):
        return trace, None
    if recency is None:
        raise InputError("a MaxLength trace needs a state from the init of a learner that has one")
    newest = len(x) + 1 + jnp.arange(len(x), dtype=jnp.int32)
    recency = kind._rank(trace, jnp.where(x != 0, newest, recency))
    return jnp.where(recency > 0, trace, 0), recency


def advance_dutch(
    trace: Vector, x: Vector, increment: Vector, decay: Array
) -> tuple[Vector, Array]:
    """The next Dutch trace, and the share of `increment` (step sizes times `x`) left out of it."""
    overlap = decay * dot(trace, x)
    return decay * trace + (1 - overlap) * increment, overlap
