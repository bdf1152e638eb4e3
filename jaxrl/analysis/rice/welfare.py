"""Weights on the regions' returns, and what money is worth to each region."""

from typing import Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from jaxrl.core.checks import check_choice, check_number
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import jit
from jaxrl.envs.rice import Rice
from jaxrl.envs.rice.calibration import PerRegion
from jaxrl.envs.rice.economy import Shock
from jaxrl.envs.rice.episodes import Choices, constant_choices, discounted_returns, follow

Weighting = Literal["equal", "population", "negishi"]
WEIGHTINGS = get_args(Weighting)
_USUAL_SAVINGS = 0.25


def business_as_usual(env: Rice) -> Choices:
    """Every region saves a quarter, and none mitigates, trades or agrees to anything."""
    return constant_choices(env, _USUAL_SAVINGS, 0)


def welfare_weights(
    env: Rice, weights: Weighting | ArrayLike = "equal", discount_rate: float = 0.0
) -> PerRegion:
    """A weight for each region's return, with a mean of 1.

    "population" follows the population at the start. "negishi" is the inverse of what money is
    worth to the region under business as usual, so that moving money gains a planner nothing.
    Numbers of your own are only scaled.
    """
    regions = env.num_players
    if isinstance(weights, str):
        check_choice("weights", weights, WEIGHTINGS)
        if weights == "negishi":
            weights = 1 / value_of_money(env, business_as_usual(env), discount_rate)
        else:
            weights = jnp.ones(regions) * (weights == "equal" or env.calibration.initial_labor)
        return weights / weights.mean()
    check_number("each of weights", weights)
    if np.shape(weights) != (regions,) or not np.any(weights):
        raise InputError(f"weights needs {regions} numbers, one for each region, and not all 0")
    return jnp.asarray(weights, float) / np.mean(weights)


@jit
def value_of_money(env: Rice, choices: Choices, discount_rate: float) -> PerRegion:
    """The slope of each region's return in a gift of one share of world output in every period."""
    world_output = follow(env, choices).gross_output.sum(1, keepdims=True)

    def returns(shares: Array) -> Array:
        gifts = Shock(jnp.zeros(len(world_output)), shares * world_output)
        return discounted_returns(env, follow(env, choices, gifts), discount_rate)

    return jax.jvp(returns, (jnp.zeros(env.num_players),), (jnp.ones(env.num_players),))[1]
