"""Opening a file of boards, telling its format, and gathering the boards into arrays."""

import array
import gzip
import io
import os
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.envs.bridge.arguments import pad_rows
from jaxrl.envs.bridge.boards import COLUMN_TYPES, Boards, Problem
from jaxrl.readers.bridge import action_ids, lin, pbn
from jaxrl.readers.bridge.record import Entries

MAX_BYTES = 10**9
MAX_ERRORS = 10**6
_SNIFFED_CHARACTERS = 2**20
_GZIP_MAGIC = b"\x1f\x8b"


def read_boards(path: str | os.PathLike[str], *more_paths: str | os.PathLike[str]) -> Boards:
    """The boards that have a whole deal and a finished auction, in file order.

    Files may be PBN, LIN or action ids, gzipped or not, whatever their names. Other boards are
    listed in `errors`, and faults in those kept are listed in `warnings`; one warning counts both.
    Raises `InputError` if a file cannot be read, is in none of the formats, or exceeds 1 GB.
    """
    rows: list[bytearray] = []
    columns = {name: array.array("i") for name in COLUMN_TYPES}
    errors: list[Problem] = []
    faults: list[Problem] = []
    for file in (os.fspath(each) for each in (path, *more_paths)):
        for line, build in _entries(file):
            try:
                record = build()
            except ValueError as error:
                errors.append(Problem(file, line, str(error)))
                if len(errors) > MAX_ERRORS:
                    message = f"{errors[-1]}; that makes over {MAX_ERRORS:,} bad boards"
                    raise InputError(message) from None
                continue
            rows.append(bytearray(record.deal + record.auction.calls + record.played))
            for name, column in columns.items():
                column.append(line if name == "line" else getattr(record, name))
            faults += (Problem(file, line, fault) for fault in record.faults)
    if errors or faults:
        warnings.warn(
            f"read {len(rows):,} boards; left out {len(errors):,} (see .errors), and noted "
            f"{len(faults):,} faults in those kept (see .warnings). First: {(errors or faults)[0]}",
            stacklevel=2,
        )
    arrays: dict[str, Any] = {name: np.array(columns[name], t) for name, t in COLUMN_TYPES.items()}
    return Boards(
        trajectories=pad_rows(rows, np.int8), errors=(*errors,), warnings=(*faults,), **arrays
    )


def _entries(file: str) -> Entries:
    try:
        with Path(file).expanduser().open("rb") as raw:
            yield from _parse(gzip.GzipFile(fileobj=raw) if _is_gzip(raw) else raw, file)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{file}: {getattr(error, 'strerror', None) or error}") from None


def _is_gzip(raw: io.BufferedReader) -> bool:
    return raw.peek(2).startswith(_GZIP_MAGIC)


def _parse(stream: Any, file: str) -> Entries:
    stream.seek(MAX_BYTES)
    if stream.read(1):
        raise InputError(f"{file} holds more than {MAX_BYTES:,} bytes; split it into several files")
    stream.seek(0)
    # The syntax of all three formats is ASCII. Other bytes, in names and comments, are never used.
    with io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace") as text:
        head = text.read(_SNIFFED_CHARACTERS)
        found = {
            match.start(): module
            for module in (pbn, lin, action_ids)
            if (match := module.SIGNATURE.search(head))
        }
        if not found:
            hint = "; if it is UTF-16, save it as UTF-8" if "\0" in head else ""
            raise InputError(f"{file} holds no boards in PBN, LIN or action ids{hint}")
        text.seek(0)
        yield from found[min(found)].entries(text)
