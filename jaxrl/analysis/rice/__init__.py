"""RICE-N's optima and equilibria, found by gradients through the simulator."""

from jaxrl.analysis.rice.coalitions import coalition_stability
from jaxrl.analysis.rice.deviation import best_response_gains
from jaxrl.analysis.rice.equilibrium import nash_equilibrium
from jaxrl.analysis.rice.front import gradient_front
from jaxrl.analysis.rice.planning import planner_optimum
from jaxrl.analysis.rice.welfare import welfare_weights

__all__ = [
    "best_response_gains",
    "coalition_stability",
    "gradient_front",
    "nash_equilibrium",
    "planner_optimum",
    "welfare_weights",
]
