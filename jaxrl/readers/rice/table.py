"""A calibration as a table with a row for each region."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxrl.core.errors import InputError
from jaxrl.envs.rice.calibration import PARAMETERS, Calibration
from jaxrl.readers.rice.values import (
    BY_KEY,
    MAX_FILE_BYTES,
    Region,
    check_region_count,
    checked,
    parse_yaml,
)
from jaxrl.readers.tables import streams, summaries
from jaxrl.readers.tables.dialect import Dialect
from jaxrl.readers.tables.files import read_table, write_csv
from jaxrl.readers.tables.report import Report
from jaxrl.readers.tables.table import Table

_NAME_COLUMNS = ("region", "name", "file")


def save_calibration(calibration: Calibration, path: str | os.PathLike[str]) -> None:
    """Write a CSV, with every parameter in it, that `load_calibration` reads back exactly."""
    columns = {"region": [_as_text(name) for name in calibration.region_names]}
    for name, parameter in PARAMETERS.items():
        shape = (calibration.num_regions, *parameter.shape)
        columns[parameter.key] = np.broadcast_to(getattr(calibration, name), shape).tolist()
    write_csv(pd.DataFrame(columns), path)


def read_regions(path: Path, dialect: Dialect, report: Report, ignored: set[str]) -> list[Region]:
    """Adds the columns that it does not use to `ignored`."""
    streams.check_size(path, path.stat().st_size, MAX_FILE_BYTES)
    table = read_table(path, [*BY_KEY, *_NAME_COLUMNS], dialect, report)
    check_region_count(len(table), path)
    columns = {key: column for key in BY_KEY if (column := table.find([key]))}
    if not columns:
        raise InputError(f"{path}: no line looks like the header, with columns such as xA_0")
    if missing := [key for key, p in BY_KEY.items() if p.default is None and key not in columns]:
        raise InputError(f"{path}: missing column {', '.join(missing)}")
    sets, index, names = table.find(["set"]), table.find(["index"]), table.find(_NAME_COLUMNS)
    if sets and (count := table.texts(sets).nunique()) > 1:
        raise InputError(f"{path}: column set names {count} calibrations; keep the rows of one")
    ignored.update({*table.frame.columns} - {*columns.values(), sets, index, names})
    if index:
        table = _in_index_order(table, index)
    cells = _cells(table, columns)
    shared = {key: parameter.default for key, parameter in BY_KEY.items()}
    shared |= {key: _constant(table, key, cells[key]) for key in cells if not BY_KEY[key].regional}
    regions: dict[str, Region] = {}
    for row, written in enumerate(table.texts(names) if names else [""] * len(table)):
        name, place = written.removeprefix("'").removesuffix(".yml") or str(row), table.place(row)
        if name in regions:
            raise InputError(f"{place}: region {name!r} appears twice")
        if written.startswith("#"):
            raise InputError(f"{place}: is {written!r} a region? A comment needs a space after #")
        own = {k: checked(cells[k][row], BY_KEY[k], place) for k in cells if BY_KEY[k].regional}
        regions[name] = Region(name, place, shared | own)
    return list(regions.values())


def _as_text(name: str) -> str:
    """A leading quote keeps a name from being taken for a formula, a comment or a total."""
    return name if name[:1].isalnum() and not re.fullmatch(summaries.LABEL, name) else f"'{name}"


def _in_index_order(table: Table, column: str) -> Table:
    index = pd.Series(table.numbers([column])[:, 0])
    is_bad = (index.isna() | index.duplicated()).to_numpy()
    table.refuse(is_bad, column, "must be a number that no other row has")
    return table.rows(index.to_numpy().argsort())


def _cells(table: Table, columns: dict[str, str]) -> dict[str, list[Any]]:
    """By key, each row's float, or else its text: that of a vector, or of a missing value."""
    cells = {key: list(table.texts(column)) for key, column in columns.items()}
    scalars = [key for key in columns if not BY_KEY[key].shape]
    numbers = table.numbers([columns[key] for key in scalars], typed_in=True)
    for key, values in zip(scalars, numbers.T.tolist(), strict=True):
        cells[key] = [t if np.isnan(v) else v for t, v in zip(cells[key], values, strict=True)]
    return cells


def _constant(table: Table, key: str, cells: list[Any]) -> Any:
    """A constant of the world may be written once or repeated down its column."""
    first, parameter = None, BY_KEY[key]
    for cell in [cell for cell in dict.fromkeys(cells) if cell != ""] or [""]:
        place = table.place(cells.index(cell))
        written = parse_yaml(cell, f"{place}, {key}") if parameter.shape else cell
        value = checked(written, parameter, place)
        if first is not None and value != first:
            raise InputError(
                f"{place}: {key} belongs to the whole world, but is {value} here "
                f"and {first} in another row"
            )
        first = value
    return first
