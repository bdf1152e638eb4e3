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
    """Plain TD(λ) (Sutton, 1988), with the weights w and the eligibility trace e.

        δ = reward + gamma w · x_next - w · x
        e ← rho (gamma lam e + x)
        w ← w + alpha δ e

    The importance ratio `rho` is 1 unless a transition gives one. It is then off-policy TD(λ),
    which may diverge at any step size.

    Attributes:
        gamma: The discount, unless a transition has its own.
        lam: The trace decays by `gamma * lam` a step.
        alpha: The step size. About 0.1 over the squared length of `x` is a sound start.
        trace: The kind of trace.
        threshold: Traces this close to 0 are dropped.

    Examples:
        >>> import numpy as np
        >>> from jaxrl.algorithms import td
        >>> x = np.ones((2000, 1))  # one state, which pays 1 at every step
        >>> learner = td.TD(gamma=0.5, lam=0.9, alpha=0.1)
        >>> stream = td.Transition(x, np.ones(2000), x)
        >>> state, info = learner.run(learner.init(1), stream)
        >>> print(f"{learner.predict(state, x[0]):.2f}")  # 1 / (1 - gamma)
        2.00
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

    With the TD error δ, and `drift` for what the last update added to the value of `x`:

        e ← gamma lam e + alpha (1 - gamma lam e · x) x
        w ← w + (δ + drift) e - alpha drift x

    Within an episode, each `x` should be the last step's `x_next`. The attributes are as in `TD`.

    Examples:
        >>> import numpy as np
        >>> from jaxrl.algorithms import td
        >>> x = np.ones((2000, 1))  # one state, which pays 1 at every step
        >>> learner = td.TrueOnlineTD(gamma=0.5, lam=0.9, alpha=0.1)
        >>> stream = td.Transition(x, np.ones(2000), x)
        >>> state, info = learner.run(learner.init(1), stream)
        >>> print(f"{learner.predict(state, x[0]):.2f}")  # 1 / (1 - gamma)
        2.00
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
