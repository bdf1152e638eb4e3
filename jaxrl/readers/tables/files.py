"""Reading CSV and Parquet files, and writing CSV."""

import bz2
import contextlib
import gzip
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from jaxrl.core.errors import InputError
from jaxrl.readers.tables import layout
from jaxrl.readers.tables.table import Table

MAX_BYTES = 1_000_000_000  # after decompression
PARQUET_SUFFIXES = (".parquet", ".pq")
_ENCRYPTED = 1  # among the flags of a zip's member
_SAMPLE_LINES = 60
_MAX_SAMPLE_BYTES = 4_000_000


def read_table(path: str | os.PathLike[str], headings: Collection[str] = ()) -> Table:
    """A Parquet file, or a UTF-8 CSV, plain or as .gz, .bz2, .xz or .zip.

    The separator and header are found from the first lines: by `headings` if two of them occur, and
    otherwise by shape. Empty rows, comments, repeated headers and empty unnamed columns are cut.
    """
    path = Path(path).expanduser()
    if path.suffix.lower() in PARQUET_SUFFIXES:
        table = _read_parquet(path)
    else:
        table = _read_csv(read_bytes(path), headings, str(path))
    if not len(table):
        raise InputError(f"{path} has no rows of data")
    return table


def read_bytes(path: Path) -> bytes:
    """A file's content, decompressed as its suffix says, or a `InputError` naming the cause."""
    openers: dict[str, Callable[..., Any]] = {
        ".gz": gzip.open,
        ".bz2": bz2.open,
        ".xz": lzma.open,
        ".zip": _only_member,
    }
    with _reading(path):
        _check_size(path, path.stat().st_size, MAX_BYTES)
        with openers.get(path.suffix.lower(), open)(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    _check_size(path, len(content), MAX_BYTES)
    return content


@contextlib.contextmanager
def open_zip(path: Path, max_bytes: int) -> Iterator[zipfile.ZipFile]:
    """A zip that unpacks to at most `max_bytes`. A fault in reading it is a `InputError`."""
    with _reading(path), zipfile.ZipFile(path) as archive:
        _check_size(path, sum(member.file_size for member in archive.infolist()), max_bytes)
        if any(member.flag_bits & _ENCRYPTED for member in archive.infolist()):
            raise InputError(f"{path} has a password; unpack it first")
        yield archive


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write `frame` without its index. A leading quote stops text from reading as a formula."""

    def as_text(cell: Any) -> Any:
        risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if risky else cell

    safe = frame.apply(lambda cells: cells.map(as_text) if cells.dtype.kind == "O" else cells)
    safe.rename(columns=as_text).to_csv(path, index=False, lineterminator="\n")


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    except (pa.ArrowException, NotImplementedError) as error:
        raise InputError(f"{path}: {error}") from None


@contextlib.contextmanager
def _only_member(path: Path, _: str) -> Iterator[IO[bytes]]:
    with open_zip(path, MAX_BYTES) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise InputError(f"{path} holds {len(names)} files; unpack it, or zip one file alone")
        with archive.open(names[0]) as file:
            yield file


def _check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{path}: larger than the limit of {limit:,} bytes; split it")


def _read_parquet(path: Path) -> Table:
    with _reading(path), pyarrow.parquet.ParquetFile(path) as file:
        _check_size(path, 4 * file.metadata.num_rows * file.metadata.num_columns, MAX_BYTES)
        return Table.of(file.read().to_pandas(), str(path))


def _read_csv(content: bytes, headings: Collection[str], source: str) -> Table:
    sample = b"\n".join(content[:_MAX_SAMPLE_BYTES].splitlines()[:_SAMPLE_LINES])
    try:
        text = sample.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{source}: not UTF-8 text; save it as UTF-8 CSV or Parquet") from None
    keys = set(map(layout.heading_key, headings))
    found = layout.by_headings(text, headings, source) if headings else None
    if found is None or sum(layout.heading_key(cell) in keys for cell in found.lines[0].cells) < 2:
        found = layout.by_shape(text, source)
    first = found.lines[0]
    width = max(len(first.cells), len(found.lines[-1].cells) * (found.lines[-1].cells[-1] == ""))
    names = (first.cells if found.has_header else []) + [""] * width
    skip = first.number - 1 + found.has_header
    lines, columns = _cells(content, found.separator, skip, width, source)
    blank = np.array([pc.equal(cells, "") for cells in columns])
    as_header = np.array(
        [pc.equal(cells, name) for cells, name in zip(columns, names, strict=False)]
    )
    is_data = ~(blank.all(0) | as_header.all(0) | np.array(pc.starts_with(columns[0], "# ")))
    kept = [index for index in range(width) if names[index] or not blank[index].all()]
    frame = pd.DataFrame(
        {index: pd.arrays.ArrowStringArray(columns[index].filter(is_data)) for index in kept},
        lines[is_data],
    )
    frame.columns = pd.Index([names[index] or str(index + 1) for index in kept])
    return Table(frame, source, found.separator, found.has_header)


def _cells(
    content: bytes, separator: str, skip: int, width: int, source: str
) -> tuple[np.ndarray, list[pa.ChunkedArray]]:
    """The number of each line, and `width` columns of trimmed text."""
    skipped, misfits = [], []

    def on_misfit(row: Any) -> str:
        if row.text.strip(f' {separator}"') and not layout.is_comment(row.text):
            misfits.append(row)
            return "error"
        skipped.append(row.number)
        return "skip"

    names = [str(number) for number in range(1, width + 1)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content if content.endswith(b"\n") else content + b"\n"),
            pyarrow.csv.ReadOptions(use_threads=False, skip_rows=skip, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_misfit,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not misfits:
            raise InputError(f"{source}: {error}") from None
        raise InputError(
            f"{source}, line {misfits[0].number}: {misfits[0].actual_columns} cells where the "
            f"table has {width}; look for a missing cell, a note, or a separator inside a value"
        ) from None
    lines = np.setdiff1d(skip + 1 + np.arange(len(table) + len(skipped)), skipped, True)
    return lines, [pc.utf8_trim(cells, ' \t"\xa0') for cells in table.columns]
