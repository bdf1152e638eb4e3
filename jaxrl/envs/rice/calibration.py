"""The numbers that define a RICE-N world, with their names in files and their limits."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from jaxrl.core.checks import check_count
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import is_traced

MAX_REGIONS = 1000
MAX_PERIODS = 1000
BASE_PRODUCTIVITY_GROWTH = 0.0033  # log growth a period, on top of the calibrated rate
_LARGEST = 1e30  # anything beyond is of no use in float32


@dataclasses.dataclass(frozen=True)
class Limits:
    """The values that a parameter may take."""

    wording: str
    low: float = -_LARGEST
    high: float = _LARGEST
    whole: bool = False

    def allow(self, value: Any) -> bool:
        value = np.asarray(value)
        inside = np.all((self.low <= value) & (value <= self.high))
        return bool(inside and (not self.whole or np.all(value % 1 == 0)))


_FINITE = Limits("a finite number")
_POSITIVE = Limits("above 0", low=1 / _LARGEST)
_NOT_NEGATIVE = Limits("0 or more", low=0)
_SHARE = Limits("from 0 to 1", low=0, high=1)
_DECLINE = Limits("below 1", high=1 - 1e-6)
_GROWTH = Limits("above -1", low=-1 + 1e-6)
_YEAR = Limits("a whole year", low=0, high=9999, whole=True)
_PERIODS = Limits(f"a whole number from 1 to {MAX_PERIODS}", low=1, high=MAX_PERIODS, whole=True)


@dataclasses.dataclass(frozen=True)
class Parameter:
    """A field of `Calibration` as files know it. One with no `default` must be in every CSV."""

    key: str
    limits: Limits
    default: Any = None
    regional: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.default is None else np.shape(self.default)


def _world(key: str, limits: Limits, default: Any, leaf: bool = True) -> Any:
    return struct.field(leaf, metadata={"parameter": Parameter(key, limits, default)})


def _regional(key: str, limits: Limits, default: float | None = None) -> Any:
    return struct.field(metadata={"parameter": Parameter(key, limits, default, regional=True)})


Scalar = Float[Array, ""]
PerRegion = Float[Array, " regions"]


class Calibration(struct.PyTreeNode):
    """A pytree of the model's parameters; get one from `load_calibration`.

    Money is in trillion USD, labour in millions, carbon in GtC, emissions in GtCO2 a year,
    temperature in °C and forcing in W/m². A regional field is `[regions]`, or one number for all.
    """

    region_names: tuple[str, ...] = struct.field(pytree_node=False)
    start_year: int = _world("xt_0", _YEAR, 2015, leaf=False)
    num_periods: int = _world("xN", _PERIODS, 20, leaf=False)
    period_years: Scalar = _world("xDelta", _POSITIVE, 5)

    initial_air_temperature: Scalar = _world("xT_AT_0", _FINITE, 0.85)
    initial_ocean_temperature: Scalar = _world("xT_LO_0", _FINITE, 0.0068)
    heat_transfer: Float[Array, "2 2"] = _world(
        "xPhi_T", _FINITE, [[0.8718, 0.0088], [0.025, 0.975]]
    )
    warming_per_forcing: Float[Array, "2"] = _world("xB_T", _FINITE, [0.1005, 0])
    doubling_forcing: Scalar = _world("xF_2x", _NOT_NEGATIVE, 3.6813)
    initial_exogenous_forcing: Scalar = _world("xf_0", _FINITE, 0.5)
    final_exogenous_forcing: Scalar = _world("xf_1", _FINITE, 1)
    forcing_ramp_periods: Scalar = _world("xt_f", _POSITIVE, 20)

    initial_air_carbon: Scalar = _world("xM_AT_0", _POSITIVE, 851)
    initial_upper_ocean_carbon: Scalar = _world("xM_UP_0", _NOT_NEGATIVE, 460)
    initial_lower_ocean_carbon: Scalar = _world("xM_LO_0", _NOT_NEGATIVE, 1740)
    preindustrial_carbon: Scalar = _world("xM_AT_1750", _POSITIVE, 588)
    carbon_transfer: Float[Array, "3 3"] = _world(
        "xPhi_M", _SHARE, [[0.88, 0.196, 0], [0.12, 0.797, 0.001465], [0, 0.007, 0.99853488]]
    )
    carbon_per_emission: Float[Array, "3"] = _world("xB_M", _NOT_NEGATIVE, [1.36388, 0, 0])
    initial_land_emissions: Scalar = _world("xE_L0", _FINITE, 2.6)
    land_emissions_decline: Scalar = _world("xdelta_EL", _DECLINE, 0.001)

    initial_productivity: PerRegion = _regional("xA_0", _POSITIVE)
    productivity_growth: PerRegion = _regional("xg_A", _GROWTH)
    productivity_growth_decline: PerRegion = _regional("xdelta_A", _FINITE)
    initial_capital: PerRegion = _regional("xK_0", _POSITIVE)
    capital_elasticity: PerRegion = _regional("xgamma", _SHARE, 0.3)
    depreciation: PerRegion = _regional("xdelta_K", Limits("from 0 to below 1", 0, 1 - 1e-6), 0.1)
    initial_labor: PerRegion = _regional("xL_0", _POSITIVE)
    long_run_labor: PerRegion = _regional("xL_a", _NOT_NEGATIVE)
    labor_convergence: PerRegion = _regional("xl_g", _FINITE)
    initial_intensity: PerRegion = _regional("xsigma_0", _NOT_NEGATIVE)
    decarbonization: PerRegion = _regional("xg_sigma", _FINITE, 0.0025)
    decarbonization_decline: PerRegion = _regional("xdelta_sigma", _DECLINE, 0.1)
    damage_linear: PerRegion = _regional("xa_1", _FINITE, 0)
    damage_coefficient: PerRegion = _regional("xa_2", _NOT_NEGATIVE, 0.00236)
    damage_exponent: PerRegion = _regional("xa_3", _POSITIVE, 2)
    backstop_price: PerRegion = _regional("xp_b", _NOT_NEGATIVE, 550)
    backstop_price_decline: PerRegion = _regional("xdelta_pb", _DECLINE, 0.001)
    abatement_exponent: PerRegion = _regional("xtheta_2", _POSITIVE, 2.6)
    utility_elasticity: PerRegion = _regional("xalpha", _NOT_NEGATIVE, 1.45)
    time_preference: PerRegion = _regional("xrho", _GROWTH, 0.015)
    initial_mitigation: PerRegion = struct.field(
        default=0.0, metadata={"parameter": Parameter("xmitigation_0", _SHARE, 0, regional=True)}
    )

    @property
    def num_regions(self) -> int:
        return len(self.region_names)


PARAMETERS: dict[str, Parameter] = {
    field.name: field.metadata["parameter"]
    for field in dataclasses.fields(Calibration)
    if field.metadata.get("parameter")
}


def calibration_of(regions: Mapping[str, Mapping[str, Any]]) -> Calibration:
    """NumPy leaves from each region's values by key. The first region speaks for the world."""
    fields: dict[str, Any] = {"region_names": tuple(regions)}
    for name, parameter in PARAMETERS.items():
        values = [region[parameter.key] for region in regions.values()]
        value = values if parameter.regional else values[0]
        fields[name] = int(values[0]) if parameter.limits.whole else np.array(value, float)
    return Calibration(**fields)


