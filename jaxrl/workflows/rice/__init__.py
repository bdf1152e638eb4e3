"""The RICE-N commands, and the analyses behind them."""

from jaxrl.workflows.rice.ensemble_job import EnsembleConfig, ensemble
from jaxrl.workflows.rice.equilibrium import best_response_gains, nash_equilibrium
from jaxrl.workflows.rice.frames import to_frame
from jaxrl.workflows.rice.front import gradient_front
from jaxrl.workflows.rice.job import TrainConfig, train
from jaxrl.workflows.rice.optimize_job import OptimizeConfig, optimize
from jaxrl.workflows.rice.planning import planner_optimum
from jaxrl.workflows.training import NetworkConfig

__all__ = [
    "EnsembleConfig",
    "NetworkConfig",
    "OptimizeConfig",
    "TrainConfig",
    "best_response_gains",
    "ensemble",
    "gradient_front",
    "nash_equilibrium",
    "optimize",
    "planner_optimum",
    "to_frame",
    "train",
]
