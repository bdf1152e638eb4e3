"""The front of `rice-planner`, found by gradients."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxrl.algorithms.ascent import Search, solve
from jaxrl.algorithms.pgmorl import pareto_front
from jaxrl.core.checks import check_count
from jaxrl.core.errors import InputError
from jaxrl.envs.rice import RicePlanner
from jaxrl.envs.rice.actions import DomesticRates
from jaxrl.envs.rice.episodes import simulate
from jaxrl.envs.rice.scores import temperature_rise

_PENALTY = 100  # on the square of a missed climate target
_OVERSHOOT = 0.05  # the penalty is soft, so the last target lies beyond reach


def gradient_front(
    env: RicePlanner, *, num_points: int = 100, steps: int = 1000
) -> Float[np.ndarray, "points 2"]:
    """The climate and economic index of the best plans, in rising order of the first.

    For each of `num_points` evenly spaced targets of the first, `steps` steps of gradient ascent on
    the rates of all periods raise the second. Weighing the two would miss the part of the front
    that is not convex. Points that another dominates or repeats are left out.
    """
    if not isinstance(env, RicePlanner):
        raise InputError('gradient_front needs the env from jaxrl.make("rice-planner")')
    check_count("num_points", num_points, low=2, high=10_000)
    corners = np.array([[env.max_rate, 0], [0, env.max_rate]])
    plans = np.zeros((num_points, env.max_steps, *env.action_space.shape))
    plans[0], plans[1] = corners
    worst, best = np.asarray(_indices(env, plans))[:2, 0]
    search = _Targets(env, jnp.linspace(worst, best + _OVERSHOOT, num_points))
    return pareto_front(_indices(env, env.max_rate * solve(search, steps).best_point))


class _Targets(Search):
    """A point holds each target's actions, as shares of the top rate."""

    env: RicePlanner
    targets: Float[Array, " points"]

    def start(self) -> Array:
        return jnp.full((len(self.targets), self.env.max_steps, *self.env.action_space.shape), 0.5)

    def payoffs(self, point: Array) -> Array:
        climate, economy = _indices(self.env, self.env.max_rate * point).T
        return economy - _PENALTY * jnp.maximum(self.targets - climate, 0) ** 2

    @property
    def step_size(self) -> float:
        return 0.1


@jax.jit
def _indices(env: RicePlanner, plans: ArrayLike) -> Float[Array, "plans 2"]:
    def play(plan: Array) -> Array:
        rates = plan.reshape(env.max_steps, -1, 2) * jnp.ones((env.world.num_players, 1))
        states = simulate(env.world, DomesticRates(rates[..., 0], rates[..., 1]))
        rise = temperature_rise(env.world, states)
        return jnp.stack(env.anchors.indices(rise, states.gross_output.sum()))

    return jax.vmap(play)(jnp.asarray(plans))
