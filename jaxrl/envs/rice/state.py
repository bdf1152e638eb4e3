"""The state of a RICE-N episode."""

from typing import Any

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
    # Each of the rest is None unless the env's protocol or parts use it.
    promises: PerPair | None
    requests: PerPair | None
    decisions: PerPair | None
    talks: Any = None
    temperature_memory: Any = None
    carbon_memory: Any = None
    transfers: PerRegion | None = None  # received less paid
    tariff_revenue: PerRegion | None = None  # received


def initial_state(
    calibration: Calibration, temperature: tuple[Array, Any], carbon: tuple[Array, Any]
) -> RiceState:
    """The state before any talks, from what the two climate models start with."""
    regions = calibration.num_regions
    zeros, pairs = jnp.zeros(regions), jnp.zeros((regions, regions))
    return RiceState(
        period=jnp.zeros((), int),
        temperature=jnp.asarray(temperature[0], float),
        temperature_memory=temperature[1],
        carbon_mass=jnp.asarray(carbon[0], float),
        carbon_memory=carbon[1],
        exogenous_forcing=jnp.zeros(()),
        land_emissions=jnp.zeros(()),
        capital=zeros + calibration.initial_capital,
        labor=zeros + calibration.initial_labor,
        productivity=zeros + calibration.initial_productivity,
        intensity=zeros + calibration.initial_intensity,
        balance=zeros,
        savings=zeros,
        mitigation=zeros + calibration.initial_mitigation,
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
        promises=None,
        requests=None,
        decisions=None,
    )
