"""Which separator a table of text uses, and where its header is, judged from its first lines."""

import csv
import dataclasses
import functools
import io
import itertools
import re
import statistics
from collections.abc import Collection

from jaxrl.core.errors import InputError
from jaxrl.readers.tables import numerals
from jaxrl.readers.tables.dialect import Dialect
from jaxrl.readers.tables.report import Report

ROW_NAMES = "row.names"  # the heading that R leaves out
UNNAMED_FIRST = ("1", "Unnamed: 0", ROW_NAMES)  # what a first column with no heading is called
# Commas and spaces come last, since they also occur inside cells.
_SEPARATORS = "\t;|, "
_NO_SEPARATOR = "\x1f"
_SAMPLE_LINES = 200
_TIME = re.compile(r"\d+[-/.:年]\w+(?:[-/.:\s,].*)?|\d+\s\w+\s\d+.*|\d{6,}[\sT].*")
_QUOTED = re.compile(r'"(?:[^"]|"")*"(.?)')
_SPACE_IN_TIME = re.compile(r"(?<=\d) (?=\d\d?:\d\d|[AP]M\b)")


@dataclasses.dataclass(frozen=True)
class Line:
    """The cells of a non-empty line, and its number in the file, from 1."""

    number: int
    cells: list[str]
    text: str = ""

    @functools.cached_property
    def filled(self) -> int:
        """The number of cells, less any empty ones at the end."""
        return max((i + 1 for i, cell in enumerate(self.cells) if cell.strip(",;")), default=0)


@dataclasses.dataclass(frozen=True)
class Layout:
    """Where a table lies in its text.

    Attributes:
        separator: One character. A space stands for any run of spaces and tabs.
        header: None if there is none.
        margins: The other lines before the data: titles, comments, units and more headings.
        rows: The first rows of data.
    """

    separator: str
    header: Line | None
    margins: list[Line]
    rows: list[Line]

    @functools.cached_property
    def width(self) -> int:
        """The cells in a row of `tidy` text."""
        named = self.header.filled if self.header else 0
        if not self.rows or self._is_ragged:
            return named
        usual = statistics.mode(len(row.cells) for row in self.rows)
        only_separators = all(row.filled <= named <= len(row.cells) for row in self.rows)
        return len(self.header.cells) if self.header and not only_separators else usual

    def tidy(self, text: str) -> str:
        """Whole lines of the file, with one separator between cells and none to spare."""
        if self.separator == " ":
            text = _single_spaced(text)
            if self.header and self.rows and len(self.rows[0].cells) > len(self.header.cells):
                text = _SPACE_IN_TIME.sub("\xa0", text)
        elif self._is_ragged:
            cell, mark = f"[^{self.separator}\n]*", re.escape(self.separator)
            named = f"(?:{cell}{mark}){{{self.width - 1}}}{cell}"
            text = re.sub(f"(?m)^({named}){mark}[{mark},; ]*$", r"\1", text)
        return text

    def check_quotes(self, row: str, place: str) -> None:
        """A row may span lines, unless its quotes do not pair or it has swallowed another row."""
        if "\n" not in row:
            return
        has_two = row.count(self.separator) >= 2 * (self.width - 1)
        # A stray quote is closed by the next one, which may open a cell.
        has_text_after = any(
            after not in ("", " ", self.separator) for after in _QUOTED.findall(row)
        )
        if row.count('"') % 2 or has_two or has_text_after:
            raise open_quote(place)

    @functools.cached_property
    def _is_ragged(self) -> bool:
        """Whether every row fills the header's columns, and only the separators after them vary."""
        named = self.header.filled if self.header else 0
        endings = {tuple(row.cells[named:]) for row in self.rows}
        return len(endings) > 1 and all(row.filled == named for row in self.rows)


def open_quote(place: str) -> InputError:
    return InputError(
        f"{place}: a quote opens and is not closed on this line, so what follows would be read "
        "as one cell; close or remove it"
    )


def heading_key(heading: object) -> str:
    """A heading without what varies between programs: letter case, spaces and wrapping signs."""
    return re.sub(r"[\s_]+", "_", str(heading).strip().strip("<>$#").strip().casefold())


def is_comment(cell: str) -> bool:
    return re.match(r"#(\s|$)", cell) is not None


def is_value(cell: str) -> bool:
    """Whether `cell` is a number or a time, as headings seldom are."""
    return numerals.is_number(cell) or _TIME.fullmatch(cell) is not None


