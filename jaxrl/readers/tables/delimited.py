"""The one parser of delimited text. It works in blocks, so a file is never held twice."""

import itertools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from jaxrl.core.errors import InputError
from jaxrl.readers.tables import streams
from jaxrl.readers.tables.dialect import Dialect
from jaxrl.readers.tables.layout import (
    Layout,
    find_layout,
    heading_key,
    is_comment,
    is_value,
    open_quote,
)
from jaxrl.readers.tables.report import Report
from jaxrl.readers.tables.table import NoRowsError, Table

IsHeadings = Callable[[Sequence[str], Sequence[str]], bool]

MAX_CELLS = 150_000_000
MAX_COLUMNS = 100_000
_LONGEST_CELL = 100  # the lines that one quoted cell may span
_MARKUP = re.compile(r'(?i)\s*(?:<(?:!doctype|html|\?xml|table)\b|(?:\[\s*)?\{\s*")')
_MERGED = 16  # blocks are joined this many at a time, since small arrays waste much memory


def read_delimited(
    text: IO[str],
    headings: Collection[str],
    dialect: Dialect,
    source: str,
    report: Report,
    is_headings: IsHeadings | None = None,
) -> Table:
    """Columns of trimmed text. Every line that is neither empty nor kept is in the report."""
    blocks = _blocks(text, source)
    _, start = next(blocks, (1, ""))
    if not start.strip():
        raise NoRowsError(f"{source} is empty")
    if _MARKUP.match(start):
        raise InputError(
            f"{source} holds HTML, XML or JSON, as a failed download may; save the table as CSV"
        )
    layout = find_layout(start, headings, dialect, source, report)
    if not layout.rows:
        raise NoRowsError(f"{source} has no rows of data")
    if layout.width > MAX_COLUMNS:
        raise InputError(f"{source} exceeds the limit of {MAX_COLUMNS:,} columns")
    _report_margins(layout, headings, is_headings, report)
    first = layout.rows[0].number
    parser = _Parser(layout, source, report)
    for line, block in itertools.chain([(first, start.split("\n", first - 1)[-1])], blocks):
        parser.add(block, line)
    return Table(
        parser.frame(),
        source,
        layout.separator,
        has_header=layout.header is not None,
        report=report,
        decimal=dialect.decimal,
        margins=[line.cells for line in layout.margins],
    )


