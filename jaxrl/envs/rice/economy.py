"""One period of the regional economies, and with them of the climate."""

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array

from jaxrl.core.fusion import fence
from jaxrl.core.pytree import select
from jaxrl.envs.rice import climate, trade, transfers
from jaxrl.envs.rice.actions import DomesticRates, Rates
from jaxrl.envs.rice.calibration import Calibration, PerRegion, Scalar
from jaxrl.envs.rice.numerics import clip, isoelastic, log1p, power
from jaxrl.envs.rice.state import RiceState

if TYPE_CHECKING:
    from jaxrl.envs.rice.env import Rice


class Shock(NamedTuple):
    """Additions from outside the model, by which marginal values are measured."""

    emissions: Scalar  # GtCO2 a year
    home_goods: PerRegion  # trillion USD a year, consumed at once


def run_period(
    env: "Rice", state: RiceState, rates: Rates | DomesticRates, shock: Shock | None = None
) -> RiceState:
    """The state one period on. Each stage reads the stocks from before the period."""
    after = _produce(env, state, rates)
    after = _consume(env, state, after, rates, shock)
    after = _warm(env, state, after, shock)
    reward = after.utility if env.welfare is None else env.welfare(env, state, after)
    return after.replace(reward=reward.reshape(jnp.shape(state.reward)))


def _produce(env: "Rice", state: RiceState, rates: Rates | DomesticRates) -> RiceState:
    calibration = env.calibration
    elapsed, years = state.period, calibration.period_years
    billions = state.labor / 1000

    elasticity = calibration.capital_elasticity
    production = state.productivity * billions * power(state.capital / billions, elasticity)
    damages = env.damages(env, state)
    mitigation_cost = _mitigation_cost(calibration, state.intensity, elapsed)
    mitigation = env.abatement.mitigation(env, state, rates.mitigation)
    abatement_cost = env.abatement(env, state, mitigation, mitigation_cost)
    gross_output = damages * (1 - abatement_cost) * production
    investment = rates.savings * gross_output
    retention = power(1 - calibration.depreciation, years)
    land_emissions = climate.land_emissions(calibration, elapsed)
    labor, productivity, intensity = env.growth(env, state)

    return state.replace(
        terminated=elapsed + 1 >= calibration.num_periods,
        period=elapsed + 1,
        capital=retention * state.capital + years * investment,
        labor=labor,
        productivity=productivity,
        intensity=intensity,
        savings=rates.savings,
        mitigation=mitigation,
        production=production,
        damages=jnp.broadcast_to(damages, production.shape),
        mitigation_cost=mitigation_cost,
        abatement_cost=jnp.broadcast_to(abatement_cost, production.shape),
        gross_output=gross_output,
        investment=investment,
        capital_retention=jnp.broadcast_to(retention, production.shape),
        land_emissions=land_emissions,
        emissions=state.intensity * (1 - mitigation) * production + land_emissions,
    )


def _consume(
    env: "Rice",
    state: RiceState,
    after: RiceState,
    rates: Rates | DomesticRates,
    shock: Shock | None,
) -> RiceState:
    calibration, years = env.calibration, env.calibration.period_years
    gift = 0 if shock is None else shock.home_goods
    if isinstance(rates, Rates):
        balance = (1 + env.interest_rate) * state.balance
        credit = trade.credit(balance, calibration.initial_capital, env.debt_multiplier)
        flows = trade.clear_market(rates, after.gross_output, credit)
        # A finished state keeps its imports. Reading them as `step` stores them saves a second
        # matrix, and lets the observation share their sum.
        imports = select(state.done, state.imports, flows.imports)
        after = after.replace(
            balance=balance + years * (flows.exports - fence(imports.sum(1))),
            export_limit=rates.export_limit,
            tariffs=rates.tariffs,
            imports=flows.imports,
        )
        home_goods = flows.domestic_consumption + gift
        if env.tariff_revenue is not None:
            revenue = env.tariff_revenue(env, imports * state.tariffs)
            after, home_goods = after.replace(tariff_revenue=revenue), home_goods + revenue
    else:
        home_goods = after.gross_output * (1 - rates.savings) + gift
    if transfers.has_transfers(env):
        receipts = transfers.net_receipts(env, state, after, home_goods)
        after, home_goods = after.replace(transfers=receipts), home_goods + receipts
    if isinstance(rates, Rates):
        flows = flows._replace(imports=imports, domestic_consumption=home_goods)
        consumption = trade.consumption(flows, state.tariffs, env.home_preference)
    else:
        consumption = env.home_preference**2 * clip(home_goods, 0, jnp.inf)

    billions = state.labor / 1000
    utility = billions * isoelastic(log1p(consumption / billions), calibration.utility_elasticity)
    discount = power(1 + calibration.time_preference, -years * after.period)
    return after.replace(
        consumption=consumption, utility=utility, social_welfare=utility * discount
    )


def _warm(env: "Rice", state: RiceState, after: RiceState, shock: Shock | None) -> RiceState:
    emissions = after.emissions.sum() + (0 if shock is None else shock.emissions)
    carbon_mass, carbon_memory = env.carbon(env, state, emissions)
    lags = env.temperature.lags_carbon
    period, carbon = (state.period, state.carbon_mass) if lags else (after.period, carbon_mass)
    exogenous = climate.exogenous_forcing(env.calibration, period)
    forcing = climate.carbon_forcing(env.calibration, carbon[0]) + exogenous
    temperature, temperature_memory = env.temperature(env, state, forcing)
    return after.replace(
        exogenous_forcing=exogenous,
        temperature=temperature,
        temperature_memory=temperature_memory,
        carbon_mass=carbon_mass,
        carbon_memory=carbon_memory,
    )


def _mitigation_cost(calibration: Calibration, intensity: PerRegion, elapsed: Array) -> PerRegion:
    price = calibration.backstop_price * power(1 - calibration.backstop_price_decline, elapsed)
    return price / (1000 * calibration.abatement_exponent) * intensity
