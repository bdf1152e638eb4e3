"""RICE-N, the climate-economy game of Zhang et al. (2022)."""

from jaxrl.envs.rice.calibration import Calibration
from jaxrl.envs.rice.calibration_files import load_calibration, save_calibration
from jaxrl.envs.rice.env import Rice
from jaxrl.envs.rice.scores import Scores, competition_indices, score
from jaxrl.envs.rice.state import RiceState

__all__ = [
    "Calibration",
    "Rice",
    "RiceState",
    "Scores",
    "competition_indices",
    "load_calibration",
    "save_calibration",
    "score",
]
