"""Rows that sum up or annotate a table, and are no part of its data."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from jaxrl.readers.tables import numerals, statistics
from jaxrl.readers.tables.layout import heading_key, is_value
from jaxrl.readers.tables.table import Table

_TOTAL = (
    r"(?i:(?:\w+ |sub-?)?totals?(?:[ :].*)?|(?:summe|gesamt|totale|totaal|итого|合计|总计):?"
    r"|(?:sum|(?:\w+ )?(?:average|avg\.?|mean|median)|mittelwert|平均值?)(?: of .*| \(.*\))?:?)"
)
LABEL = f"(?:{_TOTAL}|{statistics.LABEL})"
_TICKER = r"[A-Z]{1,4}"
_MOST_LABELS = 1000
_FOOTER_ROWS = 20
# With this many rows or significant digits, a sum in every column is no coincidence.
_ENOUGH_ROWS, _ENOUGH_DIGITS = 5, 5


def without_summaries(table: Table, tickers: Collection[str] = ()) -> Table:
    """`table` less its totals, statistics and any note under it, which are named in the report.

    Under the headings in `tickers`, a word such as MAX or SUM is a name.
    """
    keys = set(map(heading_key, tickers))
    has_tickers = [heading_key(name) in keys for name in table.frame.columns]
    labels = {position: _label(table, position, has_tickers) for position in _labelled(table)}
    kept = np.ones(len(table), bool)
    kept[[position for position, label in labels.items() if label]] = False
    # The footer is read upward, as far as the last row of data.
    for position in range(len(table) - 1, max(len(table) - _FOOTER_ROWS, 0), -1):
        labels[position] = _label(table, position, has_tickers)
        if not (labels[position] or _is_note(table, position) or _adds_up(table, position, kept)):
            break
        kept[position] = False
    data = kept.copy()
    for position, label in sorted(labels.items()):
        # No data follows a summary at the foot of a table.
        is_in_footer = position > 0 and not kept[position - 1 :].any()
        if re.fullmatch(statistics.LABEL, label) and not is_in_footer:
            kept[position] = _is_only_a_name(table, position, label, data)
    if kept.all():
        return table
    example = _quoted(table, int(kept.argmin()))
    table.report.count((~kept).sum(), "left out {} row(s) of totals or notes", example)
    return table.rows(kept)


def _cells(table: Table, position: int) -> list[str]:
    cells = ("" if pd.isna(cell) else str(cell) for cell in table.frame.iloc[position])
    return [re.sub(numerals.with_currency(), numerals.BARE, cell) for cell in cells]


def _quoted(table: Table, position: int) -> str:
    return f"{table.row_name(position)}, {' '.join(filter(None, _cells(table, position)))[:40]!r}"


def _labelled(table: Table) -> list[int]:
    """The rows whose first cell may label a summary: a total, or a statistic that comes once."""
    first = table.frame.iloc[:, 0].reset_index(drop=True)
    if not isinstance(first.dtype, pd.StringDtype):
        return []
    found = first[first.str.fullmatch(LABEL, na=False)]
    is_total = found.str.fullmatch(_TOTAL)
    # Where over a third of the rows have such a label, it is a name.
    totals = [*found[is_total].index[:_MOST_LABELS]] if 3 * is_total.sum() <= len(table) else []
    return [*totals, *found[~is_total].drop_duplicates(keep=False).index]


def _label(table: Table, position: int, has_tickers: list[bool]) -> str:
    """The label of a summary, if the row has one and otherwise only numbers."""
    cells = _cells(table, position)
    others = [cell for cell in cells if cell and not numerals.is_number(cell)]
    if len(others) != 1 or not re.fullmatch(LABEL, label := others[0]):
        return ""
    column = table.frame.iloc[:, index := cells.index(label)]
    has_gap = any(
        is_value(above) and not cell for above, cell in zip(_cells(table, 0), cells, strict=True)
    )
    if has_tickers[index] and re.fullmatch(_TICKER, label) and not has_gap:
        return ""
    if is_value(str(column.iloc[0])) or (re.fullmatch(_TOTAL, label) and not all(cells)):
        return label
    # In a column of names, one that heads several rows is a name too.
    return label if (column == label).sum() == 1 else ""


def _is_only_a_name(table: Table, position: int, label: str, data: np.ndarray) -> bool:
    """Max may be a person and SD a state, so among names the row's numbers must bear it out."""
    cells, top = _cells(table, position), _cells(table, int(data.argmax()))
    if is_value(top[cells.index(label)]):
        return False
    statistic = statistics.named(label)
    if data.sum() > 1 and statistics.columns_that_give(statistic, cells, table.frame, data):
        return False
    if len(label) > 2:
        _note_doubt(table, position, "with the label of a statistic but other numbers")
    return True


def _note_doubt(table: Table, position: int, doubt: str) -> None:
    text = f"kept {{}} row(s) {doubt} (if not data, remove them)"
    table.report.count(1, text, _quoted(table, position))


def _is_note(table: Table, position: int) -> bool:
    """Words alone in a row: a sentence, or any under a column of numbers or times.

    A setting such as "Rate:" and its value is a note too.
    """
    words, *others = _cells(table, position)
    if words.endswith(":") and not _cells(table, 0)[0].endswith(":"):
        return True
    is_alone = bool(words and others) and not any(others) and not is_value(words)
    return is_alone and (": " in words or words.count(" ") > 3 or is_value(_cells(table, 0)[0]))


def _adds_up(table: Table, position: int, kept: np.ndarray) -> bool:
    """Whether each number in the row is the sum of its column. A doubt is told."""
    cells, top = _cells(table, position), _cells(table, 0)
    if position < 2 or any(is_value(cell) and not numerals.is_number(cell) for cell in cells):
        return False
    above = kept & (np.arange(len(table)) < position)
    columns = statistics.columns_that_give(pd.Series.sum, cells, table.frame, above)
    sums = {index: parts for index, parts in columns.items() if np.count_nonzero(parts) > 1}
    sums = {index: parts for index, parts in sums.items() if re.search("[1-9]", cells[index])}
    lacks_label = any(
        (above and not cell and not numerals.is_number(above))
        or (is_value(above) and cell and not is_value(cell))
        for above, cell in zip(top, cells, strict=True)
    )
    if not sums or lacks_label:
        return bool(sums)
    # A column that counts 1, 2, 3 only looks as if it ended in its total.
    if all(np.allclose(np.diff([*parts, parts.sum()], 2), 0) for parts in sums.values()):
        return False
    digits = sum(len(re.sub(r"\D", "", cells[index]).strip("0")) for index in sums)
    if digits >= _ENOUGH_DIGITS or (len(sums) > 1 and position >= _ENOUGH_ROWS):
        return True
    _note_doubt(table, position, "whose numbers are the sums of those above, perhaps by chance")
    return False
