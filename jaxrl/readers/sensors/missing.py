"""Codes that stand for a missing reading: those that the user names, and those that seem to."""

import re
from collections.abc import Sequence

import numpy as np

from jaxrl.readers.tables.numerals import parse_number
from jaxrl.readers.tables.report import Report, listing

# Rows of nines or eights, round negative numbers, the limits of integers, and huge powers of ten.
_CODE = re.compile(
    r"-?(?:[679]?99+|888+)(?:\.9+)?|-9(?:\.9+)?|-[1-9]00+|-12[78]|-?3276[78]|65535|-?214748364[78]"
    r"|4294967295|.*e\+[2-9]\d+"
)
_SURE_CODE = re.compile(r"-9{3,}(?:\.9+)?")  # even where there are few readings to compare
_MOST_CODES = 3  # in one channel


def blank_codes(values: np.ndarray, codes: Sequence[str], mark: str | None, report: Report) -> None:
    """Put NaN in place of the `codes` that are numbers, however the file spells them."""
    for code in codes:
        number = parse_number(code, ".")
        if (number := parse_number(code, mark) if number is None else number) is not None:
            # A code may have been saved in single precision.
            with np.errstate(over="ignore"):
                found = (values == number) | (values == float(np.float32(number)))
            note_code(code, found.sum(), report)
            values[found] = np.nan


def note_code(code: str, count: int, report: Report) -> None:
    report.count(count, f"took {{}} reading(s) of {code} as missing")


def note_likely_codes(
    values: np.ndarray, names: Sequence[str], given: Sequence[str], report: Report
) -> None:
    codes = sorted({code for column in values.T for code in _likely_codes(column)}, reverse=True)
    if codes:
        found = np.isin(values, codes)
        spelt = tuple(map(_spelt, codes))
        report.add(
            f"took {' and '.join(spelt)} for real in {found.sum():,} of the readings of "
            f"{listing(np.array(names)[found.any(0)].tolist())}, though that looks like a code (if "
            f"they are missing, give {report.option('missing', (*given, *spelt))})"
        )


def _spelt(code: float) -> str:
    """As briefly as single precision allows, if it was saved in that."""
    is_single = abs(code) < 1e38 and code % 1 and float(np.float32(code)) == code
    return str(np.float32(code) if is_single else code).removesuffix(".0")


def _likely_codes(column: np.ndarray) -> list[float]:
    """Extremes that look like a code, and lie apart from the other readings."""
    levels = np.unique(column[np.isfinite(column)])
    codes: list[float] = []
    for side in (1, -1) * _MOST_CODES:
        if len(levels) < 3:
            return codes + [float(x) for x in levels if _SURE_CODE.fullmatch(_spelt(float(x)))]
        extreme, rest = float(levels[::side][0]), levels[::side][1:]
        with np.errstate(over="ignore"):
            gap, spacing = abs(extreme - rest[0]), np.median(np.abs(np.diff(rest)))
        is_lone_negative = extreme < 0 <= rest.min() and extreme % 1 == 0 and len(rest) >= 10
        looks_so = is_lone_negative or _CODE.fullmatch(_spelt(extreme))
        if looks_so and gap > 10 * spacing and gap > abs(rest[-1] - rest[0]) / 20:
            codes.append(extreme)
            levels = rest[::side]
    return codes
