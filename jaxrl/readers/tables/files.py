"""Reading a table from any kind of file, and writing CSV."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from jaxrl.core.errors import InputError
from jaxrl.readers.tables import streams
from jaxrl.readers.tables.delimited import IsHeadings, check_cells, read_delimited
from jaxrl.readers.tables.dialect import Dialect
from jaxrl.readers.tables.report import Report
from jaxrl.readers.tables.summaries import without_summaries
from jaxrl.readers.tables.table import NoRowsError, Table
from jaxrl.readers.tables.workbooks import sheet_text

_PARQUET, _ZIP, _OLD_WORKBOOK = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_table(
    path: str | os.PathLike[str],
    headings: Collection[str] = (),
    dialect: Dialect | None = None,
    report: Report | None = None,
    *,
    tickers: Collection[str] = (),
    is_headings: IsHeadings | None = None,
) -> Table:
    """Delimited text, an .xlsx workbook or Parquet, plain or as .gz, .bz2, .xz or .zip.

    Titles, units, comments, repeated headers and totals are cut. They, and all that was guessed,
    are noted in the table's report, which the caller must `tell`.

    Args:
        path: The file.
        headings: Those that the caller knows, which help to find the header.
        dialect: The user's options.
        report: One to add to, in place of a new one.
        tickers: The headings of columns in which MAX or SUM is a name, and labels no summary.
        is_headings: Given the header and a line beside it, whether the caller uses that line too.
    """
    path, dialect, report = Path(path).expanduser(), dialect or Dialect(), report or Report()
    source = str(path)
    with streams.open_bytes(path) as file:
        # The first bytes tell the kind, since many a program saves text as .xls.
        start = file.read(4)
        file.seek(0)
        if start == _OLD_WORKBOOK or path.suffix.lower() in (".ods", ".numbers"):
            raise InputError(
                f"{path}: .xls, .ods and .numbers workbooks are not read, nor any with a password; "
                "save it as a plain .xlsx or CSV"
            )
        if start == _PARQUET:
            table = Table.of(_read_parquet(file, source), source, report, dialect.decimal)
        elif start == _ZIP:
            sheet = sheet_text(file, source, report, dialect.sheet)
            table = read_delimited(sheet, headings, dialect, source, report, is_headings)
        else:
            with streams.decoded(file, path, report, dialect.encoding) as text:
                table = read_delimited(text, headings, dialect, source, report, is_headings)
    if not table.frame.size:
        raise NoRowsError(f"{path} has no rows of data")
    return without_summaries(table, tickers)


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write `frame` without its index. A leading quote stops text from reading as a formula."""

    def as_text(cell: Any) -> Any:
        risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if risky else cell

    safe = frame.apply(lambda cells: cells.map(as_text) if cells.dtype.kind == "O" else cells)
    safe.rename(columns=as_text).to_csv(path, index=False, lineterminator="\n")


def _read_parquet(file: IO[bytes], source: str) -> pd.DataFrame:
    try:
        parquet = pyarrow.parquet.ParquetFile(file)
        check_cells(source, parquet.metadata.num_rows * parquet.metadata.num_columns)
        return parquet.read().to_pandas(self_destruct=True, split_blocks=True)
    except pa.ArrowException as error:
        raise InputError(f"{source}: {error}") from None