def find_layout(
    text: str, headings: Collection[str], dialect: Dialect, source: str, report: Report
) -> Layout:
    """The separator, header and first rows of `text`.

    The header is the line with the most of the known `headings`, if one has at least two.
    Otherwise it is found from where the numbers and times begin.
    """
    count = _SAMPLE_LINES + (dialect.header_line or 0)
    sample = "".join(itertools.islice(io.StringIO(text), count))
    readings = {
        each: _with_row_names(_split(sample, each), each) for each in _SEPARATORS + _NO_SEPARATOR
    }
    if not readings[","]:
        raise InputError(f"{source} is empty")
    keys, by_shape = set(map(heading_key, headings)), _separator(readings, dialect)
    spaced = _usual_width(readings[" "])
    known, separator, header = max(
        (
            (len(keys.intersection(map(heading_key, line.cells))) if keys else 0, each, line)
            for each, lines in readings.items()
            for line in lines
            if len(line.cells) > 1 and dialect.header_line in (None, line.number)
            if not any(map(is_value, line.cells))
            # Any title splits at its spaces, but not into as many cells as the rows do.
            if each != " " or by_shape == " " or len(line.cells) in (spaced, spaced - 1)
        ),
        key=lambda candidate: candidate[0],
        default=(0, "", None),
    )
    if known < 2:
        separator = by_shape
        header = _header(readings[separator], dialect, source, report)
    if header and header.cells[0] == ROW_NAMES and ROW_NAMES not in header.text:
        text = (
            f"took line {header.number} for a header that leaves out the rows' names, as R's does"
        )
        report.guess(text, "header_line", 0)
    lines = readings[separator]
    below = [line for line in lines if header is None or line.number > header.number]
    rows = [line for line in below if not is_comment(line.cells[0])]
    rows = rows[_first_row(rows, header is not None) :]
    start = rows[0].number if rows else count + 1
    margins = [line for line in lines if line.number < start and line is not header]
    if header and is_comment(header.cells[0]):  # as NumPy writes it
        cells = [header.cells[0][1:].strip(), *header.cells[1:]]
        header = Line(header.number, cells[1:] if separator == " " and not cells[0] else cells)
    layout = Layout(separator, header, margins, rows)
    for line in lines[: max(len(lines) - 1, 1)]:  # the sample's end may cut the last one short
        layout.check_quotes(line.text, f"{source}, line {line.number}")
    return layout


def _with_row_names(lines: list[Line], separator: str) -> list[Line]:
    """R's `write.table` starts each row with a name or a number, and gives those no heading."""
    width = _usual_width(lines)
    rows = [line for line in lines if len(line.cells) == width]
    if len(rows) < 2 or not (start := lines.index(rows[0])):
        return lines
    header, names = lines[start - 1], [row.cells[0] for row in rows]
    # Spaces split a time that has no quotes.
    halves = len(_SPACE_IN_TIME.findall(re.sub('"[^"]*"', "", rows[0].text))) * (separator == " ")
    is_short = header.filled == len(header.cells) == max(row.filled for row in rows) - halves - 1
    if not is_short or any(map(is_value, header.cells)) or is_comment(header.cells[0]):
        return lines
    is_quoted = all(line.text.startswith('"') for line in (header, *rows))
    is_counted = header.filled > 1 and names == [str(row + 1) for row in range(len(rows))]
    if separator == ",":  # the extra cell may come of a decimal comma
        is_counted &= any("." in row.text for row in rows)
    are_names = is_counted or (is_quoted and len(set(names)) == len(names))
    if not are_names or not any(map(is_value, rows[0].cells[1:])):
        return lines
    whole = dataclasses.replace(header, cells=[ROW_NAMES, *header.cells])
    return [*lines[: start - 1], whole, *lines[start:]]


def _separator(readings: dict[str, list[Line]], dialect: Dialect) -> str:
    whole = [line.cells[0] for line in readings[_NO_SEPARATOR]]
    # A lone column of numbers may have decimal commas, as its lone heading shows.
    if (
        all(map(numerals.is_number, whole[1:]))
        and (dialect.decimal == "," or (dialect.decimal is None and "," not in whole[0]))
        and not any(" " in line for line in whole[1:])
    ):
        return _NO_SEPARATOR
    for each in _SEPARATORS:  # R's quoted headings show it, whatever commas the numbers have
        if any(line.cells[0] == ROW_NAMES and f'"{each}"' in line.text for line in readings[each]):
            return each
    return next((each for each in _SEPARATORS if _usual_width(readings[each]) > 1), ",")


def _usual_width(lines: list[Line]) -> int:
    return statistics.mode(len(line.cells) for line in reversed(lines)) if lines else 0


