"""The settings of `jaxrl td nexting`."""

import dataclasses
import typing
from pathlib import Path
from typing import Literal

from jaxrl.core.checks import check_choice, check_count, check_number
from jaxrl.core.errors import InputError
from jaxrl.readers.tables.dialect import Dialect
from jaxrl.workflows.td.learners import LearnerName
from jaxrl.workflows.workflow import ResumableConfig

MAX_SAMPLES = 10**8
MAX_TIMESCALE = 10_000
MAX_TIMESCALES = 8
MAX_PLOTTED = 12
_OF_TILES = "cumulant", "resolution", "tilings"
# What a saved predictor needs.
LEARNING = (
    *_OF_TILES,
    "learner",
    "features",
    "timescales",
    "max_gap",
    "lam",
    "step_size",
    "mu",
    "init_normalizer",
)
_FILE_OPTIONS = (
    "time_column",
    "date_format",
    "missing",
    "encoding",
    "decimal",
    "header_line",
    "sheet",
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class NextingConfig(ResumableConfig):
    """Predict every channel of a sensor log at several time scales, learning online.

    Attributes:
        data: A table or an npz file, with a row per sample; by default, a simulated robot.
        samples: Use only this many samples; by default the whole log, or 100,000 simulated ones.
        channels: The channels to read and predict; by default, all that hold numbers.
        time_column: The column of times; by default it is found, and "none" says there is none.
        date_format: A strptime format, needed where day and month could change places.
        missing: Codes that stand for a missing reading, such as -9999 or ERR.
        encoding: That of the file's text, such as cp1251; by default it is judged from the file.
        decimal: The decimal mark, needed where the cells leave it open.
        header_line: The line of the headings, from 1, or 0 if there are none.
        sheet: The sheet of a workbook; by default, the first with anything in it.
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
        warmup: The share of the samples that are learnt from but not scored.
        plot: The channels to draw; by default the best, the median and the worst.
        predictions: Write every prediction to predictions.csv.
    """

    data: Path | None = None
    samples: int | None = None
    channels: tuple[str, ...] = ()
    time_column: str | None = None
    date_format: str | None = None
    missing: tuple[str, ...] = ()
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    header_line: int | None = None
    sheet: str | None = None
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
    warmup: float = 0.5
    plot: tuple[str, ...] = ()
    predictions: bool = True


def settled(config: NextingConfig) -> NextingConfig:
    """With its features chosen. Only a run that was saved in format 1 has none, and means tiles."""
    usual: typing.Any = "tiles" if config.data is None or _tile_settings(config) else "history"
    return dataclasses.replace(config, features=config.features or usual)


def _tile_settings(config: NextingConfig) -> list[str]:
    return [name for name in _OF_TILES if getattr(config, name) != getattr(NextingConfig, name)]


def dialect_of(config: NextingConfig) -> Dialect:
    return Dialect(
        **{field.name: getattr(config, field.name) for field in dataclasses.fields(Dialect)}
    )


def validate(config: NextingConfig) -> None:
    """Raise `InputError` for a bad setting that the learners and the tile coder do not check."""
    for name in ("channels", "missing", "timescales", "plot"):
        if not isinstance(value := getattr(config, name), tuple | list):
            raise InputError(f"{name} must be a tuple, not {value!r}")
    if config.samples is not None:
        check_count("samples", config.samples, low=2, high=MAX_SAMPLES)
    check_count("max_gap", config.max_gap, low=0, high=MAX_SAMPLES)
    check_count("the number of timescales", len(config.timescales), high=MAX_TIMESCALES)
    for timescale in config.timescales:
        check_number("each timescale", timescale, low=1, high=MAX_TIMESCALE)
    if len(set(config.timescales)) < len(config.timescales):
        raise InputError(f"timescales must differ, but are {config.timescales}")
    check_choice("cumulant", config.cumulant, ("change", "reading"))
    check_choice("learner", config.learner, typing.get_args(LearnerName))
    check_choice("features", config.features or "tiles", ("history", "tiles"))
    if config.features == "history" and (changed := _tile_settings(config)):
        raise InputError(f"{changed[0]} is a setting of tiles; drop it, or give --features tiles")
    check_count("tilings", config.tilings)
    check_number("step_size", config.step_size, low=1e-9, high=10)
    check_number("warmup", config.warmup, high=1)
    check_count("the number of channels to plot", len(config.plot), low=0, high=MAX_PLOTTED)
    given = [name for name in _FILE_OPTIONS if getattr(config, name) not in (None, (), [])]
    if config.data is None and given:
        raise InputError(f"{given[0]} describes a file; give one with --data")
