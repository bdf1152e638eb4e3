"""qlib's pickles and its binary store."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from jaxrl.core.errors import InputError
from jaxrl.readers.saoe.folders import data_files, note_others
from jaxrl.readers.tables.layout import heading_key
from jaxrl.readers.tables.pickled_frames import rebuild_frame
from jaxrl.readers.tables.pickles import Record, read_records
from jaxrl.readers.tables.report import Report
from jaxrl.readers.tables.streams import read_bytes
from jaxrl.readers.tables.table import NoRowsError, Table

PICKLE_NAME = re.compile(r"(.*)\.(pkl|pickle)(\.\w+)?", re.IGNORECASE)
_FEATURE_NAMES = ("processed", "feature")
# The order in which qlib feeds its networks, by the number of features.
_FEATURE_ORDERS = (
    "open high low close vwap bid ask volume bidV bidV1 bidV3 bidV5 askV askV1 askV3 askV5",
    "high low open close vwap volume",
    "high low open close volume",
)


def pipeline_files(folder: Path) -> dict[Path, Path | None]:
    """Each file of bars that qlib's pipeline has left here, with its file of features, if any."""
    for root in (folder, folder / "pickle"):
        if (bars := root / "backtest").is_dir():
            features = next((root / n for n in _FEATURE_NAMES if (root / n).is_dir()), None)
            if features is None:
                return dict.fromkeys(data_files(bars))
            return {
                file: features / re.sub(r"\.\w+(\.backtest)?$", ".pkl", file.name)
                for file in data_files(bars)
            }
        if (bars := root / "backtest.pkl").is_file():  # before it is split by stock or date
            return {bars: next(root.glob("feature.pkl"), None)}
    return {}


def pickled_table(path: Path, report: Report, decimal: str | None = None) -> Table:
    """A pickled DataFrame, the one inside a qlib dataset, or those of qlib's three periods."""
    record = read_records(read_bytes(path), str(path))
    if (
        isinstance(record, Record)
        and record.name.startswith("qlib.")
        and isinstance(record.state, dict)
    ):
        held = getattr(record.state.get("handler"), "state", None)
        if not isinstance(held, dict) or not held.keys() & {"_infer", "_data"}:
            raise InputError(f"{path} is a qlib dataset saved without its data (dump_all=False)")
        record = held.get("_infer", held.get("_data"))
    is_split = isinstance(record, dict) and record.keys() == {"train", "valid", "test"}
    frames = [
        rebuild_frame(each, str(path)) for each in (record.values() if is_split else [record])
    ]
    if not (frames := [frame for frame in frames if len(frame)]):
        raise NoRowsError(f"{path} has no rows of data")
    return Table.of(pd.concat(frames), str(path), report, decimal)


def with_features(bars: Table, path: Path, names: Sequence[str] | None) -> tuple[Table, list[str]]:
    """`bars` with the feature pickle's columns beside them, and the names of today's."""
    table = pickled_table(path, bars.report)
    if table.find(["datetime"]) is None:
        table = _from_a_row_per_day(table, bars)
    columns = [
        name for name in map(str, table.frame) if name not in ("instrument", "datetime", "date")
    ]
    today = [name for name in columns if not name.endswith("_1")]  # qlib's mark for yesterday
    for order in map(str.split, _FEATURE_ORDERS):
        if sorted(map(heading_key, order)) == sorted(map(heading_key, today)):
            today = [table.find([name]) or name for name in order]
    if bars.find(["datetime"]) is None:
        raise InputError(f"{bars.source} has no datetime to match with {path}")
    by_instrument = all(each.find(["instrument"]) for each in (table, bars))
    keys, wanted = (_keys(each, by_instrument) for each in (table, bars))
    table.refuse(keys.duplicated(), "datetime", "appears twice")
    if ((rows := keys.get_indexer(wanted)) < 0).all():
        raise InputError(f"{path} has features for none of the times in {bars.source}")
    example = bars.place(int(rows.argmin()))
    bars.report.count(np.sum(rows < 0), "dropped {} bar(s) with no features", example)
    bars, rows = bars.rows(rows >= 0), rows[rows >= 0]
    # A prefix keeps a normalised $close from being taken for the price.
    features = table.frame[columns].iloc[rows].set_axis(bars.frame.index)
    features = features.rename(columns=lambda name: f"feature_{heading_key(name)}")
    chosen = [f"feature_{heading_key(name)}" for name in names or today]
    return bars.with_frame(pd.concat([bars.frame, features], axis=1)), chosen


