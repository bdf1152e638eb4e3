"""The RICE-N commands, and the analyses behind them."""

from typing import TYPE_CHECKING

from jaxrl.analysis.rice import (
    best_response_gains,
    coalition_stability,
    gradient_front,
    nash_equilibrium,
    planner_optimum,
    welfare_weights,
)
from jaxrl.core.lazy import lazy_names

if TYPE_CHECKING:
    from jaxrl.workflows.rice.coalitions_job import CoalitionsConfig, coalitions
    from jaxrl.workflows.rice.ensemble_job import EnsembleConfig, ensemble
    from jaxrl.workflows.rice.frames import to_frame
    from jaxrl.workflows.rice.job import NetworkConfig, TrainConfig, train
    from jaxrl.workflows.rice.optimize_job import OptimizeConfig, optimize

__all__ = [
    "CoalitionsConfig",
    "EnsembleConfig",
    "NetworkConfig",
    "OptimizeConfig",
    "TrainConfig",
    "best_response_gains",
    "coalition_stability",
    "coalitions",
    "ensemble",
    "gradient_front",
    "nash_equilibrium",
    "optimize",
    "planner_optimum",
    "to_frame",
    "train",
    "welfare_weights",
]

# The commands load pandas and orbax, which the solvers do without.
__getattr__ = lazy_names(
    __name__,
    {
        **dict.fromkeys(("EnsembleConfig", "ensemble"), f"{__name__}.ensemble_job"),
        **dict.fromkeys(("NetworkConfig", "TrainConfig", "train"), f"{__name__}.job"),
        **dict.fromkeys(("OptimizeConfig", "optimize"), f"{__name__}.optimize_job"),
        **dict.fromkeys(("CoalitionsConfig", "coalitions"), f"{__name__}.coalitions_job"),
        "to_frame": f"{__name__}.frames",
    },
)
