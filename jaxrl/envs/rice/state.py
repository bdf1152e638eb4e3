"""The state of a RICE-N episode."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxrl.core import State
from jaxrl.envs.rice.calibration import Calibration, PerRegion, Scalar

PerPair = Float[Array, "regions regions"]


class RiceState(State):
    """The world after the last step. Flows are those of the last period, and 0 before the first.

    Money is in trillion USD, flows are per year, and rates and shares run from 0 to 1. In a matrix
    the row is the region that acts. `reward` is `[regions]`.
    """

    period: Int[Array, ""]  # economy steps so far
    temperature: Float[Array, "2"]  # °C above preindustrial: air, ocean
    carbon_mass: Float[Array, "3"]  # GtC: air, upper ocean, lower ocean
    exogenous_forcing: Scalar  # W/m²
    land_emissions: Scalar  # GtCO2 a year, for each region

    capital: PerRegion
    labor: PerRegion  # millions
    productivity: PerRegion
    intensity: PerRegion  # GtCO2 per trillion USD of production
    balance: PerRegion  # accumulated exports less imports, with interest

    savings: PerRegion
    mitigation: PerRegion
    export_limit: PerRegion
    tariffs: PerPair  # in force from the next period
    imports: PerPair

    production: PerRegion
    damages: PerRegion  # the share of production that survives
    mitigation_cost: PerRegion  # the share of production that full mitigation would take
    abatement_cost: PerRegion  # the share that the chosen mitigation takes
    gross_output: PerRegion
    investment: PerRegion
    capital_retention: PerRegion  # the share of capital that outlasts a period
    consumption: PerRegion
    utility: PerRegion
    social_welfare: PerRegion  # utility, discounted to the start
    emissions: PerRegion  # GtCO2 a year, land included

    min_mitigation: PerRegion
    # These three are None without negotiation.
    promises: PerPair | None
    requests: PerPair | None
    decisions: PerPair | None


def initial_state(calibration: Calibration, negotiation: bool) -> RiceState:
    regions = calibration.num_regions
    zeros, pairs = jnp.zeros(regions), jnp.zeros((regions, regions))
    offers = pairs if negotiation else None
    return RiceState(
        period=jnp.zeros((), int),
        temperature=jnp.array(
            [calibration.initial_air_temperature, calibration.initial_ocean_temperature], float
        ),
        carbon_mass=jnp.array(
            [
                calibration.initial_air_carbon,
                calibration.initial_upper_ocean_carbon,
                calibration.initial_lower_ocean_carbon,
            ],
            float,
        ),
        exogenous_forcing=jnp.zeros(()),
        land_emissions=jnp.zeros(()),
        capital=zeros + calibration.initial_capital,
        labor=zeros + calibration.initial_labor,
        productivity=zeros + calibration.initial_productivity,
        intensity=zeros + calibration.initial_intensity,
        balance=zeros,
        savings=zeros,
        mitigation=zeros,
        export_limit=zeros,
        tariffs=pairs,
        imports=pairs,
        production=zeros,
        damages=zeros,
        mitigation_cost=zeros,
        abatement_cost=zeros,
        gross_output=zeros,
        investment=zeros,
        capital_retention=zeros,
        consumption=zeros,
        utility=zeros,
        social_welfare=zeros,
        emissions=zeros,
        min_mitigation=zeros,
        promises=offers,
        requests=offers,
        decisions=offers,
    )
