"""Which separator a CSV uses, and where its header is."""

import csv
import dataclasses
import io
import re
import statistics
from collections.abc import Collection

from jaxrl.core.errors import InputError

SEPARATORS = ",;\t|"


@dataclasses.dataclass(frozen=True)
class Line:
    """The cells of a non-empty line, and its number in the file, from 1."""

    number: int
    cells: list[str]


@dataclasses.dataclass(frozen=True)
class Layout:
    """`lines` starts with the header, or with the first row of data if there is none."""

    separator: str
    lines: list[Line]
    has_header: bool


def heading_key(heading: object) -> str:
    """A heading without what varies between programs: letter case, spaces and wrapping signs."""
    return re.sub(r"[\s_]+", "_", str(heading).strip().strip("<>$#").strip().casefold())


def by_headings(text: str, headings: Collection[str], source: str) -> Layout | None:
    """The layout whose header holds the most of `headings`, so a title may stand above it."""
    keys = set(map(heading_key, headings))
    readings = {separator: _split(text, separator, source) for separator in SEPARATORS}
    found, separator, start = max(
        (
            (sum(heading_key(cell) in keys for cell in line.cells), separator, position)
            for separator, lines in readings.items()
            for position, line in enumerate(lines)
        ),
        key=lambda candidate: candidate[0],
        default=(0, ",", 0),
    )
    return Layout(separator, readings[separator][start:], has_header=True) if found else None


def by_shape(text: str, source: str) -> Layout:
    """The layout of a table of mostly numbers whose headings, if it has any, are unknown."""
    readings = {separator: _split(text, separator, source) for separator in SEPARATORS}
    if not readings[","]:
        raise InputError(f"{source} is empty")
    widths = {
        separator: statistics.mode(len(line.cells) for line in reversed(lines))
        for separator, lines in readings.items()
        if lines
    }
    # Commas come last, since they also occur inside numbers.
    separator = next((each for each in "\t;|" if widths.get(each, 0) > 1), ",")
    lines = readings[separator]
    # The rows may end in a separator that the header lacks.
    width = widths[separator]
    sizes = width, width - (lines[-1].cells[-1] == "")
    fitting = [i for i, line in enumerate(lines) if len(line.cells) in sizes]
    data = next((i for i in fitting if _is_data(lines[i])), len(lines))
    # Of a title, group names, headings and units, the headings are the most varied.
    variety = {i: len(set(lines[i].cells) - {""}) for i in fitting if i < data}
    header = max(variety, key=variety.__getitem__, default=None)
    if header is None or 2 * variety[header] < width:
        return Layout(separator, lines[data:] or lines, has_header=False)
    return Layout(separator, lines[header:], has_header=True)


def is_comment(cell: str) -> bool:
    return re.match(r"#\s", cell) is not None


def _is_data(line: Line) -> bool:
    filled = [cell for cell in line.cells if cell]
    numeric = sum(re.match(r"[-+\N{MINUS SIGN}]?[.,]?\d", cell) is not None for cell in filled)
    return 2 * numeric > len(filled)


def _split(text: str, separator: str, source: str) -> list[Line]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        lines = [Line(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{source}, line {reader.line_num}: {error}") from None
    return [line for line in lines if any(line.cells)]
