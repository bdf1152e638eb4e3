"""The swappable parts of the model. Each is a pytree of numbers, so `grad` and `vmap` reach them.

Unless it says otherwise, a part sees the state from before the period.
"""

from typing import TYPE_CHECKING, Any, ClassVar

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxrl.core.errors import InputError
from jaxrl.core.pytree import Polymorphic, is_traced
from jaxrl.envs.rice.calibration import PerRegion, Scalar
from jaxrl.envs.rice.state import PerPair, RiceState

if TYPE_CHECKING:
    from jaxrl.envs.rice.env import Rice

FITTED_PERIOD_YEARS = 5
Temperatures = Float[Array, "2"]  # °C above preindustrial: air, ocean
CarbonMasses = Float[Array, "3"]  # GtC: air, upper ocean, lower ocean


class Part(Polymorphic):
    def validate(self, env: "Rice") -> None:
        """Raise `InputError` for a bad setting. `jaxrl.make` calls it, and may pass tracers."""


class GrowthModel(Part):
    """How people and technology change."""

    def __call__(self, env: "Rice", state: RiceState) -> tuple[PerRegion, PerRegion, PerRegion]:
        """Labour, productivity and carbon intensity one period on."""
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class DamageModel(Part):
    """What warming does to production."""

    def __call__(self, env: "Rice", state: RiceState) -> PerRegion:
        """The share of production that survives: `[regions]`, or one number for all."""
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class AbatementModel(Part):
    """What cutting emissions costs."""

    def mitigation(self, env: "Rice", state: RiceState, chosen: PerRegion) -> PerRegion:
        """The share of emissions that the `chosen` rate removes. By default, that rate."""
        return chosen

    def __call__(
        self, env: "Rice", state: RiceState, mitigation: PerRegion, full_cost: PerRegion
    ) -> PerRegion:
        """The share of production that `mitigation` takes. `full_cost` is that at a rate of 1."""
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class TemperatureModel(Part):
    """From forcing to warming. Its memory, any pytree or None, is `state.temperature_memory`."""

    lags_carbon: ClassVar[bool] = True  # its forcing is that at the period's start, not at its end

    def start(self, env: "Rice") -> tuple[Temperatures, Any]:
        """The first temperatures and memory. By default, the calibration's and None."""
        numbers = env.calibration
        return _vector(numbers.initial_air_temperature, numbers.initial_ocean_temperature), None

    def __call__(self, env: "Rice", state: RiceState, forcing: Scalar) -> tuple[Temperatures, Any]:
        """Temperatures and memory one period on, under a total `forcing` in W/m²."""
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class CarbonModel(Part):
    """From emissions to carbon stocks. Its memory, any pytree or None, is `state.carbon_memory`."""

    def start(self, env: "Rice") -> tuple[CarbonMasses, Any]:
        """The first stocks and memory. By default, the calibration's and None."""
        numbers = env.calibration
        ocean = numbers.initial_upper_ocean_carbon, numbers.initial_lower_ocean_carbon
        return _vector(numbers.initial_air_carbon, *ocean), None

    def __call__(
        self, env: "Rice", state: RiceState, emissions: Scalar
    ) -> tuple[CarbonMasses, Any]:
        """Stocks and memory one period on, given the world's `emissions` in GtCO2 a year."""
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class WelfareModel(Part):
    """What a period is worth to each region, where that is not its utility alone."""

    def __call__(self, env: "Rice", before: RiceState, after: RiceState) -> PerRegion:
        """The rewards of the period that leads from `before` to `after`."""
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class TransferModel(Part):
    """What regions pay each other out of the goods that they would consume at home."""

    def __call__(self, env: "Rice", before: RiceState, after: RiceState) -> PerPair:
        """`[payers, receivers]`, in trillion USD a year. A negative payment goes the other way.

        `after` has this period's rates, output, emissions and trade, but not yet its consumption.
        """
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


def check_fitted_period(part: Part, env: "Rice") -> None:
    years = env.calibration.period_years
    if not is_traced(years) and years != FITTED_PERIOD_YEARS:
        raise InputError(
            f"{type(part).__name__} needs periods of {FITTED_PERIOD_YEARS} years, "
            f"but xDelta (period_years) is {years}"
        )


def _vector(*values: Scalar) -> Array:
    return jnp.array(values, float)
