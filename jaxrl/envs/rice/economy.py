"""One period of the regional economies, and with them of the climate."""

from typing import TYPE_CHECKING

import jax.numpy as jnp
from jaxtyping import Array

from jaxrl.envs.rice import climate, trade
from jaxrl.envs.rice.actions import Rates
from jaxrl.envs.rice.calibration import BASE_PRODUCTIVITY_GROWTH, Calibration, PerRegion, Scalar
from jaxrl.envs.rice.numerics import isoelastic, power
from jaxrl.envs.rice.state import RiceState

if TYPE_CHECKING:
    from jaxrl.envs.rice.env import Rice


def run_period(env: "Rice", state: RiceState, rates: Rates) -> RiceState:
    """The state one period on. Everything on a right-hand side is from before the period."""
    calibration = env.calibration
    elapsed, years = state.period, calibration.period_years
    billions = state.labor / 1000

    elasticity = calibration.capital_elasticity
    production = state.productivity * billions * power(state.capital / billions, elasticity)
    harm = _climate_harm(calibration, state.temperature[0])
    mitigation_cost = _mitigation_cost(calibration, state.intensity, elapsed)
    abatement_cost = mitigation_cost * power(rates.mitigation, calibration.abatement_exponent)
    gross_output = (1 - abatement_cost) * production / (1 + harm)
    investment = rates.savings * gross_output

    balance = (1 + env.interest_rate) * state.balance
    credit = trade.credit(balance, calibration.initial_capital, env.debt_multiplier)
    flows = trade.clear_market(rates, gross_output, credit)
    consumption = trade.consumption(flows, state.tariffs, env.home_preference)
    utility = billions * isoelastic(
        jnp.log1p(consumption / billions), calibration.utility_elasticity
    )

    forcing = climate.exogenous_forcing(calibration, elapsed)
    land_emissions = climate.land_emissions(calibration, elapsed)
    emissions = state.intensity * (1 - rates.mitigation) * production + land_emissions
    retention = power(1 - calibration.depreciation, years)

    return state.replace(
        reward=utility,
        terminated=elapsed + 1 >= calibration.num_periods,
        period=elapsed + 1,
        temperature=climate.next_temperature(
            calibration, state.temperature, state.carbon_mass, forcing
        ),
        carbon_mass=climate.next_carbon_mass(calibration, state.carbon_mass, emissions.sum()),
        exogenous_forcing=forcing,
        land_emissions=land_emissions,
        capital=retention * state.capital + years * investment,
        labor=_next_labor(calibration, state.labor),
        productivity=state.productivity * _productivity_factor(calibration, years * elapsed),
        intensity=state.intensity * _intensity_factor(calibration, years * elapsed),
        balance=balance + years * (flows.exports - flows.imports.sum(1)),
        savings=rates.savings,
        mitigation=rates.mitigation,
        export_limit=rates.export_limit,
        tariffs=rates.tariffs,
        imports=flows.imports,
        production=production,
        damages=jnp.broadcast_to(1 / (1 + harm), utility.shape),
        mitigation_cost=mitigation_cost,
        abatement_cost=abatement_cost,
        gross_output=gross_output,
        investment=investment,
        capital_retention=jnp.broadcast_to(retention, utility.shape),
        consumption=consumption,
        utility=utility,
        social_welfare=utility * power(1 + calibration.time_preference, -years * (elapsed + 1)),
        emissions=emissions,
    )


def _climate_harm(calibration: Calibration, warming: Scalar) -> PerRegion:
    curved = calibration.damage_coefficient * power(abs(warming), calibration.damage_exponent)
    return calibration.damage_linear * warming + curved


def _mitigation_cost(calibration: Calibration, intensity: PerRegion, elapsed: Array) -> PerRegion:
    price = calibration.backstop_price * power(1 - calibration.backstop_price_decline, elapsed)
    return price / (1000 * calibration.abatement_exponent) * intensity


def _next_labor(calibration: Calibration, labor: PerRegion) -> PerRegion:
    room = (1 + calibration.long_run_labor) / (1 + labor)
    return labor * power(room, calibration.labor_convergence)


def _productivity_factor(calibration: Calibration, elapsed_years: Scalar) -> PerRegion:
    fading = jnp.exp(-calibration.productivity_growth_decline * elapsed_years)
    return jnp.exp(BASE_PRODUCTIVITY_GROWTH) + calibration.productivity_growth * fading


def _intensity_factor(calibration: Calibration, elapsed_years: Scalar) -> PerRegion:
    fading = power(1 - calibration.decarbonization_decline, elapsed_years)
    return jnp.exp(-calibration.decarbonization * fading * calibration.period_years)
