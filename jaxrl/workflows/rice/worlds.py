"""The settings of uncertain worlds, which `ensemble` and `coalitions` share."""

import dataclasses
import warnings

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl.analysis.rice import uncertainty
from jaxrl.core.checks import check_choice, check_number
from jaxrl.core.errors import InputError
from jaxrl.envs.rice import Rice
from jaxrl.envs.rice.calibration import PARAMETERS
from jaxrl.workflows.workflow import RunConfig

_MAX_SPREAD = 2.0
_MAX_CLIMATE_SPREAD = 0.5  # with more, a low draw can make the temperature models oscillate
# A factor on the calendar, or on a matrix that must conserve what it moves, has no meaning.
_FIXED = {"start_year", "num_periods", "period_years", "heat_transfer", "carbon_transfer"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class WorldsConfig(RunConfig):
    """How uncertain the parameters are.

    Attributes:
        climate_spread: Of the equilibrium climate sensitivity.
        damage_spread: Of the harm that a given warming does.
        growth_spread: Of productivity growth, with one factor for all regions.
        other_spreads: Of any other fields of the calibration, as pairs of name and spread.
    """

    climate_spread: float = 0.264
    damage_spread: float = 0.5
    growth_spread: float = 0.25
    other_spreads: dict[str, float] = dataclasses.field(default_factory=dict)


def worlds_of(config: WorldsConfig, env: Rice) -> uncertainty.Worlds:
    spreads = _spreads(config)
    sizes = jnp.array(list(spreads.values()), float)
    return uncertainty.Worlds(env, tuple(spreads), sizes, jax.random.key(config.seed))


def _spreads(config: WorldsConfig) -> dict[str, float]:
    """The spreads above 0, by the name of their parameter."""
    for name in config.other_spreads:
        check_choice("each name in other_spreads", name, sorted(PARAMETERS.keys() - _FIXED))
    named = config.climate_spread, config.damage_spread, config.growth_spread
    spreads = dict(zip(uncertainty.PLACES, named, strict=True)) | config.other_spreads
    for name, spread in spreads.items():
        most = _MAX_CLIMATE_SPREAD if name == "climate_sensitivity" else _MAX_SPREAD
        check_number(f"the spread of {name}", spread, high=most)
    if not any(spreads.values()):
        raise InputError("every spread is 0, so all worlds would be the same")
    return {name: spread for name, spread in spreads.items() if spread}


def check(config: WorldsConfig, env: Rice) -> None:
    """Raise `InputError` for a bad spread, and warn of one that can have no effect."""
    _spreads(config)
    for name in config.other_spreads:
        if not np.any(getattr(env.calibration, name)):
            warnings.warn(f"{name} is 0, so a factor on it changes nothing", stacklevel=3)
