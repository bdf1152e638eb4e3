"""What is predicted, from which features, and by which learner."""

import dataclasses
import typing
from typing import Literal

from jaxrl.algorithms.td.names import LearnerName
from jaxrl.core.checks import check_choice, check_count, check_number
from jaxrl.core.errors import InputError

MAX_GAP = 10**8
MAX_TIMESCALE = 10_000
MAX_TIMESCALES = 8


@dataclasses.dataclass(frozen=True, kw_only=True)
class Learning:
    """The settings that a saved predictor needs.

    Attributes:
        max_gap: A missing reading is bridged by the last one for up to this many samples.
        timescales: How far ahead to look, in samples. Each gives a discount of 1 - 1 / timescale.
        learner: The one whose predictions are kept. Plain TD learns beside it.
        features: Each channel's own history, or tiles of all channels. By default history for a
            file, unless cumulant, resolution or tilings is changed, and tiles for the robot.
        cumulant: Learn each channel's changes and add its current reading, or learn its readings.
        resolution: Tiles across each channel's range.
        tilings: Shifted tilings of each channel.
        lam: The traces' lambda.
        step_size: The step size, or the first of a tuned one, times the number of active features.
        mu: Autostep's meta step size.
        init_normalizer: Autostep's first normaliser. RLPark has 1; 0 suits signals of any size.
    """

    max_gap: int = 10
    timescales: tuple[float, ...] = (5.0, 20.0, 80.0)
    learner: LearnerName = "autostep"
    features: Literal["history", "tiles"] | None = None
    cumulant: Literal["change", "reading"] = "change"
    resolution: int = 8
    tilings: int = 4
    lam: float = 0.9
    step_size: float = 0.1
    mu: float = 0.01
    init_normalizer: float = 0.0


def tile_settings(learning: Learning) -> list[str]:
    """The names of the settings that only tiles use, and that are not at their defaults."""
    names = "cumulant", "resolution", "tilings"
    return [name for name in names if getattr(learning, name) != getattr(Learning, name)]


def check_learning(learning: Learning) -> None:
    """Raise `InputError` for a bad setting that the learners and the tile coder do not check."""
    check_count("max_gap", learning.max_gap, low=0, high=MAX_GAP)
    check_count("the number of timescales", len(learning.timescales), high=MAX_TIMESCALES)
    for timescale in learning.timescales:
        check_number("each timescale", timescale, low=1, high=MAX_TIMESCALE)
    if len(set(learning.timescales)) < len(learning.timescales):
        raise InputError(f"timescales must differ, but are {learning.timescales}")
    check_choice("cumulant", learning.cumulant, ("change", "reading"))
    check_choice("learner", learning.learner, typing.get_args(LearnerName))
    check_choice("features", learning.features or "tiles", ("history", "tiles"))
    if learning.features == "history" and (changed := tile_settings(learning)):
        raise InputError(f"{changed[0]} is a setting of tiles; drop it, or give --features tiles")
    check_count("tilings", learning.tilings)
    check_number("step_size", learning.step_size, low=1e-9, high=10)
