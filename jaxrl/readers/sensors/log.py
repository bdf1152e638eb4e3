"""Sensor logs as people save them: a row per sample and a column per channel."""

import dataclasses
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxrl.core.errors import InputError
from jaxrl.readers.sensors.archive import read_archive
from jaxrl.readers.sensors.cells import holds_numbers, sample
from jaxrl.readers.sensors.clock import Clock, read_clock
from jaxrl.readers.tables.files import read_table
from jaxrl.readers.tables.table import Table

MAX_COLUMNS = 5000
_SWITCHES = {"true": "1", "false": "0"}


class SensorLog(NamedTuple):
    """A log in order of time.

    Attributes:
        names: The channels.
        values: `[samples, channels]`, with NaN for a reading that is missing or not finite.
        times: `[samples]`, in any one unit, or None if the log has none.
    """

    names: list[str]
    values: np.ndarray
    times: np.ndarray | None


def read_log(
    path: Path,
    channels: Sequence[str] = (),
    time_column: str | None = None,
    date_format: str | None = None,
) -> SensorLog:
    """A CSV, Parquet or npz file. Raises `InputError` with the place and cause if it is unclear."""
    path = Path(path).expanduser()
    table = _tidied(read_archive(path) if path.suffix.lower() == ".npz" else read_table(path))
    clock = read_clock(table, time_column, date_format)
    others = [str(name) for name in table.frame if name not in clock.columns]
    texts = [name for name in others if not holds_numbers(table.frame[name])]
    names = _chosen(table, channels, clock) or [name for name in others if name not in texts]
    if not names:
        raise InputError(f"{path} has no column of numbers, apart from any times")
    values = table.numbers(names)
    values[~np.isfinite(values)] = np.nan
    order = _order(table, clock, texts)
    table.report.tell(path)
    if texts and not channels:
        warnings.warn(f"{path}: left out columns of text: {listing(texts)}", stacklevel=2)
    return SensorLog(names, values[order], None if clock.times is None else clock.times[order])


def listing(names: Sequence[str]) -> str:
    """Some of `names`, for a message."""
    return ", ".join(names[:8]) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")


def _tidied(table: Table) -> Table:
    """`table` without a row of units under its header, and with true and false as numbers."""
    frame = table.frame
    if len(frame.columns) > MAX_COLUMNS:
        raise InputError(
            f"{table.source} has {len(frame.columns):,} columns, and the limit is "
            f"{MAX_COLUMNS:,}; it needs a row per sample and a column per channel"
        )
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"{table.source}: column {twice} appears twice")
    for name, cells in frame.items():
        if cells.dtype.kind == "c":
            raise InputError(f"{table.source}: {name} is complex; save its two parts separately")
    if table.separator and len(frame) > 1 and _is_units(frame.iloc[0]):
        warnings.warn(f"{table.place(0)}: took this row for units, and left it out", stacklevel=3)
        frame = frame.iloc[1:]
    frame = frame.copy(deep=False)
    for name, cells in frame.items():
        if cells.dtype.kind == "O" and any(cell.lower() in _SWITCHES for cell in sample(cells)):
            frame[name] = cells.astype("string").str.lower().replace(_SWITCHES)
    return dataclasses.replace(table, frame=frame)


def _is_units(row: pd.Series) -> bool:
    words = [cell for cell in sample(row) if cell.lower() not in _SWITCHES]
    return bool(words) and not any(cell.lstrip("+-.")[:1].isdigit() for cell in words)


def _chosen(table: Table, channels: Sequence[str], clock: Clock) -> list[str]:
    names = []
    for channel in channels:
        name = channel if channel in table.frame else table.find([channel])
        if name is None:
            known = [str(name) for name in table.frame if name not in clock.columns]
            raise InputError(f"{table.source} has no channel {channel!r}; it has {listing(known)}")
        names.append(name)
    return list(dict.fromkeys(names))


def _order(table: Table, clock: Clock, texts: Sequence[str]) -> slice:
    """The rows from first to last. Sorting could interleave two recordings, so it is refused."""
    if clock.times is None:
        return slice(None)
    column, steps = clock.columns[0], np.diff(clock.times, prepend=clock.times[0])
    tied = steps[1:] == 0
    for name in texts:
        labels = table.texts(name).to_numpy()
        if 3 * tied.sum() > len(tied) and (labels[1:] != labels[:-1])[tied].all():
            raise InputError(
                f"{table.source} seems to have a row for each {name} at each {column}; "
                "pivot it to a row per sample and a column per channel"
            )
    if (steps <= 0).all() and steps.any():
        warnings.warn(f"{table.source}: the newest row is first; read it backwards", stacklevel=3)
        return slice(None, None, -1)
    table.refuse(
        steps < 0,
        column,
        "is earlier than in the row above; sort the rows, split the file where its clock "
        "restarts, or name the right --time-column",
    )
    return slice(None)
