"""Numbers written with either decimal mark, and perhaps with groups of thousands."""

import re
import unicodedata
from collections.abc import Iterable

from jaxrl.core.errors import InputError


def decimal_mark(cells: Iterable[str], source: str, typed_in: bool = False) -> str:
    """Whichever of "." and "," reads more of `cells` as numbers.

    In a file that is `typed_in`, one cell's mark is no evidence of another's.
    """
    readings = [(cell, parse_number(cell, "."), parse_number(cell, ",")) for cell in cells]
    lead = sum((point is not None) - (comma is not None) for _, point, comma in readings)
    mark, group = (".", ",") if lead >= 0 else (",", ".")
    grouped = [reading for reading in readings if group in reading[0] and any(reading[1:])]
    # Only a cell such as 1,234.5 shows that this file groups thousands.
    if grouped and (typed_in or lead == 0) and all(None not in reading for reading in grouped):
        cell, point, comma = grouped[0]
        raise InputError(f"{source}: {cell!r} may be {point} or {comma}; use one decimal mark")
    return mark


def parse_number(text: str, mark: str | None) -> float | None:
    """`text` as a number with this decimal mark and optional groups of thousands, or None.

    Where the file's mark is unknown, a point is taken for it and a comma is too ambiguous to read.
    """
    if mark is None:
        return None if "," in text else parse_number(text, ".")
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").strip()
    group = f"[{',' if mark == '.' else '.'} ']"
    whole = rf"\d+|[1-9]\d{{0,2}}({group}\d{{3}})+"
    if not re.fullmatch(rf"[+-]?(({whole})([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?", text):
        return None
    return float(re.sub(group, "", text).replace(mark, "."))
