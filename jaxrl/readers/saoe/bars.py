"""Finding the tables of bars in a file or folder."""

import dataclasses
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from jaxrl.core.errors import InputError
from jaxrl.envs.saoe.market import MAX_BARS, Market
from jaxrl.readers.saoe import qlib, vendors
from jaxrl.readers.saoe.days import market_of
from jaxrl.readers.saoe.options import HEADINGS, Notes, Options
from jaxrl.readers.saoe.rows import bar_rows, of_instruments
from jaxrl.readers.tables.files import read_table
from jaxrl.readers.tables.table import Table

_DATA_NAME = re.compile(
    r"(.+?)(\.(csv|tsv|txt|parquet|pq|lc1|lc5|pkl|pickle|zip|gz|bz2|xz))+(\.backtest)?",
    re.IGNORECASE,
)
_DATE_ENDING = re.compile(r"(^|[-_ ])(19|20)\d\d([-_]?\d\d[-_]?\d\d|[-_]\d\d)$")
_NOT_DATA = ("readme", "license", "licence", "licenses", "licences", "orders")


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
    volume_unit: float = 1.0,
    date_format: str | None = None,
    instruments: Sequence[str] | None = None,
) -> Market:
    """Read intraday bars from CSV, Parquet, a folder of instruments, or qlib's pickles or store.

    One warning tells what was assumed, dropped or filled. Bad input raises `InputError` with the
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
            instrument, price, volume, bid, ask, factor and change.
        features: Columns for the policy to see, in place of the standard features.
        volume_unit: Shares in a unit of the volume column, such as 100 for lots.
        date_format: A `strptime` format, needed only where day and month could change places.
        instruments: The ones to keep. By default, all.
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
    )
    path = Path(path).expanduser()
    notes, parts, count = Notes(), [], 0
    for rows in _rows(path, options, notes):
        parts.append(of_instruments(rows, options))
        if (count := count + len(parts[-1])) > MAX_BARS:
            raise InputError(f"{path} exceeds the limit of {MAX_BARS:,} bars; choose instruments")
    if not count:
        chosen = f" for {', '.join(options.instruments)}" if options.instruments else ""
        raise InputError(f"{path} holds no bars{chosen}")
    return _market(pd.concat(parts, ignore_index=True), options, notes, str(path), path.is_dir())


def market_from_frame(frame: pd.DataFrame, **given: Any) -> Market:
    options, notes, table = Options.checked(**given), Notes(), Table.of(frame, "the frame")
    if not len(table):
        raise InputError("the frame has no rows")
    return _market(
        of_instruments(bar_rows(table, "0", options, notes), options), options, notes, table.source
    )


def data_files(folder: Path) -> list[Path]:
    """The files below `folder`, in order, without hidden ones."""
    found = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return [
        p
        for p in found
        if not any(part.startswith((".", "__")) for part in p.relative_to(folder).parts)
    ]


def _market(
    rows: pd.DataFrame, options: Options, notes: Notes, source: str, is_folder: bool = False
) -> Market:
    anonymous = not (rows.pop("named").any() or is_folder)
    market = market_of(rows, options, notes, source).replace(anonymous=anonymous)
    notes.tell(source)
    return market


def _rows(path: Path, options: Options, notes: Notes) -> Iterator[pd.DataFrame]:
    if (path / "calendars").is_dir() and (path / "features").is_dir():
        for instrument, table in qlib.store_tables(path, options.instruments):
            own = {"change": "change"} if "change" in table.frame else {}
            columns = own | dict(options.columns or {})
            yield bar_rows(table, instrument, dataclasses.replace(options, columns=columns), notes)
        return
    feature_folder = next(
        (path / name for name in qlib.FEATURE_FOLDERS if (path / name).is_dir()), None
    )
    is_qlib = (path / "backtest").is_dir()
    for file in _bar_files(path / "backtest" if is_qlib else path, notes):
        instrument, table, settings = _instrument(file, path), _table(file, options), options
        if is_qlib and feature_folder:
            table, names = qlib.with_features(
                table, feature_folder / f"{instrument}.pkl", options.features, notes
            )
            settings = dataclasses.replace(options, features=names)
        yield bar_rows(table, instrument, settings, notes)


def _bar_files(path: Path, notes: Notes) -> list[Path]:
    if not path.is_dir():
        return [path]

    def holds_bars(file: Path) -> bool:
        name, lean = _DATA_NAME.fullmatch(file.name), vendors.LEAN_NAME.fullmatch(file.name)
        if name is None or (lean and lean[3].lower() == "quote"):
            return False
        return {name[1].lower(), *map(str.lower, file.relative_to(path).parts)}.isdisjoint(
            _NOT_DATA
        )

    files = data_files(path)
    if skipped := [file for file in files if not holds_bars(file)]:
        notes.add_count(len(skipped), f"skipped {{}} other files, such as {skipped[0].name}")
    return [file for file in files if holds_bars(file)]


def _instrument(file: Path, root: Path) -> str:
    """The file's name less any date or, where that is all of it, its folder's."""
    name, lean = _DATA_NAME.fullmatch(file.name), vendors.LEAN_NAME.fullmatch(file.name)
    stem = (lean[2] or "") if lean else _DATE_ENDING.sub("", name[1] if name else file.stem)
    # Four digits may be a ticker, but not in a subfolder.
    is_year = root in file.parent.parents and re.fullmatch(r"(19|20)\d\d", stem)
    return file.absolute().parent.name if is_year or not stem else stem


def _table(file: Path, options: Options) -> Table:
    if vendors.LEAN_NAME.fullmatch(file.name):
        return vendors.lean_table(file)
    if file.suffix.lower() in vendors.TONGDAXIN_SUFFIXES:
        return vendors.tongdaxin_table(file)
    if qlib.PICKLE_NAME.fullmatch(file.name):
        return qlib.pickled_table(file)
    usual = [heading for headings in HEADINGS.values() for heading in headings]
    headings = [*usual, "open", "high", "low", *(options.columns or {}).values()]
    return vendors.without_ticker_rows(read_table(file, headings))
