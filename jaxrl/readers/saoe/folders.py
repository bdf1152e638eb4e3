"""Which files of a folder hold data, and of which instrument."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from jaxrl.readers.saoe.vendors import LEAN_NAME
from jaxrl.readers.tables.report import Report
from jaxrl.readers.tables.streams import is_hidden

_SUFFIXES = "csv|tsv|txt|dat|xlsx|xlsm|xls|parquet|pq|lc1|lc5|pkl|pickle|zip|gz|bz2|xz"
_DATA_NAME = re.compile(rf"(.+?)(\.({_SUFFIXES}))+(\.backtest|\.target)?", re.IGNORECASE)
_DATE_ENDING = re.compile(r"(^|[-_ ])(19|20)\d\d([-_]?\d\d[-_]?\d\d|[-_]\d\d)$")
# qlib's pipeline leaves tmp_dataset.pkl, which has settings and no data.
_NOT_DATA = ("readme", "license", "licence", "licenses", "licences", "tmp_dataset")


def data_files(folder: Path, unwanted: Collection[str] = ()) -> list[Path]:
    """The tables below `folder`, in order, but for files and folders with `unwanted` names."""

    def is_data(file: Path) -> bool:
        name, lean = _DATA_NAME.fullmatch(file.name), LEAN_NAME.fullmatch(file.name)
        if name is None or (lean and lean[3].lower() == "quote"):
            return False
        words = {name[1].lower(), *map(str.lower, file.relative_to(folder).parts)}
        return words.isdisjoint((*_NOT_DATA, *unwanted))

    return list(filter(is_data, _files(folder)))


def note_others(folder: Path, used: Sequence[Path], report: Report, reason: str) -> None:
    """Say which files below `folder` are not `used`."""
    if others := sorted({*_files(folder)} - {*used}):
        example = str(others[0].relative_to(folder))
        report.count(len(others), f"skipped {{}} other file(s), {reason}", example)


def instrument_of(file: Path, root: Path) -> str:
    """The file's name less any date or, where that is all of it, its folder's."""
    name, lean = _DATA_NAME.fullmatch(file.name), LEAN_NAME.fullmatch(file.name)
    stem = (lean[2] or "") if lean else _DATE_ENDING.sub("", name[1] if name else file.stem)
    # Four digits may be a ticker, but not in a subfolder.
    is_year = root in file.parent.parents and re.fullmatch(r"(19|20)\d\d", stem)
    return file.absolute().parent.name if is_year or not stem else stem


def _files(folder: Path) -> list[Path]:
    found = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return [path for path in found if not is_hidden(path.relative_to(folder))]
