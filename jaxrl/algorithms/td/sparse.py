"""Autostep TD(λ) on binary features given as indices, at a cost that follows the trace."""

import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Float

from jaxrl.algorithms.td import traces
from jaxrl.algorithms.td.autostep import AutostepTD, blank_entries
from jaxrl.algorithms.td.indices import as_indices, repeats
from jaxrl.algorithms.td.ring import Found, Ring
from jaxrl.algorithms.td.traces import MaxLength
from jaxrl.algorithms.td.transition import LearnerState, Step, TDInfo, Transition
from jaxrl.core.checks import check_count
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import is_traced

MAX_SLOTS = 10**8


class SparseAutostepTDState(LearnerState):
    """The state of `SparseAutostepTD`.

    Its properties are the fields of `AutostepTDState`, and are always current. Reading one costs
    O(features), whereas `predict` costs O(active).
    """

    _ring: Ring

    @property
    def weights(self) -> Float[Array, " features"]:
        return self._ring.read("weights")

    @property
    def alpha(self) -> Float[Array, " features"]:
        return self._ring.read("alpha")

    @property
    def meta_trace(self) -> Float[Array, " features"]:
        return self._ring.read("meta_trace")

    @property
    def normalizer(self) -> Float[Array, " features"]:
        return self._ring.read("normalizer")

    @property
    def trace(self) -> Float[Array, " features"]:
        return self._ring.read("trace")

    def _with_weights(self, weights: Array) -> Self:
        table = self._ring.table.at[:-1, 0].set(weights)
        return self.replace(_ring=self._ring.replace(table=table))


