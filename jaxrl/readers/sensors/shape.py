"""Signs that a table does not have a row per sample and a column per channel."""

from collections.abc import Sequence

import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.readers.sensors.cells import holds_numbers
from jaxrl.readers.sensors.headings import LABEL, is_headed
from jaxrl.readers.sensors.times import Clock
from jaxrl.readers.tables.table import Table

_FEW_CHANNELS = 8


def check_stacked_sensors(
    table: Table, clock: Clock | None, numeric: Sequence[str], has_chosen: bool
) -> None:
    """Refuse a log that has a row for each sensor, and not a column.

    The sign is a column of a few labels that recur, either in rows that share a time or under a
    heading such as "sensor". If the user `has_chosen` the channels, that heading is only noted.
    """
    for name in table.frame.columns:
        is_named = is_headed(name, LABEL)
        is_id = name.lower() == "id" or (is_named and name.lower().endswith("id"))
        cause = f"seems to have a row for each {name}"
        remedy = "pivot it to a row per sample and a column per channel"
        if clock and clock.is_coarse and (is_named or is_id or name not in numeric):
            changes = np.diff(table.labels(name).codes)
            if changes[np.diff(clock.times) == 0].all() and _recurs(table, name):
                raise InputError(f"{table.source} {cause} at each {clock.columns[-1]}; {remedy}")
        # Numbers under "sensor" may be its readings, and under "sensor_id" they are not.
        if is_named and (is_id or name not in numeric) and _recurs(table, name):
            if not has_chosen:
                raise InputError(
                    f"{table.source} {cause}; {remedy} or, if the rows are one stream, name its "
                    "channels with --channels"
                )
            table.report.add(f"took the rows of every {name} for one stream")


def _recurs(table: Table, name: str) -> bool:
    return 1 < len(np.unique(table.labels(name).codes)) <= len(table) / 2


def refuse_transposed(table: Table, channels: Sequence[str]) -> None:
    lacks_names = not table.has_header or not holds_numbers(table.frame.iloc[:, 0])
    if lacks_names and len(channels) > max(len(table), _FEW_CHANNELS):
        raise InputError(
            f"{table.source} has {len(channels):,} channels and only {len(table):,} samples, so "
            "it seems to have a row per channel; transpose it"
        )


def note_lone_comma(table: Table) -> None:
    """With no headings to count, 524,7 may be one reading or two."""
    is_pair = table.separator == "," and len(table.frame.columns) == 2
    if is_pair and not (table.has_header or table.decimal):
        whole, fraction = (table.texts(name).str for name in table.frame.columns)
        if whole.fullmatch(r"-?\d+").all() and fraction.fullmatch(r"\d+").all():
            table.report.guess("took the comma to separate two columns", "decimal", ",")


def note_empty_rows(table: Table) -> None:
    """Note empty rows in a log with no clock, unless as many follow every row of data."""
    skipped = np.diff(table.frame.index) - 1
    if len(skipped) and (extra := skipped - skipped.min()).any():
        table.report.count(
            extra.sum(),
            "took {} row(s) with no reading for no step in time (if they are samples, write NaN)",
            f"below {table.row_name(int(extra.astype(bool).argmax()))}",
        )
