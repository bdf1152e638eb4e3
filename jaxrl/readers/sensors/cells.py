"""What kind of thing a column holds, judged from a sample of its cells."""

import re

import numpy as np
import pandas as pd

from jaxrl.readers.tables.decimals import as_floats
from jaxrl.readers.tables.numerals import MISSING, is_number
from jaxrl.readers.tables.table import Table, as_text

_SAMPLE_SIZE = 200


def sample(cells: pd.Series) -> list[str]:
    """Some cells that are not missing, from all over the column."""
    present = cells.dropna()
    if present.dtype.kind == "O":
        present = present[~present.astype(str).str.lower().isin(MISSING)]
    return list(present.iloc[:: max(len(present) // _SAMPLE_SIZE, 1)].astype(str))


def holds_numbers(cells: pd.Series) -> bool:
    """Whether a tenth of the cells are numbers, so that any text among them is a mistake."""
    if pd.api.types.is_numeric_dtype(cells):
        return True
    texts = sample(cells)
    return 10 * sum(map(is_number, texts)) >= len(texts)


def mostly_match(cells: pd.Series, pattern: str) -> bool:
    texts = sample(cells.iloc[:_SAMPLE_SIZE])
    return 2 * sum(re.fullmatch(pattern, text) is not None for text in texts) > len(texts)


def rough_numbers(table: Table, name: str) -> np.ndarray:
    """A column with NaN for whatever is no number, to judge it by."""
    cells = table.frame[name]
    if pd.api.types.is_numeric_dtype(cells):
        return cells.to_numpy(float, na_value=np.nan)
    return as_floats(as_text(cells), table.decimal or ".")
