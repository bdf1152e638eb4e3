"""RICE-N, the climate-economy game of Zhang et al. (2022)."""

from typing import TYPE_CHECKING

from jaxrl.core.lazy import lazy_names
from jaxrl.envs.rice.calibration import Calibration
from jaxrl.envs.rice.carbon import AR5Carbon, DFaIRCarbon, DiceCarbon, FaIRCarbon
from jaxrl.envs.rice.costs import (
    DiceAbatement,
    DiceDamages,
    PathDependentAbatement,
    TariffWelfare,
    UpdatedDamages,
)
from jaxrl.envs.rice.dice import dice_2016
from jaxrl.envs.rice.env import Rice
from jaxrl.envs.rice.episodes import replay
from jaxrl.envs.rice.negotiation import Move, Protocol
from jaxrl.envs.rice.parts import (
    AbatementModel,
    CarbonModel,
    DamageModel,
    GrowthModel,
    TemperatureModel,
    TransferModel,
    WelfareModel,
)
from jaxrl.envs.rice.planner import RicePlanner
from jaxrl.envs.rice.protocols import BasicClub, Bilateral
from jaxrl.envs.rice.scores import Scores, competition_indices, score
from jaxrl.envs.rice.social_cost import social_cost_of_carbon
from jaxrl.envs.rice.state import RiceState
from jaxrl.envs.rice.temperature import DFaIRTemperature, DiceTemperature, FaIRTemperature
from jaxrl.envs.rice.transfers import CarbonDividend, MitigationFund, TariffRevenue

if TYPE_CHECKING:
    from jaxrl.readers.rice.calibration import load_calibration
    from jaxrl.readers.rice.table import save_calibration

__all__ = [
    "AR5Carbon",
    "AbatementModel",
    "BasicClub",
    "Bilateral",
    "Calibration",
    "CarbonDividend",
    "CarbonModel",
    "DFaIRCarbon",
    "DFaIRTemperature",
    "DamageModel",
    "DiceAbatement",
    "DiceCarbon",
    "DiceDamages",
    "DiceTemperature",
    "FaIRCarbon",
    "FaIRTemperature",
    "GrowthModel",
    "MitigationFund",
    "Move",
    "PathDependentAbatement",
    "Protocol",
    "Rice",
    "RicePlanner",
    "RiceState",
    "Scores",
    "TariffRevenue",
    "TariffWelfare",
    "TemperatureModel",
    "TransferModel",
    "UpdatedDamages",
    "WelfareModel",
    "competition_indices",
    "dice_2016",
    "load_calibration",
    "replay",
    "save_calibration",
    "score",
    "social_cost_of_carbon",
]

__getattr__ = lazy_names(
    __name__,
    {
        "load_calibration": "jaxrl.readers.rice.calibration",
        "save_calibration": "jaxrl.readers.rice.table",
    },
)


def __dir__() -> list[str]:
    return __all__
