"""RICE-N's optima and equilibria, found by gradients through the simulator."""

from jaxrl.analysis.rice.equilibrium import best_response_gains, nash_equilibrium
from jaxrl.analysis.rice.front import gradient_front
from jaxrl.analysis.rice.planning import planner_optimum

__all__ = ["best_response_gains", "gradient_front", "nash_equilibrium", "planner_optimum"]
