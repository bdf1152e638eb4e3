"""A sheet of an .xlsx workbook as CSV text, so that all rules for tables apply to it."""

import csv
import io
import re
import warnings
import zipfile
from typing import IO, Any

from jaxrl.core.errors import InputError
from jaxrl.readers.tables.numerals import AMBIGUOUS
from jaxrl.readers.tables.report import Report, listing
from jaxrl.readers.tables.streams import check_size

MAX_CELLS = 20_000_000


def sheet_text(file: IO[bytes], source: str, report: Report, name: str | None) -> IO[str]:
    """The sheet called `name`, or else the first with anything in it. Formulas are never run."""
    import openpyxl

    with zipfile.ZipFile(file) as archive:
        check_size(source, sum(member.file_size for member in archive.infolist()))
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            filled = {sheet.title: sheet for sheet in sheets if _is_filled(sheet)}
            chosen = next(iter(filled), None) if name is None else name
            rows = _rows(filled[chosen]) if chosen in filled else []
    except Exception as error:  # a damaged workbook can fail in any way
        raise InputError(f"{source} is not a readable workbook: {error}") from None
    if name is not None and name not in filled:
        raise InputError(f"{source} has no sheet {name!r} with cells; it has {listing([*filled])}")
    if name is None and len(filled) > 1:
        others = [*filled][1:]
        report.guess(f"read the sheet {chosen} and not {listing(others)}", "sheet", others[0])
    width, text = max(map(len, rows), default=0), io.StringIO()
    if width * len(rows) > MAX_CELLS:
        raise InputError(f"{source} exceeds the limit of {MAX_CELLS:,} cells; save it as CSV")
    # An extra column of nothing keeps a lone column from being split at its spaces or commas.
    padded = (row + [""] * (width + 1 - len(row)) for row in rows)
    csv.writer(text, lineterminator="\n").writerows(padded)
    text.seek(0)
    return text


def _is_filled(sheet: Any) -> bool:
    sheet.reset_dimensions()  # which some programs state wrongly
    return any(cell is not None for row in sheet.values for cell in row)


def _rows(sheet: Any) -> list[list[str]]:
    rows, cells = [], 0
    for row in sheet.values:
        rows.append([_text(cell) for cell in row])
        if (cells := cells + len(row)) > MAX_CELLS:
            break
    return rows


def _text(cell: Any) -> str:
    text = "" if cell is None else " ".join(str(cell).split())
    # A fourth decimal shows that the point of 1.234 does not group thousands.
    return f"{text}0" if isinstance(cell, float) and re.fullmatch(AMBIGUOUS, text) else text
