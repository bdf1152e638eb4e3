"""A small table of numbers, read from CSV as people and spreadsheets save it."""

import csv
import dataclasses
import io
import re
import unicodedata
from collections.abc import Collection, Iterable

_SEPARATORS = ",;\t|"


@dataclasses.dataclass(frozen=True)
class Row:
    """The cells of one line of the file, by column heading."""

    line: int
    cells: dict[str, str]


def read_rows(text: str, headings: Collection[str], source: str) -> list[Row]:
    """The non-empty rows under the header, in which columns named in `headings` get that spelling.

    The header is the line that holds the most of `headings`, in any letter case, so a title may
    stand above it. The same choice settles the separator. A line that starts "# " is a comment.
    """
    spelling = {heading.casefold(): heading for heading in headings}
    readings = [_split(text, separator, source) for separator in _SEPARATORS]
    found, lines, start = max(
        (
            (sum(cell.casefold() in spelling for cell in cells), lines, position)
            for lines in readings
            for position, (_, cells) in enumerate(lines)
        ),
        key=lambda candidate: candidate[0],
        default=(0, [], 0),
    )
    if not found:
        raise ValueError(f"{source}: no line looks like the header, with columns such as xA_0")
    header_line, first_cells = lines[start]
    header = [spelling.get(cell.casefold(), cell) for cell in first_cells]
    for heading in headings:
        if header.count(heading) > 1:
            raise ValueError(f"{source}, line {header_line}: column {heading} appears twice")
    rows = []
    for line, cells in lines[start + 1 :]:
        if cells == first_cells or re.match(r"#\s", cells[0]):
            continue
        if any(cells[len(header) :]) or any(header[len(cells) :]):
            raise ValueError(
                f"{source}, line {line}: {len(cells)} cells under a header of {len(header)}; "
                "look for a missing cell, a note, or a separator inside an unquoted value"
            )
        rows.append(Row(line, dict(zip(header, cells, strict=False))))
    return rows


def decimal_mark(cells: Iterable[str], source: str) -> str:
    """Whichever of "." and "," reads more of `cells` as numbers."""
    readings = [(cell, parse_number(cell, "."), parse_number(cell, ",")) for cell in cells]
    lead = sum((point is not None) - (comma is not None) for _, point, comma in readings)
    mark, group = (".", ",") if lead >= 0 else (",", ".")
    grouped = [reading for reading in readings if group in reading[0] and any(reading[1:])]
    # Only a cell such as 1,234.5 shows that this file groups thousands.
    if grouped and all(None not in reading for reading in grouped):
        cell, point, comma = grouped[0]
        raise ValueError(f"{source}: {cell!r} may be {point} or {comma}; use one decimal mark")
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


def _split(text: str, separator: str, source: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise ValueError(f"{source}, line {reader.line_num}: {error}") from None
    return [(line, cells) for line, cells in lines if any(cells)]
