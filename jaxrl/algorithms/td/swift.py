"""SwiftTD (Javed, Sharifnassab and Sutton, 2024)."""

import functools
import math

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxrl.algorithms.td import traces
from jaxrl.algorithms.td.fixed import dutch_change
from jaxrl.algorithms.td.learner import TDLearner, check_rate
from jaxrl.algorithms.td.numerics import dot
from jaxrl.algorithms.td.traces import Vector
from jaxrl.algorithms.td.transition import LearnerState, Step
from jaxrl.core.checks import check_number
from jaxrl.core.pytree import select

LOG_FLOOR = math.log(1e-10)  # of step sizes


class SwiftTDState(LearnerState):
    """The state of `SwiftTD`. Each array but `old_value` is `[features]`.

    Attributes:
        weights: The prediction is their dot product with `x`.
        log_alpha: The logarithms of the step sizes, `alpha`.
        trace: The Dutch trace, with the step sizes multiplied in.
        trace_slope: Its derivative by `log_alpha`.
        meta_trace: The derivative of the weights by `log_alpha`.
        old_meta_trace: The same, a step earlier.
        value_slope: A trace of the derivatives of past predictions by `log_alpha`.
        old_value: The value of the last `x_next`, before the last update.
    """

    weights: Vector
    log_alpha: Vector
    trace: Vector
    trace_slope: Vector
    meta_trace: Vector
    old_meta_trace: Vector
    value_slope: Vector
    old_value: Float[Array, ""]

    @property
    def alpha(self) -> Vector:
        return jnp.exp(self.log_alpha)


class SwiftTD(TDLearner, kw_only=True):
    """SwiftTD (Javed, Sharifnassab and Sutton, 2024): true online TD(λ) with tuned step sizes.

    It learns as `TrueOnlineTD` does, with a step size for each feature. Each follows the gradient
    of the error, where p is a trace of how past predictions depend on it, and `eta` bounds how much
    one update may correct:

        overshoot = max(1, Σ alpha x² / eta)
        e ← gamma lam e + (1 - gamma lam e · x) alpha x / overshoot
        log alpha ← log alpha + theta δ p / alpha

    Within an episode, each `x` should be the last step's `x_next`.

    Attributes:
        gamma: The discount, unless a transition has its own.
        lam: The trace decays by `gamma * lam` a step.
        init_alpha: The first step size of every feature.
        theta: The meta step size.
        eta: The bound on each step size, and on `sum(alpha * x**2)` in an update.
        decay: Where the bound acts, step sizes shrink by `decay ** (x**2)`.

    Examples:
        >>> import numpy as np
        >>> from jaxrl.algorithms import td
        >>> x = np.ones((2000, 1))  # one state, which pays 1 at every step
        >>> learner = td.SwiftTD(gamma=0.5, lam=0.9)
        >>> stream = td.Transition(x, np.ones(2000), x)
        >>> state, info = learner.run(learner.init(1), stream)
        >>> print(f"{learner.predict(state, x[0]):.2f}")  # 1 / (1 - gamma)
        2.00
    """

    init_alpha: float = 0.01
    theta: float = 1e-3
    eta: float = 0.1
    decay: float = 0.999

    def _validate(self) -> None:
        super()._validate()
        for name in ("init_alpha", "eta", "decay"):
            check_rate(name, getattr(self, name), positive=True)
        check_rate("theta", self.theta)
        check_number("decay", self.decay, high=1)

    def _init(self, num_features: int, num_active: int | None) -> SwiftTDState:
        log_alpha = jnp.log(jnp.minimum(self.init_alpha, self.eta))
        zeros = functools.partial(jnp.zeros, num_features)
        return SwiftTDState(
            weights=zeros(),
            log_alpha=zeros() + log_alpha,
            trace=zeros(),
            trace_slope=zeros(),
            meta_trace=zeros(),
            old_meta_trace=zeros(),
            value_slope=zeros(),
            old_value=jnp.zeros(()),
        )

    def _learn(self, state: SwiftTDState, x: Vector, step: Step) -> tuple[SwiftTDState, Array]:
        overshoot = jnp.maximum(dot(state.alpha, x * x) / self.eta, 1)
        increment = state.alpha * x / overshoot
        trace, overlap = traces.advance_dutch(state.trace, x, increment, step.decay)

        old_slope = state.old_meta_trace * x
        value_slope = step.decay * state.value_slope + old_slope
        trace_slope = step.decay * state.trace_slope
        trace_slope += increment * (1 - overlap - trace_slope * x)
        meta_trace = state.meta_trace * (1 - increment * x) - old_slope * (trace - increment)

        # The derivatives do not hold across the bound, so they start afresh.
        bounded = overshoot > 1
        old_meta_trace, meta_trace, trace_slope = (
            jnp.where(bounded, 0, slope) for slope in (state.meta_trace, meta_trace, trace_slope)
        )
        log_alpha = state.log_alpha + jnp.where(bounded, x * x * jnp.log(self.decay), 0)
        log_alpha = jnp.maximum(log_alpha, LOG_FLOOR)
        log_alpha += self.theta * jnp.exp(-log_alpha) * step.td_error * value_slope
        learnt = state.replace(
            weights=state.weights + dutch_change(trace, increment, step, state.old_value),
            log_alpha=jnp.clip(log_alpha, LOG_FLOOR, jnp.log(self.eta)),
            trace=trace,
            trace_slope=trace_slope,
            meta_trace=meta_trace + dutch_change(trace_slope, increment, step, state.old_value),
            old_meta_trace=old_meta_trace,
            value_slope=value_slope,
            old_value=step.next_value,
        )
        return select(step.usable, learnt, state), overshoot
