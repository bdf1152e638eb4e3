"""The shared climate: one period of temperature and of the carbon cycle."""

import jax.numpy as jnp
from jaxtyping import Array

from jaxrl.envs.rice.calibration import Calibration, Scalar
from jaxrl.envs.rice.numerics import power


def exogenous_forcing(calibration: Calibration, elapsed: Array) -> Scalar:
    """Forcing by other gases than CO2, in W/m², after `elapsed` whole periods."""
    rise = calibration.final_exogenous_forcing - calibration.initial_exogenous_forcing
    so_far = rise * elapsed / calibration.forcing_ramp_periods
    return calibration.initial_exogenous_forcing + jnp.minimum(rise, so_far)


def land_emissions(calibration: Calibration, elapsed: Array) -> Scalar:
    """Each region's equal share of the emissions from land use, in GtCO2 a year."""
    remaining = power(1 - calibration.land_emissions_decline, elapsed)
    return calibration.initial_land_emissions * remaining / calibration.num_regions


def next_temperature(
    calibration: Calibration, temperature: Array, carbon_mass: Array, other_forcing: Scalar
) -> Array:
    doublings = jnp.log2(carbon_mass[0] / calibration.preindustrial_carbon)
    forcing = calibration.doubling_forcing * doublings + other_forcing
    mixed = _transfer(calibration.heat_transfer, temperature)
    return mixed + calibration.warming_per_forcing * forcing


def next_carbon_mass(calibration: Calibration, carbon_mass: Array, emissions: Scalar) -> Array:
    mixed = _transfer(calibration.carbon_transfer, carbon_mass)
    return mixed + calibration.carbon_per_emission * emissions


def _transfer(matrix: Array, stocks: Array) -> Array:
    return jnp.matmul(matrix, stocks, precision="highest")
