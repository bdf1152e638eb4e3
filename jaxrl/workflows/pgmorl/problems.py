"""What is known of the built-in envs: their objectives' names, and any front to compare with."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jaxrl.algorithms.pgmorl.weights import even_weights
from jaxrl.analysis.rice import gradient_front


class Problem(NamedTuple):
    """`front` gives an env's `[points, objectives]`, and `front_name` says what they are."""

    objectives: tuple[str, ...] = ()
    front: Callable[[Any], np.ndarray] | None = None
    front_name: str = "exact front"


def problem(env: str) -> Problem:
    return _PROBLEMS.get(env, Problem())


def _lqg_front(env: Any) -> np.ndarray:
    # A finite set falls short of the whole front's hypervolume: these, by under 0.1% for up to
    # three objectives.
    size = env.num_objectives
    return env.optimal_returns(even_weights(size, {2: 10_000, 3: 300_000}.get(size, 200)))


_SPEED_AND_ENERGY = Problem(("speed", "energy saved"))
_PROBLEMS = {
    "lqg2": Problem(front=_lqg_front),
    "lqg3": Problem(front=_lqg_front),
    "deep-sea-treasure": Problem(("treasure", "-steps"), lambda env: env.exact_front()),
    "mo-mountaincar": Problem(("-steps", "-fuel")),
    "mo-ant": Problem(("speed along x", "speed along y")),
    "mo-halfcheetah": _SPEED_AND_ENERGY,
    "mo-hopper": Problem(("speed", "height")),
    "mo-hopper3": Problem(("speed", "height", "energy saved")),
    "mo-humanoid": _SPEED_AND_ENERGY,
    "mo-swimmer": _SPEED_AND_ENERGY,
    "mo-walker2d": _SPEED_AND_ENERGY,
    "rice-planner": Problem(("climate index", "economic index"), gradient_front, "gradient front"),
    "saoe-frontier": Problem(
        ("-cost (% of the order)", "-variance (squared %)"),
        lambda env: env.almgren_chriss_front(),
        "Almgren-Chriss frontier",
    ),
}
