"""The built-in temperature models.

In each, `sensitivity_scale` multiplies the equilibrium warming that a given forcing causes.
"""

from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
from jaxtyping import Array

from jaxrl.core.checks import check_number
from jaxrl.core.fusion import sum_rows
from jaxrl.envs.rice.calibration import Scalar
from jaxrl.envs.rice.parts import (
    FITTED_PERIOD_YEARS,
    TemperatureModel,
    Temperatures,
    check_fitted_period,
)
from jaxrl.envs.rice.state import RiceState

if TYPE_CHECKING:
    from jaxrl.envs.rice.env import Rice


class _Scalable(TemperatureModel):
    sensitivity_scale: float = 1.0

    def validate(self, env: "Rice") -> None:
        check_number("temperature.sensitivity_scale", self.sensitivity_scale, low=0.1, high=100)


class DiceTemperature(_Scalable):
    """The original's: a linear map of air and ocean temperatures, from the calibration."""

    def __call__(self, env: "Rice", state: RiceState, forcing: Scalar) -> tuple[Temperatures, Any]:
        transfer = env.calibration.heat_transfer
        # The heat that the air neither keeps nor trades with the ocean is lost to space.
        radiated = (1 - transfer[0].sum()) * state.temperature[0]
        retained = radiated * (1 - 1 / self.sensitivity_scale) * jnp.array([1, 0])
        mixed = sum_rows(state.temperature[:, None] * transfer.T)
        return mixed + env.calibration.warming_per_forcing * forcing + retained, None


class FaIRTemperature(_Scalable):
    """FaIR's two-layer energy balance, from 1.243 °C. As upstream, the air takes 4 steps a period.

    Attributes:
        climate_sensitivity: Equilibrium warming for doubled CO2, in °C.
        heat_exchange: Between the layers, in W/m² per °C.
        surface_capacity, ocean_capacity: In W years/m² per °C.
    """

    climate_sensitivity: float = 3.1
    heat_exchange: float = 0.73
    surface_capacity: float = 7.3
    ocean_capacity: float = 106.0
    initial_temperature: tuple[float, float] = (1.243, 0.324)

    def start(self, env: "Rice") -> tuple[Temperatures, Any]:
        return jnp.array(self.initial_temperature, float), None

    def __call__(self, env: "Rice", state: RiceState, forcing: Scalar) -> tuple[Temperatures, Any]:
        sensitivity = self.sensitivity_scale * self.climate_sensitivity
        feedback = env.calibration.doubling_forcing / sensitivity
        air, ocean = state.temperature
        absorbed = FITTED_PERIOD_YEARS * self.heat_exchange * (air - ocean)
        for _ in range(FITTED_PERIOD_YEARS - 1):
            imbalance = forcing - feedback * air - self.heat_exchange * (air - ocean)
            air += imbalance / self.surface_capacity
        return jnp.stack([air, ocean + absorbed / self.ocean_capacity]), None

    def validate(self, env: "Rice") -> None:
        super().validate(env)
        check_fitted_period(self, env)
        check_number("temperature.heat_exchange", self.heat_exchange, high=1e6)
        for name in ("climate_sensitivity", "surface_capacity", "ocean_capacity"):
            check_number(f"temperature.{name}", getattr(self, name), low=0.1, high=1e6)


class DFaIRTemperature(_Scalable):
    """DICE-2023's form of FaIR: a slow and a fast box, which are its memory, sum to the warming.

    It has no ocean: that temperature starts as the slow box's, and is 0 from then on.

    Attributes:
        response_years: Each box's time constant.
        warming_per_forcing: Each box's equilibrium, in °C per W/m².
        initial_boxes: In °C.
    """

    response_years: tuple[float, float] = (236.0, 4.07)
    warming_per_forcing: tuple[float, float] = (0.324, 0.44)
    initial_boxes: tuple[float, float] = (0.11541, 0.934127)

    def start(self, env: "Rice") -> tuple[Temperatures, Array]:
        boxes = jnp.array(self.initial_boxes, float)
        return jnp.stack([boxes.sum(), boxes[0]]), boxes

    def __call__(self, env: "Rice", state: RiceState, forcing: Scalar) -> tuple[Temperatures, Any]:
        equilibrium = self.sensitivity_scale * jnp.array(self.warming_per_forcing) * forcing
        closed = -jnp.expm1(-FITTED_PERIOD_YEARS / jnp.array(self.response_years))
        boxes = state.temperature_memory + closed * (equilibrium - state.temperature_memory)
        return boxes.sum() * jnp.array([1, 0]), boxes

    def validate(self, env: "Rice") -> None:
        super().validate(env)
        check_fitted_period(self, env)
        check_number("temperature.response_years", self.response_years, low=1e-3)
        check_number("temperature.warming_per_forcing", self.warming_per_forcing, high=1e6)
