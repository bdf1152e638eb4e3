"""Loading bars from a file, a folder or a frame."""

import dataclasses
import os
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from jaxrl.core.errors import InputError
from jaxrl.envs.saoe.market import MAX_BARS, Market
from jaxrl.readers.saoe import folders, qlib, vendors
from jaxrl.readers.saoe.columns import bar_rows
from jaxrl.readers.saoe.days import market_of
from jaxrl.readers.saoe.headings import HEADINGS, QLIB, Vendor
from jaxrl.readers.saoe.options import Options
from jaxrl.readers.saoe.rows import Rows, joined
from jaxrl.readers.tables.files import read_table
from jaxrl.readers.tables.report import Report
from jaxrl.readers.tables.table import NoRowsError, Table


def load_bars(
    path: str | os.PathLike[str],
    *,
    timezone: str | None = None,
    source_timezone: str | None = None,
    stamp: Literal["start", "end"] | None = None,
    session: Sequence[Any] | None = None,
    missing: Literal["fill", "skip"] = "fill",
    columns: Mapping[str, str] | None = None,
    features: Sequence[str] | None = None,
    volume_unit: float | None = None,
    date_format: str | None = None,
    instruments: Sequence[str] | None = None,
    price_unit: float | None = None,
    factor: float | None = None,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
    header_line: int | None = None,
    sheet: str | None = None,
    extra_features: Sequence[str] | None = None,
) -> Market:
    """Read intraday bars from a table, a folder of instruments, or qlib's pickles or store.

    One warning tells what was guessed, dropped or filled. Bad input raises `InputError` with the
    file and line.

    Args:
        path: The file or folder.
        timezone: The exchange's zone, to convert times to. By default they stay as written.
        source_timezone: The zone of times that carry none. By default, `timezone`.
        stamp: Whether a time is its bar's "start" or "end". By default it is judged from the times.
        session: The exchange's hours, such as `("09:30", "16:00")`, or several such pairs.
        missing: "fill" adds the bars absent between a day's first and last, outside breaks. "skip"
            keeps only the rows given, as qlib does.
        columns: Unusual headings, by role: `{"volume": "count"}`. The roles are time, date,
            instrument, price, volume, bid, ask, factor and change, and the open, high, low and
            turnover that check them. Columns with no heading go by their numbers, from 1.
        features: Columns for the policy to see, in place of the standard features.
        volume_unit: Shares in a unit of the volume column, such as 100 for lots. By default 1, or
            100 where the turnover shows it.
        date_format: A `strptime` format, needed only where day and month could change places.
        instruments: The ones to keep. By default, all.
        price_unit: Money in a unit of the price column, such as 0.01 for cents.
        factor: Real shares per adjusted share, for bars with no such column. By default 1, but
            qlib's data without one is not traded in lots.
        encoding: That of the text. By default it is detected.
        decimal: The decimal mark, needed only where the numbers leave it open.
        header_line: The line of the headings, from 1, or 0 for none. By default it is found.
        sheet: That of a workbook. By default, the first.
        extra_features: Columns for the policy to see after the standard features.
    """
    options = Options.checked(
        timezone=timezone,
        source_timezone=source_timezone,
        stamp=stamp,
        session=session,
        missing=missing,
        columns=columns,
        features=features,
        volume_unit=volume_unit,
        date_format=date_format,
        instruments=instruments,
        price_unit=price_unit,
        factor=factor,
        encoding=encoding,
        decimal=decimal,
        header_line=header_line,
        sheet=sheet,
        extra_features=extra_features,
    )
    path, report = Path(path).expanduser(), Report()
    parts, count = [], 0
    for rows in _each_file(path, options, report):
        parts.append(rows)
        if (count := count + len(rows)) > MAX_BARS:
            raise InputError(f"{path} exceeds the limit of {MAX_BARS:,} bars; choose instruments")
    market = _market(parts, options, report, str(path))
    report.tell(path)
    return market.replace(anonymous=False) if path.is_dir() else market


def market_from_frame(frame: pd.DataFrame, **given: Any) -> Market:
    options = Options.checked(**given)
    table = Table.of(frame, "the frame", decimal=options.decimal)
    if not len(table):
        raise InputError("the frame has no rows")
    market = _market([bar_rows(table, "0", options)], options, table.report, table.source)
    table.report.tell(table.source, depth=1)
    return market


def _market(parts: list[Rows], options: Options, report: Report, source: str) -> Market:
    known = {name.lower() for part in parts for name in part.instruments}
    for name in options.instruments or ():
        if name.lower() not in known:
            raise InputError(f"{source} has no instrument {name!r}")
    if not sum(map(len, parts)):
        raise InputError(f"{source} holds no bars")
    rows = joined(parts)
    _note_like_names(rows.instruments, report)
    return market_of(rows, options, report, source)


def _note_like_names(names: list[str], report: Report) -> None:
    """Note names that differ only in case. They are not merged: BCPC and BCpC are two stocks."""
    firsts: dict[str, str] = {}
    for name in names:
        first = firsts.setdefault(unicodedata.normalize("NFKC", name).casefold().strip("."), name)
        text = "kept apart {} instrument(s) with nearly the name of another"
        report.count(first != name, text, f"{name} and {first}")


def _each_file(path: Path, options: Options, report: Report) -> Iterable[Rows]:
    if path.is_dir():
        return _folder_rows(path, options, report)
    return [_rows(path, path, options, report)]


def _folder_rows(folder: Path, options: Options, report: Report) -> Iterator[Rows]:
    if qlib.is_store(folder):
        for instrument, table in qlib.store_tables(folder, options.instruments, report):
            own = {"change": "change"} if "change" in table.frame else {}
            settings = dataclasses.replace(options, columns=own | dict(options.columns or {}))
            yield bar_rows(table, instrument, settings, QLIB)
        return
    files = qlib.pipeline_files(folder) or dict.fromkeys(folders.data_files(folder, ["orders"]))
    used = [*files, *filter(None, files.values())]
    folders.note_others(folder, used, report, "whose names are not those of bars")
    for file, features in files.items():
        try:
            yield _rows(file, folder, options, report, features)
        except NoRowsError:
            report.count(1, "skipped {} file(s) with no rows", file.name)


def _rows(
    file: Path, root: Path, options: Options, report: Report, features: Path | None = None
) -> Rows:
    table, vendor = _table(file, options, report)
    if features and not options.extra_features:
        table, names = qlib.with_features(table, features, options.features)
        options = dataclasses.replace(options, features=names)
    if not len(table):
        raise NoRowsError(f"{file} has no rows of data")
    return bar_rows(table, folders.instrument_of(file, root), options, vendor)


def _table(file: Path, options: Options, report: Report) -> tuple[Table, Vendor | None]:
    """A file's table, and its vendor if the file's name tells that."""
    if vendors.LEAN_NAME.fullmatch(file.name):
        return vendors.lean_table(file, options, report), vendors.LEAN
    if file.suffix.lower() in vendors.TONGDAXIN_SUFFIXES:
        return vendors.tongdaxin_table(file, report), vendors.TONGDAXIN
    if qlib.PICKLE_NAME.fullmatch(file.name):
        return qlib.pickled_table(file, report, options.decimal), None
    usual = [heading for headings in HEADINGS.values() for heading in headings]
    headings = [*usual, *(options.columns or {}).values()]
    tickers = [*HEADINGS["instrument"], *(options.columns or {}).values()]
    table = read_table(
        file, headings, options, report, tickers=tickers, is_headings=vendors.names_tickers
    )
    return vendors.by_ticker(table), None
