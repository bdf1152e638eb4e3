"""Sensor logs as people save them: a row per sample and a column per channel."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxrl.core.errors import InputError
from jaxrl.readers.sensors import shape
from jaxrl.readers.sensors.archive import read_archive
from jaxrl.readers.sensors.cells import holds_numbers, sample
from jaxrl.readers.sensors.clock import NO_CLOCK, read_clock
from jaxrl.readers.sensors.missing import blank_codes, note_code, note_likely_codes
from jaxrl.readers.sensors.times import Clock
from jaxrl.readers.tables.dialect import Dialect
from jaxrl.readers.tables.files import read_table
from jaxrl.readers.tables.numerals import is_number
from jaxrl.readers.tables.report import Report, listing
from jaxrl.readers.tables.table import Table

MAX_COLUMNS = 5000
_SWITCHES = {"true": "1", "false": "0"}


class SensorLog(NamedTuple):
    """A log in order of time.

    Attributes:
        names: The channels.
        values: `[samples, channels]`, with NaN for a reading that is missing or not finite.
        times: `[samples]`, in any one unit, or None if the log has none.
        clock: The columns that the times are from.
        stamps: Those columns as the file has them.
    """

    names: list[str]
    values: np.ndarray
    times: np.ndarray | None
    clock: tuple[str, ...] = ()
    stamps: pd.DataFrame | None = None


def read_log(
    path: Path,
    report: Report,
    *,
    channels: Sequence[str] = (),
    time_column: str | None = None,
    date_format: str | None = None,
    missing: Sequence[str] = (),
    dialect: Dialect | None = None,
) -> SensorLog:
    """Any table, or an npz file. All that is guessed or left out is noted in `report`.

    Raises `InputError` with the place and cause if the file is unclear.
    """
    path = Path(path).expanduser()
    is_archive = path.suffix.lower() == ".npz"
    table = read_archive(path, report) if is_archive else read_table(path, (), dialect, report)
    table = _tidied(table, missing)
    table = table.without_currency(table.frame.columns)
    numeric = [str(name) for name, cells in table.frame.items() if holds_numbers(cells)]
    shape.note_lone_comma(table)
    table = table.with_decimal(numeric)  # now, so that the channels show how to read the clock
    clock, spare = read_clock(table, time_column, date_format)
    timing = [*(clock.columns if clock else ()), *spare]
    names = _chosen(table, channels, timing) or [name for name in numeric if name not in timing]
    if not names:
        raise InputError(f"{path} has no column of numbers, apart from any times")
    if not channels:
        table.account(
            set(table.frame.columns) - set(spare),
            "count rows or repeat the clock, unless --channels names them",
        )
        _note_text(table, {*names, *timing})

    try:
        values = table.numbers(names)
    except InputError as error:
        raise InputError(
            f"{error}; if it stands for a missing reading, name it with --missing"
        ) from None
    values[~np.isfinite(values)] = np.nan
    blank_codes(values, missing, table.decimal, report)
    note_likely_codes(values, names, missing, report)
    shape.check_stacked_sensors(table, clock, numeric, has_chosen=bool(channels))
    if clock is None:
        shape.refuse_transposed(table, names)
        shape.note_empty_rows(table)
        return SensorLog(names, values, None)
    order = _order(table, clock)
    stamps = table.frame[list(clock.columns)].iloc[order]
    return SensorLog(names, values[order], clock.times[order], tuple(clock.columns), stamps)


def _tidied(table: Table, missing: Sequence[str]) -> Table:
    """`table` with true and false as numbers, and without the words that stand for missing."""
    frame = table.frame.copy(deep=False)
    if len(frame.columns) > MAX_COLUMNS:
        raise InputError(
            f"{table.source} has {len(frame.columns):,} columns, and the limit is "
            f"{MAX_COLUMNS:,}; it needs a row per sample and a column per channel"
        )
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"{table.source}: column {twice} appears twice; rename one")
    words = {code.lower(): code for code in missing if not is_number(code)}
    for name, cells in frame.items():
        if cells.dtype.kind == "c":
            raise InputError(f"{table.source}: {name} is complex; save its two parts separately")
        if cells.dtype.kind == "O" and (
            words or any(c.lower() in _SWITCHES for c in sample(cells))
        ):
            text = cells.astype("string")
            lower = text.str.lower()
            frame[name] = (
                lower.map(_SWITCHES | dict.fromkeys(words, "")).astype("string").fillna(text)
            )
            for word, code in words.items():
                note_code(code, (lower == word).sum(), table.report)
    return table.with_frame(frame)


def _chosen(table: Table, channels: Sequence[str], timing: Sequence[str]) -> list[str]:
    names = []
    for channel in channels:
        name = channel if channel in table.frame else table.find([channel])
        if name is None:
            known = [str(name) for name in table.frame if name not in timing]
            raise InputError(f"{table.source} has no channel {channel!r}; it has {listing(known)}")
        names.append(name)
    return list(dict.fromkeys(names))


def _note_text(table: Table, used: set[str]) -> None:
    """Note the columns of text, with examples, since numbers with units also count as text."""
    if unused := [str(name) for name in table.frame if name not in used]:
        cells = [repr(cell[:20]) for name in unused[:3] for cell in sample(table.frame[name])[:1]]
        table.report.add(
            f"ignored the columns that hold text: {listing(unused, 30)} (such as {listing(cells)})"
        )


def _order(table: Table, clock: Clock) -> slice:
    """The rows from first to last. Sorting could interleave two recordings, so it is refused."""
    steps = np.diff(clock.times, prepend=clock.times[0])
    table.report.count((steps[1:] == 0).sum(), "took {} repeated time(s) as further steps")
    if (steps <= 0).all() and steps.any():
        table.report.add("the newest row is first, so read it backwards")
        return slice(None, None, -1)
    table.refuse(
        steps < 0,
        clock.columns[-1],
        "is earlier than in the row above; sort the rows, split the file where its clock restarts "
        "or summer time ends, or name the right column or none, as in "
        + table.report.option("time_column", NO_CLOCK),
    )
    return slice(None)
