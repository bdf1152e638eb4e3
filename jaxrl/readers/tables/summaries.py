"""Rows that sum up or annotate a table, and are no part of its data."""

import re

import numpy as np
import pandas as pd

from jaxrl.readers.tables import numerals
from jaxrl.readers.tables.decimals import as_floats
from jaxrl.readers.tables.layout import is_value
from jaxrl.readers.tables.table import Table, as_text

# In capitals, SUM is a ticker.
LABEL = (
    r"(?i:(?:\w+ |sub-?)?totals?(?:[ :].*)?|(?:summe|gesamt|totale|totaal|итого|合计|总计):?"
    r"|(?:average|avg|mean|median):?)|[Ss]um:?"
)
_MOST_LABELS = 1000
_FOOTER_ROWS = 10
_ENOUGH_ROWS = 5  # that a sum in every column is no coincidence


def without_summaries(table: Table) -> Table:
    """`table` less its totals and any note under it, each of which is named in the report."""
    kept = np.ones(len(table), bool)
    for position in _labelled(table):
        kept[position] = not _is_labelled_total(table, _cells(table, position))
    for position in range(len(table) - 1, max(len(table) - _FOOTER_ROWS, 0), -1):
        cells = _cells(table, position)
        is_total = _is_labelled_total(table, cells) or _adds_up(table, position, kept)
        if is_total or _is_note(table, cells):
            kept[position] = False
        elif kept[position]:
            break
    if kept.all():
        return table
    first = int(kept.argmin())
    example = f"{table.row_name(first)}, {' '.join(filter(None, _cells(table, first)))[:40]!r}"
    table.report.count((~kept).sum(), "left out {} row(s) of totals or notes", example)
    return table.rows(kept)


def _cells(table: Table, position: int) -> list[str]:
    return ["" if pd.isna(cell) else str(cell) for cell in table.frame.iloc[position]]


def _labelled(table: Table) -> np.ndarray:
    """Subtotals, which are few and have their label in the first column."""
    first = table.frame.iloc[:, 0]
    if not isinstance(first.dtype, pd.StringDtype):
        return np.zeros(0, int)
    found = np.flatnonzero(first.str.fullmatch(LABEL, na=False))
    return found[: _MOST_LABELS * (3 * len(found) <= len(table))]


def _is_labelled_total(table: Table, cells: list[str]) -> bool:
    others = [cell for cell in cells if cell and not numerals.is_number(cell)]
    if len(others) != 1 or not re.fullmatch(LABEL, others[0]):
        return False
    # In a column of names, one that heads several whole rows is a name too, as the ticker AVG is.
    column = table.frame.iloc[:, cells.index(others[0])]
    return not all(cells) or is_value(str(column.iloc[0])) or (column == others[0]).sum() == 1


def _is_note(table: Table, cells: list[str]) -> bool:
    """Words alone in a row: a sentence, or any under a column of numbers or times."""
    words, *others = cells
    is_alone = bool(words and others) and not any(others) and not is_value(words)
    return is_alone and (": " in words or words.count(" ") > 3 or is_value(_cells(table, 0)[0]))


def _adds_up(table: Table, position: int, kept: np.ndarray) -> bool:
    """Whether each number in the row is the sum of its column, and hardly by chance."""
    cells, top = _cells(table, position), _cells(table, 0)
    filled = [index for index, cell in enumerate(cells) if numerals.is_number(cell)]
    if position < 2 or any(is_value(cell) and not numerals.is_number(cell) for cell in cells):
        return False
    lacks_label = any(
        (above and not cell and not numerals.is_number(above))
        or (is_value(above) and cell and not is_value(cell))
        for above, cell in zip(top, cells, strict=True)
    )
    if not filled or not (lacks_label or (len(filled) > 1 and position >= _ENOUGH_ROWS)):
        return False
    above = kept & (np.arange(len(table)) < position)
    return all(_is_sum(cells[index], table.frame.iloc[:, index][above]) for index in filled)


def _is_sum(cell: str, column: pd.Series) -> bool:
    for mark in ".,":
        if total := numerals.parse_number(cell, mark):
            parts = as_floats(as_text(column), mark)
            if np.count_nonzero(np.nan_to_num(parts)) > 1 and np.isclose(
                np.nansum(parts), total, 1e-4, 0
            ):
                return True
    return False
