"""From rewards to advantages and value targets, for every player and objective."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxrl.algorithms.ppo.state import Experience
from jaxrl.algorithms.returns import lambda_errors, live_mean
from jaxrl.core.moments import Moments


def generalized_advantages(
    experience: Experience, gamma: ArrayLike, lam: ArrayLike, bootstrap_truncation: bool
) -> Float[Array, "time envs seats objectives"]:
    """Generalised advantage estimation, or GAE (Schulman et al., 2016).

        δ[t] = reward[t] + gamma value[t + 1] - value[t]
        advantage[t] = δ[t] + gamma lam advantage[t + 1]

    That is the λ-return less the value, so DQN's targets share the recursion. `seats` counts the
    players who move in one step: all of them in a simultaneous game, and otherwise one.
    """
    return lambda_errors(experience, gamma, lam, bootstrap_truncation)[0]


def rescale_rewards(
    moments: Moments, reward: Array, discounted: Array, live: Bool[Array, "time envs"]
) -> tuple[Moments, Array]:
    """Divide each step's rewards by the deviation, up to that step, of the discounted sums."""

    def step(moments: Moments, row: tuple[Array, Array, Array]) -> tuple[Moments, Array]:
        reward, discounted, live = row
        moments = moments.absorb(discounted, live)
        return moments, moments.rescale(reward)

    return jax.lax.scan(step, moments, (reward, discounted, live))


def standardize(advantage: Float[Array, "time envs seats"], live: Array) -> Array:
    """To zero mean and unit sample deviation over the steps `[time, envs]` that are `live`."""
    count = live.sum() * advantage.shape[2]
    centered = advantage - live_mean(advantage, live)
    variance = live_mean(centered**2, live) * count / jnp.maximum(count - 1, 1)
    return centered / (jnp.sqrt(variance) + 1e-5)