class SparseAutostepTD(AutostepTD, kw_only=True):
    """`AutostepTD` with `x` as the indices of the features that are 1, padded with -1.

    The equations are those of `AutostepTD` (Mahmood et al., 2012). A repeated index counts once,
    and a transition with an index out of range is skipped and counted. Every kind of trace works.
    Under `run`, or with the state donated, a step costs O(`trace_steps * num_active`), whatever the
    number of features.

    Attributes:
        threshold: Traces this close to 0 are dropped.
        trace_steps: The steps for which a trace outlives its feature's last activity. By default,
            enough to lose nothing above `threshold`, so long as no transition's discount exceeds
            `gamma`. It sets shapes, so it must be given if `gamma` or `lam` is traced.

    Examples:
        >>> import numpy as np
        >>> from jaxrl.algorithms import td
        >>> x = np.tile([7, 123], (2000, 1))  # one state, which pays 1 at every step
        >>> learner = td.SparseAutostepTD(gamma=0.5, lam=0.5)
        >>> stream = td.Transition(x, np.ones(2000), x)
        >>> state, info = learner.run(learner.init(1000, num_active=2), stream)
        >>> print(f"{learner.predict(state, x[0]):.2f}")  # 1 / (1 - gamma)
        2.00
    """

    threshold: float = 1e-8
    trace_steps: int | None = struct.field(pytree_node=False, default=None)

    @property
    def _takes_indices(self) -> bool:
        return True

    def _sized(self) -> Self:
        if self.trace_steps is not None:
            check_count("trace_steps", self.trace_steps)
            return self
        if is_traced((self.gamma, self.lam, self.threshold)):
            raise InputError(
                "trace_steps must be given when gamma, lam or threshold is traced; "
                "td.SparseAutostepTD.steps_needed(gamma, lam) gives it for their largest values"
            )
        return self.replace(trace_steps=self.steps_needed(self.gamma, self.lam, self.threshold))

    @staticmethod
    def steps_needed(gamma: ArrayLike, lam: ArrayLike, threshold: ArrayLike = 1e-8) -> int:
        """The `trace_steps` that loses nothing above `threshold`, for any of the values given."""
        decay, least = float(np.max(np.multiply(gamma, lam))), float(np.min(threshold))
        if decay <= 0:
            return 1
        if decay >= 1 or least <= 0:
            raise InputError(
                "a trace never ends if gamma * lam is 1 or threshold is 0, so give trace_steps; "
                "the length of the longest episode loses nothing"
            )
        return 2 + max(math.ceil(math.log(least * (1 - decay)) / math.log(decay)), 0)

    def _init(self, num_features: int, num_active: int | None) -> SparseAutostepTDState:
        assert self.trace_steps is not None and num_active is not None
        check_count("trace_steps * num_active", self.trace_steps * num_active, high=MAX_SLOTS)
        blank = blank_entries((), self.init_alpha, self.init_normalizer)
        return SparseAutostepTDState(Ring.empty(num_features, self.trace_steps, num_active, blank))

    def _update(
        self, state: SparseAutostepTDState, data: Transition
    ) -> tuple[SparseAutostepTDState, TDInfo]:
        ring = state._ring.settle()
        # `spare`, one past the last feature, is the index that stands for padding.
        spare, width = ring.num_features, ring.width
        pair = jnp.stack([_padded("x", data.x, width), _padded("x_next", data.x_next, width)])
        in_range = ((pair >= -1) & (pair < spare)).all()
        pair = _distinct(pair, spare)
        found = ring.find(pair)
        values = jnp.where(pair < spare, found.entries.weights, 0).sum(1)
        step = Step.begin(state, data, self.gamma, self.lam, jnp.where(in_range, values, jnp.nan))

        indices, slots, entries = jax.tree.map(lambda rows: rows[0], (pair, *found))
        x = ((indices < spare) & step.usable).astype(values.dtype)
        trace = x * traces.advance(self.trace, entries.trace, x, step.decay, self.threshold)
        kept: ArrayLike = True
        if isinstance(self.trace, MaxLength):
            trace, kept = _most_recent(self.trace, ring, slots, trace, self._faded(ring, step))
            kept |= ~step.usable
        active, overshoot = self._adapt(entries._replace(trace=trace), x, step, spare)

        # `one` is always true. Multiplying by it makes the writes to the ring wait for the reads
        # above, so XLA updates the ring in place and does not copy it.
        one = overshoot > 0
        step = step._replace(decay=step.decay * one, td_error=step.td_error * one)
        cached = ring.cached._replace(trace=self._faded(ring, step) * kept)
        cached, _ = self._adapt(cached, None, step, spare)
        ring = ring.replace(cached=cached).push(indices, Found(slots, active), step.usable)
        return step.finish(state.replace(_ring=ring), overshoot)

    def _faded(self, ring: Ring, step: Step) -> Array:
        return traces.advance(self.trace, ring.cached.trace, None, step.decay, self.threshold)

    def _predict(self, state: SparseAutostepTDState, x: ArrayLike) -> Array:
        x, spare = as_indices("x", x), state._ring.num_features
        indices = _distinct(x, spare)
        weights = state._ring.find(indices, settled=False).entries.weights
        value = jnp.where(indices < spare, weights, 0).sum(-1)
        return jnp.where(((x >= -1) & (x < spare)).all(-1), value, jnp.nan)

    def _num_features(self, state: SparseAutostepTDState) -> int:
        return state._ring.num_features

    def _reset(self, state: SparseAutostepTDState, indices: Array) -> SparseAutostepTDState:
        blank = blank_entries((), self.reset_alpha, 0)
        return state.replace(_ring=state._ring.overwrite(indices, blank))


def _padded(name: str, x: Any, width: int) -> Array:
    indices = jnp.full(width, -1, jnp.int32) if x is None else as_indices(name, x)
    if indices.ndim != 1 or len(indices) > width:
        raise InputError(
            f"{name} must be a vector of at most num_active = {width} indices, not of shape "
            f"{indices.shape}; a stream needs run"
        )
    return jnp.pad(indices, (0, width - len(indices)), constant_values=-1)


def _distinct(indices: Array, spare: int) -> Array:
    """`indices` with `spare` for each that is padding, repeated or out of range."""
    return jnp.where(repeats(indices) | (indices < 0), spare, jnp.minimum(indices, spare))


def _most_recent(
    kind: MaxLength, ring: Ring, moving: Array, trace: Array, faded: Array
) -> tuple[Array, Array]:
    """Apply the limit on length: the active features' traces, and which cached traces stay."""
    live = jnp.where(ring.owners < ring.num_features, faded, 0).at[moving].set(0, mode="drop")
    newest = len(live) + 1 + jnp.arange(len(trace), dtype=jnp.int32)
    kept = kind._rank(jnp.concatenate([live, trace]), jnp.concatenate([ring.recency(), newest])) > 0
    return trace * kept[len(live) :], kept[: len(live)]
