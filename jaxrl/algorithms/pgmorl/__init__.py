"""Prediction-guided multi-objective RL (Xu et al., 2020), and measures of Pareto fronts."""

from jaxrl.algorithms.pgmorl.algorithm import PGMORL
from jaxrl.algorithms.pgmorl.continuous import Blends, ContinuousFront
from jaxrl.algorithms.pgmorl.front import Front
from jaxrl.algorithms.pgmorl.pareto import (
    expected_utility,
    hypervolume,
    igd,
    pareto_front,
    sparsity,
)
from jaxrl.algorithms.pgmorl.state import PGMORLInfo, PGMORLState

__all__ = [
    "PGMORL",
    "Blends",
    "ContinuousFront",
    "Front",
    "PGMORLInfo",
    "PGMORLState",
    "expected_utility",
    "hypervolume",
    "igd",
    "pareto_front",
    "sparsity",
]
