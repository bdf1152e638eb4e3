"""RICE-N without negotiation in plain, vectorised NumPy: the baseline for one env.

The original is not a package, so it cannot be a peer here. It loops over regions in Python and is
much slower than this.
"""

import jax
import numpy as np

from jaxrl.envs.rice import Calibration


def play(calibration: Calibration, actions: np.ndarray, levels: int = 10) -> list[tuple]:
    """Each step's rewards `[regions]` and observation `[regions, features]`, in float64."""
    c = jax.tree.map(lambda leaf: np.asarray(leaf, float), calibration)
    regions, years = c.num_regions, c.period_years
    temperature = np.array([c.initial_air_temperature, c.initial_ocean_temperature])
    carbon = np.array(
        [c.initial_air_carbon, c.initial_upper_ocean_carbon, c.initial_lower_ocean_carbon]
    )
    capital, labor = c.initial_capital, c.initial_labor
    productivity, intensity = c.initial_productivity, c.initial_intensity
    balance, tariffs, steps = np.zeros(regions), np.zeros((regions, regions)), []
    for elapsed, rates in enumerate(actions / levels):
        savings, mitigation, export_limit = rates[:, :3].T
        billions, warming = labor / 1000, temperature[0]
        production = productivity * billions * (capital / billions) ** c.capital_elasticity
        harm = c.damage_linear * warming + c.damage_coefficient * warming**c.damage_exponent
        price = c.backstop_price * (1 - c.backstop_price_decline) ** elapsed
        full_cost = price / (1000 * c.abatement_exponent) * intensity
        cost = full_cost * mitigation**c.abatement_exponent
        output = (1 - cost) * production / (1 + harm)
        investment = savings * output

        balance = 1.1 * balance
        bids = rates[:, 3 + regions :] * (1 - np.eye(regions))
        credit = np.clip(1 + 10 * balance / c.initial_capital, 0, 1)
        wanted = bids * (output * credit / np.maximum(bids.sum(1), 1))[:, None]
        exports = np.minimum(wanted.sum(0), np.minimum(export_limit * output, output - investment))
        imports = wanted * exports / np.maximum(wanted.sum(0), 1e-300)
        home = np.sqrt(np.maximum(output - investment - exports, 0))
        foreign = np.sqrt(imports * (1 - tariffs)).sum(1) / (regions - 1)
        consumption = (home + foreign) ** 2 / 4
        curvature = 1 - c.utility_elasticity
        utility = billions * ((consumption / billions + 1) ** curvature - 1) / curvature
        welfare = utility / (1 + c.time_preference) ** (years * (elapsed + 1))
        balance = balance + years * (exports - imports.sum(1))
        tariffs = rates[:, 3 : 3 + regions]

        ramp = c.final_exogenous_forcing - c.initial_exogenous_forcing
        other = c.initial_exogenous_forcing + ramp * min(1, elapsed / c.forcing_ramp_periods)
        forcing = c.doubling_forcing * np.log2(carbon[0] / c.preindustrial_carbon) + other
        land = c.initial_land_emissions * (1 - c.land_emissions_decline) ** elapsed / regions
        emissions = (intensity * (1 - mitigation) * production + land).sum()
        temperature = c.heat_transfer @ temperature + c.warming_per_forcing * forcing
        carbon = c.carbon_transfer @ carbon + c.carbon_per_emission * emissions

        retention = (1 - c.depreciation) ** years
        capital = retention * capital + years * investment
        labor = labor * ((1 + c.long_run_labor) / (1 + labor)) ** c.labor_convergence
        growth = c.productivity_growth * np.exp(-c.productivity_growth_decline * years * elapsed)
        productivity = productivity * (np.exp(0.0033) + growth)
        cleaning = c.decarbonization * (1 - c.decarbonization_decline) ** (years * elapsed)
        intensity = intensity * np.exp(-cleaning * years)

        world = [temperature / 10, carbon / 1e4, [other, land, (elapsed + 1) / 100]]
        stocks = [capital / 1e4, retention, labor / 1e4]
        flows = [output / 1e3, investment / 1e3, consumption / 1e3, *rates[:, :3].T, balance / 1e3]
        shared = np.concatenate([*world, *stocks, *flows, tariffs.ravel() / 100])
        own = [productivity / 100, intensity * 10, full_cost, 1 / (1 + harm), cost]
        own += [production / 1e3, utility, welfare, utility]
        rows = [np.eye(regions), np.broadcast_to(shared, (regions, len(shared))), np.array(own).T]
        steps.append((utility, np.concatenate(rows, axis=1, dtype=np.float32)))
    return steps