def check_cells(source: str, count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(f"{source} exceeds the limit of {MAX_CELLS:,} cells; split it")


def _blocks(text: IO[str], source: str) -> Iterator[tuple[int, str]]:
    """Blocks of whole lines, each with the number of its first. None ends inside a quoted cell."""
    line, size = 1, 0
    # The first block must hold the header, and smaller ones after it keep the memory low.
    while block := text.read(streams.BLOCK // (4 if size else 1)):
        block += (rest := text.readline(streams.BLOCK))
        if len(rest) == streams.BLOCK:
            raise InputError(f"{source} has a line of over {streams.BLOCK:,} characters")
        is_open = block.count('"') % 2
        for _ in range(_LONGEST_CELL):
            if is_open:
                block += (rest := text.readline(streams.BLOCK))
                is_open ^= rest.count('"') % 2
        streams.check_size(source, size := size + len(block))
        if (at := block.find("\0")) >= 0:
            line += block.count("\n", 0, at)
            raise InputError(
                f"{source}, line {line}: a NUL byte, so the file is damaged or is not text; "
                "remove it, or export the table again"
            )
        # Files that were joined may each bring a byte-order mark, and DOS ends one with Ctrl-Z.
        yield line, block.replace("\ufeff", "").rstrip("\x1a").removesuffix("\n") + "\n"
        line += block.count("\n")


def _report_margins(
    layout: Layout, headings: Collection[str], is_headings: IsHeadings | None, report: Report
) -> None:
    # A line that starts with a heading is one more row of them, which the caller knows.
    keys = set(map(heading_key, headings))
    for line in layout.margins:
        is_known = heading_key(line.cells[0]) in keys and len(line.cells) == layout.width
        if is_headings and layout.header:
            width = max(layout.header.filled, line.filled)
            is_known |= is_headings(layout.header.cells[:width], line.cells)
        is_below = layout.header and line.number > layout.header.number
        if not is_known and (is_below or not layout.header or not is_comment(line.cells[0])):
            kind = "of units or notes" if is_below else "above the table"
            example = _quoted(line.number, " ".join(line.cells))
            report.count(1, f"left out {{}} line(s) {kind}", example)


def _quoted(line: int, text: str) -> str:
    return f"line {line}, {text.strip()[:40]!r}"


def _rows_equal(columns: list[pa.ChunkedArray], cells: list[str]) -> np.ndarray:
    equal = np.ones(len(columns[0]), bool)
    for column, cell in zip(columns, cells, strict=True):
        if equal.any():
            equal &= np.array(pc.equal(column, cell), bool)
    return equal


class _Parser:
    """Gathers the rows of each block, and the line on which each starts."""

    def __init__(self, layout: Layout, source: str, report: Report) -> None:
        self.layout, self.source, self.report = layout, source, report
        self.width = layout.width
        header = layout.header.cells[: layout.header.filled] if layout.header else []
        self.names = header + [""] * (self.width - len(header))
        self.lines: list[np.ndarray] = []
        self.columns: list[list[pa.Array]] = [[] for _ in self.names]
        self.notes: dict[int, str] = {}  # lines of one cell, which only a footer may be

    def add(self, block: str, first_line: int) -> None:
        lines, columns = self._parse(self.layout.tidy(block), first_line)
        is_blank = _rows_equal(columns, [""] * self.width)
        is_header = ~is_blank & _rows_equal(columns, self.names)
        is_remark = np.array(pc.starts_with(columns[0], "# ")) & ~is_header
        for left_out, kind in ((is_header, "repeat(s) of the header"), (is_remark, "comment(s)")):
            if left_out.any():
                example = f"line {lines[left_out][0]}"
                self.report.count(left_out.sum(), f"left out {{}} {kind}", example)
        is_data = ~(is_blank | is_header | is_remark)
        self.lines.append(lines[is_data])
        for chunks, cells in zip(self.columns, columns, strict=True):
            data = cells if is_data.all() else cells.filter(is_data)
            chunks.append(data.combine_chunks().cast(pa.large_string()))
            if len(self.lines) % _MERGED == 0:
                chunks[-_MERGED:] = [pa.concat_arrays(chunks[-_MERGED:])]
        if len(self.lines) % _MERGED == 0:
            pa.default_memory_pool().release_unused()
        check_cells(self.source, sum(map(len, self.lines)) * self.width)

    def frame(self) -> pd.DataFrame:
        """The rows, less the columns that have neither a heading nor anything in them."""
        lines = np.concatenate(self.lines)
        self.lines.clear()
        pa.default_memory_pool().release_unused()
        for line, text in self.notes.items():
            if len(lines) and line < lines[-1]:
                raise self._misfit(line, 1)
            self.report.count(1, "left out {} line(s) below the table", _quoted(line, text))
        kept = {}
        for index, (name, chunks) in enumerate(zip(self.names, self.columns, strict=True)):
            cells = pa.chunked_array(chunks, pa.large_string())
            if name or pc.any(pc.not_equal(cells, "")).as_py():
                number = f"Unnamed: {index}" if str(index + 1) in self.names else str(index + 1)
                kept[index, name or number] = pd.arrays.ArrowStringArray(cells)
        frame = pd.DataFrame(dict(enumerate(kept.values())), lines, copy=False)
        return frame.set_axis([name for _, name in kept], axis=1)

    def _parse(self, block: str, first_line: int) -> tuple[np.ndarray, list[pa.ChunkedArray]]:
        misfits: list[Any] = []

        def set_aside(row: Any) -> str:
            misfits.append(row)
            return "skip"

        content, names = block.encode(errors="replace"), list(map(str, range(self.width)))
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(content) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.layout.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        fits = np.ones(len(table) + len(misfits), bool)
        fits[[row.number - 1 for row in misfits]] = False
        heights = np.ones(len(fits), np.int32)  # the lines that each row spans
        if '"' in block:  # only a quoted cell can span lines
            heights[~fits] += np.array([row.text.count("\n") for row in misfits], np.int32)
            heights[fits] += sum(pc.count_substring(c, "\n").to_numpy() for c in table.columns)
        lines = first_line + np.cumsum(heights, dtype=np.int32) - heights
        texts = block.split("\n") if heights.max() > 1 else []
        for line, height in zip(lines[heights > 1], heights[heights > 1], strict=True):
            text = "\n".join(texts[line - first_line : line - first_line + height])
            self.layout.check_quotes(text, f"{self.source}, line {line}")
        for row in misfits:
            self._set_aside(row.text, int(lines[row.number - 1]), row.actual_columns)
        trim = pc.ascii_trim_whitespace if block.isascii() else pc.utf8_trim_whitespace
        columns = [trim(cells) for cells in table.columns]
        if ' "' in block:  # after a space, the parser leaves quotes in the cell
            columns = [pc.replace_substring_regex(c, r'^" *(.*?) *"$', r"\1") for c in columns]
        return lines[fits], columns

    def _set_aside(self, text: str, line: int, cells: int) -> None:
        """Deal with a line that has too few or too many cells."""
        bare = text.strip(f' ,;"{self.layout.separator}')
        is_alone = cells == 1 + len(text) - len(text.rstrip(self.layout.separator))
        is_open = text.count('"') % 2 or "\n" in text
        if is_comment(bare):
            self.report.count(1, "left out {} comment(s)", f"line {line}")
        elif is_open and any(map(is_value, bare.split(self.layout.separator))):
            raise open_quote(f"{self.source}, line {line}")
        elif bare and bare.split(self.layout.separator) == [*filter(None, self.names)]:
            self.report.count(1, "left out {} repeat(s) of the header", f"line {line}")
        elif bare and is_alone and not is_value(bare):
            self.notes[line] = bare
        elif bare:
            raise self._misfit(line, cells)

    def _misfit(self, line: int, cells: int) -> InputError:
        lacks_heading = cells == self.width + 1 and line == self.layout.rows[0].number
        hint = "; if each row starts with its name, give that column a heading"
        return InputError(
            f"{self.source}, line {line}: {cells} cell{'s' * (cells > 1)} where the table has "
            f"{self.width}; look for a missing cell, a note, or a separator in an unquoted value"
            + (hint if lacks_heading else "")
        )
