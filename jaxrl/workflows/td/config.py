"""The settings of `jaxrl td nexting`."""

import dataclasses
import typing
from pathlib import Path
from typing import Literal

from jaxrl.analysis.nexting.settings import Learning, check_learning, tile_settings
from jaxrl.core.checks import check_count, check_number
from jaxrl.core.errors import InputError
from jaxrl.readers.tables.dialect import Dialect
from jaxrl.workflows.workflow import ResumableConfig

MAX_SAMPLES = 10**8
MAX_PLOTTED = 12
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
class NextingConfig(Learning, ResumableConfig):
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
    warmup: float = 0.5
    plot: tuple[str, ...] = ()
    predictions: bool = True


def settled(config: NextingConfig) -> NextingConfig:
    """`config` with `features` chosen. So None in a saved run means format 1, which had tiles."""
    usual: typing.Any = "tiles" if config.data is None or tile_settings(config) else "history"
    return dataclasses.replace(config, features=config.features or usual)


def dialect_of(config: NextingConfig) -> Dialect:
    return Dialect(
        **{field.name: getattr(config, field.name) for field in dataclasses.fields(Dialect)}
    )


def validate(config: NextingConfig) -> None:
    """Raise `InputError` for a bad setting."""
    for name in ("channels", "missing", "timescales", "plot"):
        if not isinstance(value := getattr(config, name), tuple | list):
            raise InputError(f"{name} must be a tuple, not {value!r}")
    if config.samples is not None:
        check_count("samples", config.samples, low=2, high=MAX_SAMPLES)
    check_learning(config)
    check_number("warmup", config.warmup, high=1)
    check_count("the number of channels to plot", len(config.plot), low=0, high=MAX_PLOTTED)
    given = [name for name in _FILE_OPTIONS if getattr(config, name) not in (None, (), [])]
    if config.data is None and given:
        raise InputError(f"{given[0]} describes a file; give one with --data")
