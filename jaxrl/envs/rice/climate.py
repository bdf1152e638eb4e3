"""What drives the climate besides industry, and the forcing that results."""

import jax.numpy as jnp
from jaxtyping import Array

from jaxrl.envs.rice.calibration import Calibration, Scalar
from jaxrl.envs.rice.numerics import power


def exogenous_forcing(calibration: Calibration, elapsed: Array) -> Scalar:
    """Forcing by other gases than CO2, in W/m², after `elapsed` whole periods."""
    rise = calibration.final_exogenous_forcing - calibration.initial_exogenous_forcing
    so_far = rise * elapsed / calibration.forcing_ramp_periods
    return calibration.initial_exogenous_forcing + jnp.minimum(rise, so_far)


def carbon_forcing(calibration: Calibration, air_carbon: Scalar) -> Scalar:
    """Forcing by CO2, in W/m²."""
    return calibration.doubling_forcing * jnp.log2(air_carbon / calibration.preindustrial_carbon)


def land_emissions(calibration: Calibration, elapsed: Array) -> Scalar:
    """Each region's equal share of the emissions from land use, in GtCO2 a year."""
    remaining = power(1 - calibration.land_emissions_decline, elapsed)
    return calibration.initial_land_emissions * remaining / calibration.num_regions
