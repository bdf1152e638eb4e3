"""Autostep TD(λ): a step size for each feature, tuned online."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Int

from jaxrl.algorithms.td import traces
from jaxrl.algorithms.td.learner import TDLearner, check_rate
from jaxrl.algorithms.td.numerics import larger, total, with_exp
from jaxrl.algorithms.td.traces import Accumulating, TraceKind, Vector
from jaxrl.algorithms.td.transition import LearnerState, Step

FLOOR = 1e-10  # of step sizes and normalisers, once divided by the number of features


class AutostepTDState(LearnerState):
    """The state of `AutostepTD`. Each array is `[features]`.

    Attributes:
        weights: The prediction is their dot product with `x`.
        alpha: The step sizes.
        meta_trace: A fading sum of each weight's recent changes, the papers' h.
        normalizer: A running maximum of each step size's gradient.
        trace: The eligibility trace.
        recency: Each feature's rank in a `MaxLength` trace; otherwise None.
    """

    weights: Vector
    alpha: Vector
    meta_trace: Vector
    normalizer: Vector
    trace: Vector
    recency: Int[Array, " features"] | None


class Entries(NamedTuple):
    """What Autostep knows of some features."""

    weights: Array
    alpha: Array
    meta_trace: Array
    normalizer: Array
    trace: Array


class AutostepTD(TDLearner, kw_only=True):
    """TD(λ) that tunes a step size for each feature, as in RLPark's `TDLambdaAutostep`.

    It applies Autostep (Mahmood, Sutton, Degris and Pilarski, 2012) to TD learning. A feature's
    step size grows while its weight keeps moving the same way, and shrinks while it swings. With
    the weights w, the trace e, the meta trace h and the normaliser n, a step is, for each feature:

        δ = reward + gamma w · x_next - w · x
        e ← gamma lam e + x
        gradient = δ e h
        n ← max(|gradient|, n + alpha |e x| (|gradient| - n) / tau)
        alpha ← alpha exp(mu gradient / n)
        alpha ← alpha / max(1, Σ alpha |e x|)    where x ≠ 0: the guard against overshooting
        h ← h (1 - alpha |e x|) + alpha δ e
        w ← w + alpha δ e

    Attributes:
        gamma: The discount, unless a transition has its own.
        lam: The trace decays by `gamma * lam` a step.
        init_alpha: The first step size of every feature. With many active features, use about
            0.1 over their number.
        mu: The meta step size: a step size changes by a factor of at most `exp(mu)` a step,
            unless the overshoot guard acts.
        tau: The normalisers forget over about `tau / alpha` active steps.
        trace: The kind of trace.
        threshold: Traces this close to 0 are dropped.
        init_normalizer: The first normaliser. Gradients far below it hardly move a step size; 0
            makes learning all but independent of the scale of reward.
        reset_alpha: The step size after `reset_weights`, which also sets the normaliser to 0.

    Examples:
        >>> import numpy as np
        >>> from jaxrl.algorithms import td
        >>> x = np.ones((2000, 1))  # one state, which pays 1 at every step
        >>> learner = td.AutostepTD(gamma=0.5, lam=0.9)
        >>> stream = td.Transition(x, np.ones(2000), x)
        >>> state, info = learner.run(learner.init(1), stream)
        >>> print(f"{learner.predict(state, x[0]):.2f}")  # 1 / (1 - gamma)
        2.00
    """

    init_alpha: float = 0.1
    mu: float = 0.01
    tau: float = 1000.0
    trace: TraceKind = Accumulating()
    threshold: float = 0.0
    init_normalizer: float = 1.0
    reset_alpha: float = 0.1

    @property
    def _unrolls(self) -> bool:
        # Before JAX 0.12, counting and testing a turn of the loop take much of a dense step's time.
        return jax.__version_info__ < (0, 12) and not self._takes_indices

    def _validate(self) -> None:
        super()._validate()
        for name in ("init_alpha", "tau", "reset_alpha"):
            check_rate(name, getattr(self, name), positive=True)
        check_rate("mu", self.mu)
        check_rate("init_normalizer", self.init_normalizer)
        traces.validate(self.trace, self.threshold)

    def _init(self, num_features: int, num_active: int | None) -> Any:
        entries = blank_entries((num_features,), self.init_alpha, self.init_normalizer)
        return AutostepTDState(*entries, traces.initial_recency(self.trace, num_features))

    def _forgotten(self, num_features: int) -> AutostepTDState:
        entries = blank_entries((num_features,), self.reset_alpha, 0)
        return AutostepTDState(*entries, traces.initial_recency(self.trace, num_features))

    def _learn(
        self, state: AutostepTDState, x: Vector, step: Step
    ) -> tuple[AutostepTDState, Array]:
        trace, recency = traces.advance_dense(
            self.trace, state.trace, state.recency, x, step.decay, self.threshold
        )
        entries = Entries(state.weights, state.alpha, state.meta_trace, state.normalizer, trace)
        entries, overshoot = self._adapt(entries, x, step, len(x))
        return state.replace(**entries._asdict(), recency=recency), overshoot

    def _adapt(
        self, entries: Entries, x: Array | None, step: Step, num_features: int
    ) -> tuple[Entries, Array]:
        """Autostep's rule, on entries whose traces have advanced. No `x` means none is active."""
        weights, alpha, meta_trace, normalizer, trace = entries
        least = FLOOR / num_features

        # `with_exp` has two branches. As functions, these are computed inside the one that runs.
        def gradient() -> Array:
            return step.td_error * trace * meta_trace

        def floored(value: Array) -> Array:
            # With a threshold, features outside the trace are left alone, even by the floors.
            touched = (trace != 0) | (self.threshold == 0)
            return larger(value, jnp.where(touched, step.usable * least, 0))

        def tuned(exp: Callable[[Array], Array]) -> Array:
            return floored(alpha * exp(self.mu * gradient() / larger(normalizer, least)))

        size = jnp.abs(gradient())
        if x is not None:
            activity = jnp.abs(trace * x)
            normalizer += alpha * activity * (1 / self.tau) * (size - normalizer)
        normalizer = floored(larger(normalizer, size))
        alpha = with_exp(tuned, bound=self.mu)
        overshoot = jnp.ones_like(step.td_error)
        if x is not None:
            overshoot = jnp.maximum(total(alpha * activity), 1)
            alpha = jnp.where(x != 0, alpha * (1 / overshoot), alpha)
            meta_trace -= alpha * activity * meta_trace
        change = alpha * step.td_error * trace
        return Entries(weights + change, alpha, meta_trace + change, normalizer, trace), overshoot


def blank_entries(shape: tuple[int, ...], alpha: ArrayLike, normalizer: ArrayLike) -> Entries:
    return Entries(*(jnp.full(shape, value, float) for value in (0, alpha, 0, normalizer, 0)))