def check_calibration(calibration: Calibration) -> None:
    """Raise `InputError` for a field of the wrong shape or beyond its limits. Tracers pass."""
    check_count("the number of regions", calibration.num_regions, high=MAX_REGIONS)
    check_count("calibration.num_periods", calibration.num_periods, high=MAX_PERIODS)
    for name, parameter in PARAMETERS.items():
        value = getattr(calibration, name)
        shape = (calibration.num_regions,) if parameter.regional else parameter.shape
        if np.shape(value) not in (shape, parameter.shape):
            raise InputError(f"calibration.{name} must have shape {shape}, not {np.shape(value)}")
        if not is_traced(value) and not parameter.limits.allow(value):
            raise InputError(f"calibration.{name} must be {parameter.limits.wording}, not {value}")
    if not is_traced(calibration):
        check_horizon(calibration)


def labor_path(calibration: Calibration) -> np.ndarray:
    """`[periods, regions]`: the labour after each period, in millions, on the host."""
    numbers = jax.tree.map(lambda leaf: np.asarray(leaf, float), calibration)
    path = [numbers.initial_labor * np.ones(calibration.num_regions)]
    with np.errstate(all="ignore"):
        for _ in range(calibration.num_periods):
            gap = (1 + numbers.long_run_labor) / (1 + path[-1])
            path.append(path[-1] * gap**numbers.labor_convergence)
    return np.array(path[1:])


def check_horizon(calibration: Calibration) -> None:
    """Raise `InputError` if labour or productivity, which no action affects, would run away."""
    numbers = jax.tree.map(lambda leaf: np.asarray(leaf, float), calibration)
    productivity = numbers.initial_productivity * np.ones(calibration.num_regions)
    for period, labor in enumerate(labor_path(calibration)):
        with np.errstate(all="ignore"):
            fading = np.exp(-numbers.productivity_growth_decline * numbers.period_years * period)
            productivity *= np.exp(BASE_PRODUCTIVITY_GROWTH) + numbers.productivity_growth * fading
        for keys, values in (("xl_g", labor), ("xg_A and xdelta_A", productivity)):
            if not (sound := (values > 1e-15) & (values < 1e15)).all():
                name = calibration.region_names[sound.argmin()]
                raise InputError(
                    f"with its {keys}, region {name!r} grows or shrinks without bound; "
                    f"change that, or keep xN (num_periods) to {period}"
                )