def _keys(table: Table, by_instrument: bool) -> pd.Index:
    times = table.times(table.find(["datetime"]) or "")
    if not by_instrument:
        return times
    return pd.MultiIndex.from_arrays([table.texts(table.find(["instrument"]) or ""), times])


def _from_a_row_per_day(table: Table, bars: Table) -> Table:
    """The legacy layout: today's `[ticks, features]` row by row, then yesterday's."""
    if table.find(["date"]) is None or bars.find(["datetime"]) is None:
        raise InputError(f"{table.source} has neither a datetime nor a date to match with the bars")
    times = bars.times("datetime").sort_values()
    values = table.numbers(
        [str(name) for name in table.frame if name not in ("instrument", "date")]
    )
    rows = table.times("date").get_indexer(times.normalize().unique())
    ticks = len(times) // len(rows)
    if (
        (rows < 0).any()
        or times.normalize().value_counts().nunique() > 1
        or values.shape[1] % (2 * ticks)
    ):
        raise InputError(
            f"{table.source}: its rows do not hold two days of the {ticks} bars of {bars.source}"
        )
    both = (
        values[rows].reshape(len(rows), 2, ticks, -1).transpose(0, 2, 1, 3).reshape(len(times), -1)
    )
    names = [f"f{number}{day}" for day in ("", "_1") for number in range(both.shape[1] // 2)]
    return Table.of(pd.DataFrame(both, times.rename("datetime"), names), table.source)


def is_store(folder: Path) -> bool:
    return (folder / "calendars").is_dir() and (folder / "features").is_dir()


def store_tables(
    root: Path, instruments: Sequence[str] | None, report: Report
) -> Iterator[tuple[str, Table]]:
    """A table for each instrument of a binary store, at its shortest intraday frequency."""
    calendars = {
        int(match[1]): path
        for path in (root / "calendars").iterdir()
        if (match := re.fullmatch(r"(\d+)min\.txt", path.name))
    }
    if not calendars:
        raise InputError(f"{root / 'calendars'} has no intraday calendar, such as 1min.txt")
    path = calendars[min(calendars)]
    lines = pd.DataFrame({"time": read_bytes(path).decode("latin-1").strip().splitlines()})
    calendar = Table.of(lines, str(path)).times("time")
    wanted = {name.casefold() for name in instruments or ()}
    for folder in sorted((root / "features").iterdir()):
        files = sorted(folder.glob(f"*.{path.stem}.bin"))
        if not folder.is_dir() or (wanted and folder.name.casefold() not in wanted):
            continue
        report.count(not files, f"skipped {{}} instrument(s) with no {path.stem} bars", folder.name)
        if files:
            fields = pd.DataFrame(
                {file.name.split(".")[0]: _field(file, len(calendar)) for file in files}
            )
            frame = fields.assign(datetime=calendar[fields.index])
            frame = frame.set_axis(fields.index + 1)
            note_others(folder, files, report, f"whose frequency is not {path.stem}")
            yield folder.name.upper(), Table(frame, str(folder), report=report)


def _field(path: Path, calendar_length: int) -> pd.Series:
    content = read_bytes(path)
    values = np.frombuffer(content, "<f4", len(content) // 4)
    # The first number is the calendar index of the second.
    if (
        len(content) % 4
        or len(values) < 2
        or values[0] % 1
        or not 0 <= values[0] <= calendar_length - len(values) + 1
    ):
        raise InputError(
            f"{path} is damaged, or does not fit a calendar of {calendar_length} times"
        )
    return pd.Series(values[1:], int(values[0]) + np.arange(len(values) - 1))
