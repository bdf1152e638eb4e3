"""Gradient TD methods, which stay stable off-policy, and an online estimate of their error."""

from typing import Any

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Float, Int

from jaxrl.algorithms.td import traces
from jaxrl.algorithms.td.learner import TDLearner, begin_dense, check_rate
from jaxrl.algorithms.td.numerics import dot
from jaxrl.algorithms.td.traces import Accumulating, TraceKind, Vector
from jaxrl.algorithms.td.transition import LearnerState, Step, TDInfo, Transition
from jaxrl.core.checks import check_number

_ERROR_STEP = 0.1  # the estimate's step size, times the largest squared length of `x`


class ErrorEstimate(struct.PyTreeNode):
    """The mean squared projected Bellman error, online (White, Modayil and Sutton, 2012).

    That error is `E[δ e] · h`, where `h` solves `E[x xᵀ] h = E[δ e]`. A learner's secondary weights
    will not do for `h`: they may be regularised, or too slow to follow.
    """

    weights: Vector
    longest: Float[Array, ""]  # the largest squared length of `x` so far
    mean: Float[Array, ""]  # a fading sum, which `mass` turns into a mean
    mass: Float[Array, ""]

    def update(self, x: Vector, signal: Vector, rate: Array) -> "ErrorEstimate":
        """`signal` is the TD error times the trace. With no `x`, signal or rate, nothing moves."""
        longest = jnp.maximum(self.longest, dot(x, x))
        alpha = _ERROR_STEP / jnp.where(longest > 0, longest, 1)
        return ErrorEstimate(
            weights=self.weights + alpha * (signal - dot(self.weights, x) * x),
            longest=longest,
            # The weights have not seen this step, so its noise is not squared into the mean.
            mean=self.mean + rate * (dot(signal, self.weights) - self.mean),
            mass=self.mass + rate * (1 - self.mass),
        )


class GTDState(LearnerState):
    """The state of `GTD` and `TDRC`. Each array is `[features]`.

    Attributes:
        weights: The prediction is their dot product with `x`.
        secondary_weights: They predict the TD error, and correct the update by it.
        trace: The eligibility trace, with the importance ratios multiplied in.
        recency: Each feature's rank in a `MaxLength` trace; otherwise None.
        estimate: What `estimate_error` reads.
    """

    weights: Vector
    secondary_weights: Vector
    trace: Vector
    recency: Int[Array, " features"] | None
    estimate: ErrorEstimate


class GTD(TDLearner, kw_only=True):
    """GTD(λ) (Maei, 2011), as in RLPark's `GTDLambda`. With `lam=0` it is also known as TDC.

    With the TD error δ, the trace e, weights w and secondary weights h, a step is:

        e ← rho (gamma lam e + x)
        w ← w + alpha (δ e - gamma (1 - lam) (e · h) x_next)
        h ← h + alpha eta (δ e - (x · h) x)

    Attributes:
        gamma: The discount, unless a transition has its own.
        lam: The trace decays by `gamma * lam` a step.
        alpha: The step size of the weights.
        eta: That of the secondary weights, as a multiple of `alpha`.
        trace: The kind of trace.
        threshold: Traces this close to 0 are dropped.
        error_steps: `estimate_error` is a mean over about this many steps.

    Examples:
        >>> import numpy as np
        >>> from jaxrl.algorithms import td
        >>> x = np.ones((2000, 1))  # one state, which pays 1 at every step
        >>> learner = td.GTD(gamma=0.5, lam=0.0, alpha=0.1)
        >>> stream = td.Transition(x, np.ones(2000), x, rho=np.tile([0.0, 2.0], 1000))
        >>> state, info = learner.run(learner.init(1), stream)
        >>> print(f"{learner.predict(state, x[0]):.2f}")  # 1 / (1 - gamma)
        2.00
    """

    alpha: float
    eta: float = 1.0
    trace: TraceKind = Accumulating()
    threshold: float = 0.0
    error_steps: float = 1000.0

    @property
    def _takes_ratios(self) -> bool:
        return True

    @property
    def _regularization(self) -> ArrayLike:
        return 0.0

    def _validate(self) -> None:
        super()._validate()
        for name in ("alpha", "eta", "error_steps"):
            check_rate(name, getattr(self, name))
        check_number("error_steps", self.error_steps, low=1)
        traces.validate(self.trace, self.threshold)

    def _init(self, num_features: int, num_active: int | None) -> GTDState:
        weights, secondary, trace, solution = (jnp.zeros(num_features) for _ in range(4))
        estimate = ErrorEstimate(solution, *(jnp.zeros(()) for _ in range(3)))
        recency = traces.initial_recency(self.trace, num_features)
        return GTDState(weights, secondary, trace, recency, estimate)

    def _update(self, state: Any, data: Transition) -> tuple[GTDState, TDInfo]:
        x, step = begin_dense(state, data, self.gamma, self.lam)
        x_next = jnp.asarray(0 if data.x_next is None else data.x_next, x.dtype)
        return step.finish(self._descend(state, x, jnp.where(step.usable, x_next, 0), step), 1.0)

    def _descend(self, state: GTDState, x: Vector, x_next: Vector, step: Step) -> GTDState:
        trace, recency = traces.advance_dense(
            self.trace, state.trace, state.recency, x, step.decay, self.threshold, step.rho
        )
        signal, secondary = step.td_error * trace, state.secondary_weights
        correction = step.discount * (1 - self.lam) * dot(trace, secondary) * x_next
        residual = signal - dot(x, secondary) * x - step.usable * self._regularization * secondary
        return state.replace(
            weights=state.weights + self.alpha * (signal - correction),
            secondary_weights=secondary + self.alpha * self.eta * residual,
            trace=trace,
            recency=recency,
            estimate=state.estimate.update(x, signal, step.usable / self.error_steps),
        )

    def _estimate_error(self, state: GTDState) -> Array:
        return jnp.sqrt(jnp.maximum(state.estimate.mean, 0) / state.estimate.mass)


class TDRC(GTD, kw_only=True):
    """TD with regularised corrections (Ghiassian et al., 2020), here with traces.

    It is `GTD` with secondary weights that decay, so it learns nearly as fast as `TD` does:

        h ← h + alpha eta (δ e - (x · h) x - beta h)

    Attributes:
        beta: The strength of that decay. 0 gives `GTD`.

    Examples:
        >>> import numpy as np
        >>> from jaxrl.algorithms import td
        >>> x = np.ones((2000, 1))  # one state, which pays 1 at every step
        >>> learner = td.TDRC(gamma=0.5, lam=0.0, alpha=0.1)
        >>> stream = td.Transition(x, np.ones(2000), x, rho=np.tile([0.0, 2.0], 1000))
        >>> state, info = learner.run(learner.init(1), stream)
        >>> print(f"{learner.predict(state, x[0]):.2f}")  # 1 / (1 - gamma)
        2.00
    """

    beta: float = 1.0

    @property
    def _regularization(self) -> ArrayLike:
        return self.beta

    def _validate(self) -> None:
        super()._validate()
        check_rate("beta", self.beta)
