"""Autostep for supervised targets (Mahmood, Sutton, Degris and Pilarski, 2012)."""

import jax.numpy as jnp

from jaxrl.algorithms.td.learner import Learner, begin_dense, check_rate
from jaxrl.algorithms.td.numerics import dot
from jaxrl.algorithms.td.traces import Vector
from jaxrl.algorithms.td.transition import LearnerState, TDInfo, Transition
from jaxrl.core.pytree import select

FLOOR = 1e-6  # of step sizes


class AutostepState(LearnerState):
    """The state of `Autostep`. The fields are those of `AutostepTDState`."""

    weights: Vector
    alpha: Vector
    meta_trace: Vector
    normalizer: Vector


class Autostep(Learner, kw_only=True):
    """Autostep (Mahmood, Sutton, Degris and Pilarski, 2012): regression of `reward` on `x`.

    It has RLPark's defaults, and reads nothing else of a transition. With the weights w, the meta
    trace h and the normaliser n, a step is, for each feature:

        δ = reward - w · x
        n ← max(|δ x h|, n + alpha x² (|δ x h| - n) / tau)
        alpha ← alpha exp(mu δ x h / n)
        alpha ← alpha / max(1, Σ alpha x²)
        h ← h (1 - alpha x²) + alpha δ x
        w ← w + alpha δ x

    Attributes:
        init_alpha: The first step size of every feature.
        mu: The meta step size.
        tau: The time scale of the normalisers.
        init_normalizer: The first normaliser.

    Examples:
        >>> import numpy as np
        >>> from jaxrl.algorithms import td
        >>> x, learner = np.random.default_rng(0).normal(size=(500, 2)), td.Autostep()
        >>> state, info = learner.run(learner.init(2), td.Transition(x, x @ [3, -1], None))
        >>> print(state.weights.round(2))
        [ 3. -1.]
    """

    init_alpha: float = 1.0
    mu: float = 0.01
    tau: float = 10_000.0
    init_normalizer: float = 1.0

    def _validate(self) -> None:
        check_rate("init_alpha", self.init_alpha, positive=True)
        check_rate("mu", self.mu)
        check_rate("tau", self.tau, positive=True)
        check_rate("init_normalizer", self.init_normalizer)

    def _init(self, num_features: int, num_active: int | None) -> AutostepState:
        values = 0, self.init_alpha, 0, self.init_normalizer
        return AutostepState(*(jnp.full(num_features, value, float) for value in values))

    def _update(self, state: AutostepState, data: Transition) -> tuple[AutostepState, TDInfo]:
        x, step = begin_dense(state, Transition(data.x, data.reward, None), gamma=0, lam=0)
        signal, activity = step.td_error * x, x * x
        gradient = signal * state.meta_trace
        size = jnp.abs(gradient)
        forgetting = jnp.where(signal != 0, state.alpha * activity / self.tau, 0)
        normalizer = jnp.maximum(size, state.normalizer + forgetting * (size - state.normalizer))
        growth = jnp.exp(self.mu * gradient / jnp.where(normalizer > 0, normalizer, 1))
        alpha = jnp.maximum(state.alpha * growth, FLOOR)
        overshoot = jnp.maximum(dot(alpha, activity), 1)
        alpha /= overshoot
        learnt = state.replace(
            weights=state.weights + alpha * signal,
            alpha=alpha,
            meta_trace=state.meta_trace * (1 - alpha * activity) + alpha * signal,
            normalizer=normalizer,
        )
        return step.finish(select(step.usable, learnt, state), overshoot)
