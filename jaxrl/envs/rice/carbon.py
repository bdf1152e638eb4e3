"""The built-in carbon cycles."""

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from jaxrl.core.checks import check_number
from jaxrl.core.errors import InputError
from jaxrl.core.fusion import sum_rows
from jaxrl.envs.rice.calibration import Scalar
from jaxrl.envs.rice.parts import (
    FITTED_PERIOD_YEARS,
    CarbonMasses,
    CarbonModel,
    check_fitted_period,
)
from jaxrl.envs.rice.state import RiceState

if TYPE_CHECKING:
    from jaxrl.envs.rice.env import Rice

_RESPONSE_HORIZON = 100  # years over which a pulse's airborne share is integrated
_STRETCH_RANGE = (0.01, 100.0)
_NEWTON_STEPS = 6


class DiceCarbon(CarbonModel):
    """The original's: a linear map of three stocks, from the calibration."""

    def __call__(
        self, env: "Rice", state: RiceState, emissions: Scalar
    ) -> tuple[CarbonMasses, Any]:
        numbers = env.calibration
        mixed = sum_rows(state.carbon_mass[:, None] * numbers.carbon_transfer.T)
        return mixed + numbers.carbon_per_emission * emissions, None


class Reservoirs(struct.PyTreeNode):
    """The memory of the FaIR carbon cycles."""

    excess: Float[Array, " reservoirs"]  # GtC in the air, above preindustrial
    emitted: Scalar  # GtC so far, a period behind
    last_emissions: Scalar  # GtCO2 a year
    stretch: Scalar  # the factor on all lifetimes in the last period


class FaIRCarbon(CarbonModel):
    """FaIR: emissions decay from four reservoirs, more slowly as sinks fill and the air warms.

    It tracks the air alone, so after the first period all of `state.carbon_mass` is the air's.

    Attributes:
        shares: The part of an emission that each reservoir takes.
        lifetimes: In years, before they are stretched.
        initial_excess: In GtC.
        initial_emitted: Emitted before the start, in GtC.
        initial_emissions: In the period before the start, in GtCO2 a year.
        base_response: The airborne share of a preindustrial pulse, summed over 100 years.
        response_per_uptake, response_per_warming: Its rise in years, per GtC in sinks and per °C.
    """

    shares: tuple[float, ...] = (0.217, 0.224, 0.282, 0.276)
    lifetimes: tuple[float, ...] = (1e7, 394.4, 36.54, 4.304)
    initial_excess: tuple[float, ...] = (127.159, 93.313, 37.840, 7.721)
    initial_emitted: float = 597.0
    initial_emissions: float = 38.45
    base_response: float = 35.0
    response_per_uptake: float = 0.019
    response_per_warming: float = 4.165

    def start(self, env: "Rice") -> tuple[CarbonMasses, Reservoirs]:
        values = self.initial_excess, self.initial_emitted, self.initial_emissions, 1
        return super().start(env)[0], Reservoirs(*(jnp.array(value, float) for value in values))

    def __call__(
        self, env: "Rice", state: RiceState, emissions: Scalar
    ) -> tuple[CarbonMasses, Reservoirs]:
        memory: Reservoirs = state.carbon_memory
        to_carbon = env.calibration.carbon_per_emission[0]  # GtC a period, per GtCO2 a year
        stretch = self._stretch(memory.emitted - memory.excess.sum(), state.temperature[0])
        lifetimes = stretch * jnp.array(self.lifetimes)
        inflow = jnp.array(self.shares) * to_carbon * emissions / FITTED_PERIOD_YEARS
        kept = memory.excess * jnp.exp(-FITTED_PERIOD_YEARS / lifetimes)
        excess = kept + inflow * self._years_of_inflow_left(lifetimes)
        # Upstream counts the land emissions of all regions but one a second time.
        counted = memory.last_emissions + (env.num_players - 1) * state.land_emissions
        memory = Reservoirs(excess, memory.emitted + to_carbon * counted, emissions, stretch)
        return jnp.full(3, env.calibration.preindustrial_carbon + excess.sum()), memory

    def validate(self, env: "Rice") -> None:
        check_fitted_period(self, env)
        if not len(self.shares) == len(self.lifetimes) == len(self.initial_excess):
            raise InputError("carbon.shares, lifetimes and initial_excess must be equally long")
        check_number("carbon.shares", self.shares, high=1)
        check_number("carbon.lifetimes", self.lifetimes, low=1e-3, high=1e12)

    def _years_of_inflow_left(self, lifetimes: Array) -> Array:
        ages = jnp.arange(1, FITTED_PERIOD_YEARS + 1)[:, None]
        return jnp.exp(-ages / lifetimes).sum(0)

    def _stretch(self, uptake: Scalar, warming: Scalar) -> Scalar:
        """The factor on lifetimes that gives a pulse the response that the climate calls for."""
        wanted = self.base_response + self.response_per_uptake * uptake
        wanted += self.response_per_warming * warming

        def newton(log_stretch: Array) -> Array:
            lifetimes = jnp.exp(log_stretch) * jnp.array(self.lifetimes)
            airborne = _integral(lifetimes, _RESPONSE_HORIZON)
            slopes = airborne - _RESPONSE_HORIZON * jnp.exp(-_RESPONSE_HORIZON / lifetimes)
            response, slope = (jnp.array(self.shares) * jnp.stack([airborne, slopes])).sum(1)
            moved = log_stretch + (wanted - response) / slope
            return jnp.clip(moved, *jnp.log(jnp.array(_STRETCH_RANGE)))

        root = jax.lax.fori_loop(0, _NEWTON_STEPS, lambda _, x: newton(x), jnp.zeros(()))
        # At the root, one more step has the derivative that the implicit function theorem gives.
        return jnp.exp(newton(jax.lax.stop_gradient(root)))


class DFaIRCarbon(FaIRCarbon):
    """DICE-2023's form of `FaIRCarbon`: emissions flow in evenly, not once a year."""

    def _years_of_inflow_left(self, lifetimes: Array) -> Array:
        return _integral(lifetimes, FITTED_PERIOD_YEARS)


class AR5Carbon(FaIRCarbon):
    """`FaIRCarbon` with fixed lifetimes: the impulse response of the IPCC's fifth report."""

    def _stretch(self, uptake: Scalar, warming: Scalar) -> Scalar:
        return jnp.ones(())


def _integral(lifetimes: Array, years: int) -> Array:
    """Of `exp(-t / lifetime)` from 0 to `years`. The longest lifetime needs `expm1` in float32."""
    return -lifetimes * jnp.expm1(-years / lifetimes)
