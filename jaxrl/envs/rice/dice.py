"""Nordhaus's DICE-2016R: one region for 500 years, from its own constants and five parts.

The constants and equations are those of his DICE-2016R-091916ap.gms.
"""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from jaxrl.envs.rice import growth
from jaxrl.envs.rice.calibration import PARAMETERS, Calibration, PerRegion, calibration_of
from jaxrl.envs.rice.costs import DiceAbatement, DiceDamages
from jaxrl.envs.rice.env import Rice
from jaxrl.envs.rice.numerics import clip, isoelastic, power
from jaxrl.envs.rice.parts import GrowthModel, WelfareModel
from jaxrl.envs.rice.state import RiceState
from jaxrl.envs.rice.temperature import DiceTemperature

NAME = "dice-2016"
DISCOUNT_RATE = 0.015
_FROM_DEEP_OCEAN = 0.007 * 360 / 1720
_AIR_KEEPS = 1 - 0.1005 * (3.6813 / 3.1 + 0.088)
# The rest are RICE-N's defaults, which came from DICE.
_CONSTANTS = {
    "xN": 100,
    "xt_f": 17,
    "xPhi_T": [[_AIR_KEEPS, 0.1005 * 0.088], [0.025, 0.975]],
    "xPhi_M": [[0.88, 0.196, 0], [0.12, 0.797, _FROM_DEEP_OCEAN], [0, 0.007, 1 - _FROM_DEEP_OCEAN]],
    "xB_M": [5 / 3.666, 0, 0],
    "xdelta_EL": 0.115,
    "xA_0": 5.115,
    "xg_A": 0.076,
    "xdelta_A": 0.005,
    "xK_0": 223,
    "xL_0": 7403,
    "xL_a": 11500,
    "xl_g": 0.134,
    "xsigma_0": 35.85 / (105.5 * (1 - 0.03)),
    "xg_sigma": 0.0152,
    "xdelta_sigma": 0.001,
    "xdelta_pb": 0.025,
    "xmitigation_0": 0.03,
}
_LEAST_CONSUMPTION = 0.01  # thousand USD a head


class Dice2016Growth(GrowthModel):
    """Productivity is divided by one less its growth rate, and has no growth besides."""

    def __call__(self, env: Rice, state: RiceState) -> tuple[PerRegion, PerRegion, PerRegion]:
        numbers = env.calibration
        labor = state.labor * power(numbers.long_run_labor / state.labor, numbers.labor_convergence)
        productivity = state.productivity / (1 - growth.productivity_growth(env, state))
        return labor, productivity, growth.next_intensity(env, state)


class Dice2016Damages(DiceDamages):
    """The harm is subtracted: `1 - harm` survives, where RICE-N has `1 / (1 + harm)`."""

    def __call__(self, env: Rice, state: RiceState) -> PerRegion:
        return clip(1 - self._harm(env, state), 0, 1)


class Dice2016Abatement(DiceAbatement):
    """The cost is a share of production before damages, and late mitigation can remove carbon.

    The first period's mitigation is history: the calibration's `initial_mitigation`.

    Attributes:
        late_limit: What a chosen rate of 1 stands for, after `early_periods` in which it is 1.
    """

    late_limit: float = 1.2
    early_periods: float = 29.0

    def mitigation(self, env: Rice, state: RiceState, chosen: PerRegion) -> PerRegion:
        limit = jnp.where(state.period < self.early_periods, 1, self.late_limit)
        return jnp.where(state.period == 0, env.calibration.initial_mitigation, limit * chosen)

    def __call__(
        self, env: Rice, state: RiceState, mitigation: PerRegion, full_cost: PerRegion
    ) -> PerRegion:
        cost, surviving = (
            super().__call__(env, state, mitigation, full_cost),
            env.damages(env, state),
        )
        return clip(cost / jnp.where(surviving == 0, 1, surviving), 0, 1)


class Dice2016Temperature(DiceTemperature):
    """`DiceTemperature` under the forcing at the end of the period, so with no lag."""

    lags_carbon: ClassVar[bool] = False


class Dice2016Welfare(WelfareModel):
    """Isoelastic utility of consumption per head, without the 1 that RICE-N adds to it."""

    def __call__(self, env: Rice, before: RiceState, after: RiceState) -> PerRegion:
        billions = before.labor / 1000
        per_head = clip(after.consumption / billions, _LEAST_CONSUMPTION, jnp.inf)
        return billions * isoelastic(jnp.log(per_head), env.calibration.utility_elasticity)


def dice_2016(**options: Any) -> Rice:
    """DICE-2016R as a continuous env of one region. Any option of `Rice` replaces DICE's own.

    Rewards are undiscounted, as in RICE-N. Nordhaus's optimum is that of `discount_rate=0.015`.
    """
    own: dict[str, Any] = {
        "calibration": calibration(),
        "continuous": True,
        "trade": False,
        "home_preference": 1.0,
        "growth": Dice2016Growth(),
        "damages": Dice2016Damages(),
        "abatement": Dice2016Abatement(),
        "temperature": Dice2016Temperature(),
        "welfare": Dice2016Welfare(),
    }
    env = Rice(**own | options)
    env._validate()
    return env


def calibration() -> Calibration:
    defaults = {parameter.key: parameter.default for parameter in PARAMETERS.values()}
    return jax.tree.map(jnp.asarray, calibration_of({"DICE": defaults | _CONSTANTS}))
