"""Whether the numbers of a row are a statistic of the rows above, such as their sum or maximum."""

import decimal
import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from jaxrl.readers.tables import numerals
from jaxrl.readers.tables.decimals import as_floats
from jaxrl.readers.tables.table import as_text

Statistic = Callable[[pd.Series], object]

# By label. Where programs differ, each of their values is given.
_STATISTICS: dict[str, Statistic] = {
    r"min(?:imum)?|lowest": lambda values: values.min(),
    r"max(?:imum)?|highest|peak": lambda values: values.max(),
    r"range": lambda values: values.max() - values.min(),
    r"count|n": lambda values: values.count(),
    r"sd|std|st(?:d|andard)?[. _]*dev(?:iation)?(?:\.?[ps])?": lambda v: [v.std(), v.std(ddof=0)],
    r"sem?|st(?:d|andard)[. _]*err(?:or)?": lambda values: values.sem(),
    r"var(?:iance)?": lambda values: [values.var(), values.var(ddof=0)],
    r"25%|q1": lambda values: values.quantile(0.25),
    r"50%": lambda values: values.median(),
    r"75%|q3": lambda values: values.quantile(0.75),
    r"skew(?:ness)?": lambda values: values.skew(),
    r"kurt(?:osis)?": lambda values: values.kurt(),
}
_ENDING = r"\.?(?: values?| \(.*\))?:?"
LABEL = f"(?i:(?:{'|'.join(_STATISTICS)}){_ENDING})"


def named(label: str) -> Statistic:
    """The statistic of a `LABEL`."""
    return next(
        f for name, f in _STATISTICS.items() if re.fullmatch(f"(?i:{name}){_ENDING}", label.lower())
    )


def columns_that_give(
    statistic: Statistic, cells: Sequence[str], frame: pd.DataFrame, rows: np.ndarray
) -> dict[int, np.ndarray]:
    """By column, the values in `rows`; but {} unless each number in `cells` is their statistic."""
    columns = {}
    for index, cell in enumerate(cells):
        if numerals.is_number(cell):
            values = next(_readings(statistic, cell, frame.iloc[:, index][rows]), None)
            if values is None:
                return {}
            columns[index] = values
    return columns


def _readings(statistic: Statistic, cell: str, column: pd.Series) -> Iterator[np.ndarray]:
    """The column by each decimal mark with which `cell` is its statistic, perhaps rounded."""
    for mark in ".,":
        if (number := numerals.parse_number(cell, mark)) is not None and np.isfinite(number):
            values = as_floats(as_text(column), mark)
            values = values[np.isfinite(values)]
            places = -int(decimal.Decimal(repr(number)).as_tuple().exponent)
            rounding = 0.501 * 10.0**-places if mark in cell else 0
            exact = np.array(statistic(pd.Series(values)), float)
            if np.isclose(exact, number, 1e-4, rounding).any():
                yield values