def _header(lines: list[Line], dialect: Dialect, source: str, report: Report) -> Line | None:
    if dialect.header_line is not None:
        chosen = [line for line in lines if line.number == dialect.header_line]
        if dialect.header_line and not chosen:
            raise InputError(f"{source} has nothing on line {dialect.header_line}, the header_line")
        return chosen[0] if chosen else None
    data = [line for line in lines if not is_comment(line.cells[0])] or lines
    first = data[_first_row(data, has_header=False)]
    is_top = all(len(line.cells) != len(first.cells) for line in data[: data.index(first)])
    if is_top and _are_default_headings(first, source, report):
        report.guess(f"took line {first.number} for pandas' default headings", "header_line", 0)
        return first
    if not any(is_value(cell) for line in data for cell in line.cells):
        return next(line for line in data if len(line.cells) == len(data[-1].cells))

    def variety(line: Line) -> int:
        """Of a title, group names, headings and units, the headings are the most varied."""
        cells = line.cells[1:] if line.cells[0] == "#" else line.cells
        fits = first.filled <= len(cells) <= len(first.cells) or line.filled == first.filled
        # With spaces between cells, a time's one heading stands over two of them.
        fits |= len(cells) + sum(":" in cell for cell in first.cells[1:]) == len(first.cells)
        return fits * (2 * len(set(cells) - {""}) - any(map(is_value, cells)))

    header = max((line for line in lines if line.number < first.number), key=variety, default=None)
    if header is None or variety(header) < max(first.filled, 1):
        report.guess("found no header", "header_line", header.number if header else first.number)
        return None
    if any(map(is_value, header.cells)):
        report.guess(f"took line {header.number} for the header", "header_line", 0)
    return header


def _first_row(lines: list[Line], has_header: bool) -> int:
    """The position of the first line that has numbers and times where the later lines do."""
    if not lines:
        return 0
    width = _usual_width(lines)
    body = [line.cells for line in lines if len(line.cells) == width]
    body = body[-max(len(body) // 2, 1) :]
    valued = [i for i in range(width) if 2 * sum(is_value(cells[i]) for cells in body) >= len(body)]
    # The shapes of cells with enough digits to be dates.
    stamps = {_shape(cell) for cells in body for cell in cells if sum(map(str.isdigit, cell)) >= 6}
    for position, line in enumerate(lines):
        cells = [line.cells[i] for i in valued if i < len(line.cells)]
        values = [is_value(cell) for cell in cells]
        words = [not is_value(cell) and cell.lower() not in numerals.MISSING for cell in cells]
        if has_header:
            # Units have no time in them, and a short or damaged row must not pass for units.
            is_row = 2 * sum(values) >= sum(words) + (sum(words) > 0) or any(values[:1])
            # A cell too many or too few shifts the values out of their columns.
            is_row |= sum(map(is_value, line.cells)) >= max(len(valued) - 1, 2)
            is_row |= not stamps.isdisjoint(map(_shape, line.cells))
        else:
            is_title = 2 * len(line.cells) <= width
            is_row = not is_title and not any(words[:1]) and sum(values) > sum(words)
        if is_row or not valued:
            return position
    return 0


def _shape(cell: str) -> str:
    """What all the dates of a column share, in any spelling."""
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d", "0", cell))


def _are_default_headings(line: Line, source: str, report: Report) -> bool:
    """0, 1, 2 and so on, perhaps after the empty heading of an index."""
    numbers = line.cells if line.cells[0] else line.cells[1:]
    if numbers != [str(number) for number in range(len(numbers))]:
        return False
    if line.cells == ["0", "1"]:
        raise InputError(
            f"{source}, line {line.number}: 0 and 1 may be headings or data; give "
            f"{report.option('header_line', line.number)} for headings, and "
            f"{report.option('header_line', 0)} for data"
        )
    return len(line.cells) > 1


def _single_spaced(text: str) -> str:
    return "\n".join(" ".join(line.split()) for line in text.split("\n"))


def _split(text: str, separator: str) -> list[Line]:
    text = _single_spaced(text) if separator == " " else text
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=separator != " ")
    lines, start, texts = [], 1, text.split("\n")
    try:
        for cells in reader:
            written = "\n".join(texts[start - 1 : reader.line_num])
            lines.append(Line(start, [" ".join(cell.split()) for cell in cells], written))
            start = reader.line_num + 1
    except csv.Error:  # a cell too long to be one, as with the wrong separator
        pass
    return [line for line in lines if line.filled]
