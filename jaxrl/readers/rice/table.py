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
)
from jaxrl.readers.tables import streams, summaries
from jaxrl.readers.tables.dialect import Dialect
from jaxrl.readers.tables.documents import parse_yaml
from jaxrl.readers.tables.files import read_table, write_csv
from jaxrl.readers.tables.layout import UNNAMED_FIRST, is_value
from jaxrl.readers.tables.report import Report
from jaxrl.readers.tables.table import Table

_NAME_COLUMNS = ("region", "name", "file")
_WORLD = (
    r"(?i:(?:(?:the|whole) )?(?:world(?:wide)?|wld|global|earth|welt|monde|mundo|世界|全球)"
    r"(?: ?\(.*\))?|all(?: \w+)?)"
)


def save_calibration(calibration: Calibration, path: str | os.PathLike[str]) -> None:
    """Write a CSV, with every parameter in it, that `load_calibration` reads back exactly."""
    columns = {"region": [_escaped(name) for name in calibration.region_names]}
    for name, parameter in PARAMETERS.items():
        shape = (calibration.num_regions, *parameter.shape)
        columns[parameter.key] = np.broadcast_to(getattr(calibration, name), shape).tolist()
    write_csv(pd.DataFrame(columns), path)


def read_regions(path: Path, dialect: Dialect, report: Report, ignored: set[str]) -> list[Region]:
    """Adds the columns that it does not use to `ignored`."""
    streams.check_size(path, path.stat().st_size, MAX_FILE_BYTES)
    table = read_table(path, [*BY_KEY, *_NAME_COLUMNS], dialect, report)
    check_region_count(len(table), path)
    columns = table.find_each({key: [key] for key in BY_KEY})
    if not columns:
        raise InputError(f"{path}: no line looks like the header, with columns such as xA_0")
    if missing := [key for key, p in BY_KEY.items() if p.default is None and key not in columns]:
        raise InputError(f"{path}: missing column {', '.join(missing)}")
    sets, index, names = table.find(["set"]), table.find(["index"]), _name_column(table)
    if sets and (count := table.texts(sets).nunique()) > 1:
        raise InputError(f"{path}: column set names {count} calibrations; keep the rows of one")
    ignored.update({*table.frame.columns} - {*columns.values(), sets, index, names})
    cells = _cells(table, columns)
    shared = {key: parameter.default for key, parameter in BY_KEY.items()}
    shared |= {key: _constant(table, key, cells[key]) for key in cells if not BY_KEY[key].regional}
    # Only now, since the world's row may hold its constants.
    table = _without_world(table, names or table.frame.columns[0], cells)
    if index:
        table = _in_index_order(table, index)
    cells = _cells(table, columns)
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


def _escaped(name: str) -> str:
    """A leading quote keeps a name from being taken for a formula, a comment or a total."""
    is_plain = name[:1].isalnum() and not re.fullmatch(f"{summaries.LABEL}|{_WORLD}", name)
    return name if is_plain else f"'{name}"


def _name_column(table: Table) -> str | None:
    """R and pandas may write the names first, with no heading."""
    first = table.frame.columns[0]
    has_names = first in UNNAMED_FIRST and not all(map(is_value, table.texts(first)))
    return table.find(_NAME_COLUMNS) or (first if has_names else None)


def _without_world(table: Table, names: str, cells: dict[str, list[Any]]) -> Table:
    """`table` less any row for the world, whose capital and labour are the sums of the others'."""
    stocks = pd.DataFrame({key: cells[key] for key in ("xK_0", "xL_0")})
    stocks = stocks.apply(pd.to_numeric, errors="coerce")
    written = table.texts(names)
    is_unnamed = (written == "") & ((written == "").sum() == 1) & (names not in BY_KEY)
    is_world = (written.str.fullmatch(_WORLD) | is_unnamed).to_numpy(bool, copy=True)
    sums, others = stocks[~is_world].sum(), (~is_world).sum()
    for row in np.flatnonzero(is_world).tolist():
        own, place = stocks.iloc[row].dropna(), f"{written[row]!r} ({table.row_name(row)})"
        place = place if written[row] else f"the unnamed {table.row_name(row)}"
        is_world[row] = others > 1 and len(own) > 0 and np.allclose(own, sums[own.index], rtol=0.02)
        if is_world[row]:
            table.report.add(
                f"left out {place}, the sum of the regions (if it is one, start its name with ')"
            )
        elif others:
            table.report.add(f"took {place} for a region (if it is a total, remove it)")
    return table.rows(~is_world)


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
