"""TD(λ) and true online TD(λ), each with one fixed step size."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxrl.algorithms.td import traces
from jaxrl.algorithms.td.learner import TDLearner, check_rate
from jaxrl.algorithms.td.traces import Accumulating, TraceKind, Vector
from jaxrl.algorithms.td.transition import LearnerState, Step


class TDState(LearnerState):
    """The state of `TD`. The fields are those of `AutostepTDState`."""

    weights: Vector
    trace: Vector
    recency: Int[Array, " features"] | None


class TD(TDLearner, kw_only=True):
    """Plain TD(λ) (Sutton, 1988).

    Given importance ratios it is off-policy TD(λ), which may diverge at any step size.

    Attributes:
        gamma: The discount, unless a transition has its own.
        lam: The trace decays by `gamma * lam` a step.
        alpha: The step size. About 0.1 over the squared length of `x` is a sound start.
        trace: The kind of trace.
        threshold: Traces this close to 0 are dropped.
    """

    alpha: float
    trace: TraceKind = Accumulating()
    threshold: float = 0.0

    @property
    def _takes_ratios(self) -> bool:
        return True

    def _validate(self) -> None:
        super()._validate()
        check_rate("alpha", self.alpha)
        traces.validate(self.trace, self.threshold)

    def _init(self, num_features: int, num_active: int | None) -> TDState:
        recency = traces.initial_recency(self.trace, num_features)
        return TDState(jnp.zeros(num_features), jnp.zeros(num_features), recency)

    def _learn(self, state: TDState, x: Vector, step: Step) -> tuple[TDState, float]:
        trace, recency = traces.advance_dense(
            self.trace, state.trace, state.recency, x, step.decay, self.threshold, step.rho
        )
        weights = state.weights + self.alpha * step.td_error * trace
        return state.replace(weights=weights, trace=trace, recency=recency), 1.0


class TrueOnlineTDState(LearnerState):
    """The state of `TrueOnlineTD`.

    Attributes:
        weights: `[features]`.
        trace: `[features]`, the Dutch trace, with the step size multiplied in.
        old_value: The value of the last `x_next`, before the last update.
    """

    weights: Vector
    trace: Vector
    old_value: Float[Array, ""]


class TrueOnlineTD(TDLearner, kw_only=True):
    """True online TD(λ) (van Seijen et al., 2016), which equals the online λ-return algorithm.

    Within an episode, each `x` should be the last step's `x_next`. The attributes are as in `TD`.
    """

    alpha: float

    def _validate(self) -> None:
        super()._validate()
        check_rate("alpha", self.alpha)

    def _init(self, num_features: int, num_active: int | None) -> TrueOnlineTDState:
        return TrueOnlineTDState(jnp.zeros(num_features), jnp.zeros(num_features), jnp.zeros(()))

    def _learn(
        self, state: TrueOnlineTDState, x: Vector, step: Step
    ) -> tuple[TrueOnlineTDState, float]:
        increment = self.alpha * x
        trace, _ = traces.advance_dutch(state.trace, x, increment, step.decay)
        weights = state.weights + dutch_change(trace, increment, step, state.old_value)
        old_value = jnp.where(step.usable, step.next_value, state.old_value)
        return state.replace(weights=weights, trace=trace, old_value=old_value), 1.0


def dutch_change(trace: Vector, increment: Vector, step: Step, old_value: Array) -> Vector:
    """The true online update along `trace`, which `increment` has just joined."""
    drift = jnp.where(step.continues, step.value - old_value, 0)
    return (step.td_error + drift) * trace - drift * increment
