"""Columns of text as numbers, with the decimal mark that the file's own cells prove."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxrl.core.errors import InputError
from jaxrl.readers.tables import numerals

if TYPE_CHECKING:
    from jaxrl.readers.tables.table import Table

_NAMES = {".": "point", ",": "comma"}
_OTHER = {".": ",", ",": "."}
_SAMPLE = 1000


def as_floats(cells: pa.ChunkedArray, mark: str, out: np.ndarray | None = None) -> np.ndarray:
    """Float64, with NaN for a cell that is null or no number."""
    values, at = np.empty(len(cells)) if out is None else out, 0
    for chunk in cells.chunks:
        values[at : (at := at + len(chunk))] = _floats(chunk, mark)
    return values


def _floats(cells: pa.Array, mark: str) -> np.ndarray:
    if mark == ".":
        try:
            return np.asarray(cells.cast(pa.float64()))
        except pa.ArrowInvalid:
            pass
    cells = pc.if_else(_match(cells, numerals.pattern(mark) + "|(?i:[+-]?inf)"), cells, None)
    cells = pc.replace_substring_regex(cells, numerals.grouping(mark), "")
    cells = pc.replace_substring(pc.replace_substring(cells, mark, "."), numerals.MINUS, "-")
    return np.asarray(cells.cast(pa.float64()))


def decimal_mark(
    table: "Table",
    columns: Mapping[str, pa.ChunkedArray],
    counts: Collection[str],
    typed_in: bool,
    beside: Collection[pa.ChunkedArray] = (),
) -> str:
    """The decimal mark with which more cells are numbers, those of the columns `beside` included.

    `counts` is as in `Table.with_decimal`, and `typed_in` as in `Table.numbers`. Raises
    `InputError` if cells such as 1.234 leave the mark open.
    """
    # The first rows nearly always decide, and all are searched only where they do not.
    first = [cells[:_SAMPLE] for cells in (*columns.values(), *beside)]
    lead = _lead(first) or _lead(columns.values())
    mark = "," if lead < 0 else "."
    # In a program's file, one cell proves the mark of all. A person may have mixed the two.
    unproven = columns if typed_in or not lead else {}
    for name, cells in unproven.items():
        doubtful = _match(cells, numerals.AMBIGUOUS)
        if lead or (name not in counts and _points_are_decimal(table, columns.values())):
            doubtful = pc.and_(doubtful, pc.match_substring(cells, _OTHER[mark]))
        if (row := pc.index(doubtful, True).as_py()) >= 0 and not _groups(columns.values(), mark):
            cell = cells[row].as_py()
            point, comma = (numerals.parse_number(cell, each) for each in ".,")
            raise InputError(
                f"{table.place(row)}: {name} {cell!r} may be {point} or {comma}; give "
                f"{table.report.option('decimal', '.')} for the first, and "
                f"{table.report.option('decimal', ',')} for the second"
            )
    if mark == "," or (not lead and table.separator == ";" and _has(columns.values(), ".")):
        table.report.guess(f"took the {_NAMES[mark]} for the decimal mark", "decimal", _OTHER[mark])
    elif _has(columns.values(), ","):
        table.report.guess("took commas for thousands separators", "decimal", ",")
    return mark


def _match(cells: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def _count(columns: Collection[pa.ChunkedArray], pattern: str) -> int:
    return sum(pc.sum(_match(cells, pattern), min_count=0).as_py() for cells in columns)


def _has(columns: Collection[pa.ChunkedArray], text: str) -> bool:
    return any(pc.any(pc.match_substring(cells, text)).as_py() for cells in columns)


def _lead(columns: Collection[pa.ChunkedArray]) -> int:
    """How many more cells are numbers with a point than with a comma."""
    return _count(columns, numerals.pattern(".")) - _count(columns, numerals.pattern(","))


def _groups(columns: Collection[pa.ChunkedArray], mark: str) -> bool:
    """Whether a cell such as 1,234.5 shows that this file groups thousands."""
    return _count(columns, rf".*\d[{_OTHER[mark]}]\d{{3}}[.,]\d+") > 0


def _points_are_decimal(table: "Table", columns: Collection[pa.ChunkedArray]) -> bool:
    """So they are if commas or spaces separate the cells, or a number like 5000 is not grouped."""
    return table.separator in (None, ",", " ") or _count(columns, r"[+-]?\d{4,}") > 0
