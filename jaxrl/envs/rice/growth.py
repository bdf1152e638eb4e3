"""The original's paths of labour, productivity and carbon intensity, which no action affects."""

from typing import TYPE_CHECKING

import jax.numpy as jnp

from jaxrl.envs.rice.calibration import BASE_PRODUCTIVITY_GROWTH, PerRegion
from jaxrl.envs.rice.numerics import exp, power
from jaxrl.envs.rice.parts import GrowthModel
from jaxrl.envs.rice.state import RiceState

if TYPE_CHECKING:
    from jaxrl.envs.rice.env import Rice


class RiceGrowth(GrowthModel):
    """Labour nears its long-run level, while growth and decarbonisation fade."""

    def __call__(self, env: "Rice", state: RiceState) -> tuple[PerRegion, PerRegion, PerRegion]:
        numbers = env.calibration
        room = (1 + numbers.long_run_labor) / (1 + state.labor)
        labor = state.labor * power(room, numbers.labor_convergence)
        growth = jnp.exp(BASE_PRODUCTIVITY_GROWTH) + productivity_growth(env, state)
        return labor, state.productivity * growth, next_intensity(env, state)


def productivity_growth(env: "Rice", state: RiceState) -> PerRegion:
    """The calibrated rate for this period."""
    numbers = env.calibration
    elapsed_years = numbers.period_years * state.period
    fading = exp(-numbers.productivity_growth_decline * elapsed_years)
    return numbers.productivity_growth * fading


def next_intensity(env: "Rice", state: RiceState) -> PerRegion:
    numbers = env.calibration
    fading = power(1 - numbers.decarbonization_decline, numbers.period_years * state.period)
    return state.intensity * exp(-numbers.decarbonization * fading * numbers.period_years)
