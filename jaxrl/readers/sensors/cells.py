"""What kind of thing a column holds, judged from a sample of its cells."""

import re

import pandas as pd

from jaxrl.readers.tables.numerals import MISSING, parse_number

_SAMPLE_SIZE = 200


def sample(cells: pd.Series) -> list[str]:
    """Some cells that are not missing, from all over the column."""
    present = cells.dropna().astype(str)
    present = present[~present.str.lower().isin(MISSING)]
    return list(present.iloc[:: max(len(present) // _SAMPLE_SIZE, 1)])


def holds_numbers(cells: pd.Series) -> bool:
    """Whether a tenth of the cells are numbers, so that any text among them is a mistake."""
    if pd.api.types.is_numeric_dtype(cells):
        return True
    texts = sample(cells)
    numeric = sum(any(parse_number(text, mark) is not None for mark in ".,") for text in texts)
    return 10 * numeric >= len(texts)


def mostly_match(cells: pd.Series, pattern: str) -> bool:
    texts = sample(cells.iloc[:_SAMPLE_SIZE])
    return 2 * sum(re.fullmatch(pattern, text) is not None for text in texts) > len(texts)
