"""A small table of numbers, read without pandas, which making an env must not need."""

import dataclasses
from collections.abc import Collection

from jaxrl.core.errors import InputError
from jaxrl.readers.tables import layout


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
    spelling = {layout.heading_key(heading): heading for heading in headings}
    found = layout.by_headings(text, headings, source)
    if found is None:
        raise InputError(f"{source}: no line looks like the header, with columns such as xA_0")
    (header_line, first_cells), *lines = map(dataclasses.astuple, found.lines)
    header = [spelling.get(layout.heading_key(cell), cell) for cell in first_cells]
    for heading in headings:
        if header.count(heading) > 1:
            raise InputError(f"{source}, line {header_line}: column {heading} appears twice")
    rows = []
    for line, cells in lines:
        if cells == first_cells or layout.is_comment(cells[0]):
            continue
        if any(cells[len(header) :]) or any(header[len(cells) :]):
            raise InputError(
                f"{source}, line {line}: {len(cells)} cells under a header of {len(header)}; "
                "look for a missing cell, a note, or a separator inside an unquoted value"
            )
        rows.append(Row(line, dict(zip(header, cells, strict=False))))
    return rows
