"""Opening files of games, telling their format, and gathering the games into arrays."""

import array
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.envs.bridge.arguments import pad_rows
from jaxrl.envs.bridge.boards import COLUMN_TYPES, Boards, Problem
from jaxrl.envs.bridge.deals import Deals
from jaxrl.envs.bridge.notation import NUM_CARDS
from jaxrl.readers.bridge import action_ids, ben, lin, pbn
from jaxrl.readers.bridge.record import Leftovers, Record
from jaxrl.readers.bridge.texts import read_texts
from jaxrl.readers.tables.dialect import Dialect
from jaxrl.readers.tables.report import Report

MAX_ERRORS = 10_000  # in a file, and ten more for each good game
_SNIFFED_CHARACTERS = 2**20
_NO_TABLE = bytes(np.full(20, -1, np.int8))

_Path = str | os.PathLike[str]


def read_boards(path: _Path, *more_paths: _Path, encoding: str | None = None) -> Boards:
    """The boards that have a whole deal and a finished auction, in file order.

    Files may be PBN, LIN, links to BBO's hand viewer, BEN's lines or action ids, plain, compressed
    or zipped, whatever their names. Other boards are listed in `errors`, faults in those kept in
    `warnings`, and all else in `unused`; one warning counts them. Raises `InputError` if a file
    cannot be read, is in none of the formats, exceeds 1 GB, or is nearly all bad boards.
    """
    reading, rows = _Reading("board", encoding, COLUMN_TYPES), []
    for record in reading.records((path, *more_paths)):
        rows.append(bytearray(record.deal + record.calls + record.played))
    if summary := reading.summary():
        reading.report.tell(summary)
    return Boards(trajectories=pad_rows(rows, np.int8), **reading.fields())


def read_deals(path: _Path, *more_paths: _Path, encoding: str | None = None) -> Deals:
    """The deal of every game that has a whole one, with or without an auction, in file order.

    The files are those of `read_boards`. Double-dummy tricks come from PBN's tags
    OptimumResultTable, DoubleDummyTricks and Ability.
    """
    reading = _Reading("deal", encoding, ("dealer", "vul_ns", "vul_ew", "number", "line"))
    cards, tables = bytearray(), bytearray()
    for record in reading.records((path, *more_paths)):
        cards += bytes(record.deal)
        tables += _NO_TABLE if record.double_dummy is None else record.double_dummy.tobytes()
    if summary := reading.summary():
        reading.report.tell(summary)
    dealt = np.frombuffer(cards, np.int8).reshape(-1, NUM_CARDS)
    holder = np.empty_like(dealt)
    np.put_along_axis(holder, dealt, np.arange(NUM_CARDS, dtype=np.int8) % 4, axis=1)
    return Deals(
        holder=holder, tricks=np.frombuffer(tables, np.int8).reshape(-1, 4, 5), **reading.fields()
    )


class _Reading:
    """One pass over some files, for each "board" or each "deal", and its account of them."""

    def __init__(self, kind: str, encoding: str | None, columns: Iterable[str]) -> None:
        self._kind, self._encoding = kind, Dialect(encoding=encoding).encoding
        self.report = Report()
        self._columns = {name: array.array("i") for name in columns}
        self._errors: list[Problem] = []
        self._faults: list[Problem] = []
        self._strays: list[Problem] = []
        self._fields: list[Problem] = []

    def records(self, paths: Iterable[_Path]) -> Iterator[Record]:
        for path in paths:
            found = False
            for file, text in read_texts(Path(path).expanduser(), self.report, self._encoding):
                if form := _format_of(text):
                    found = True
                    yield from self._games(form, file, text)
                else:
                    self._strays.append(Problem(file, 0, f"it holds no {self._kind}s"))
            if not found:
                raise InputError(
                    f"{path} holds no {self._kind}s in PBN, LIN, BEN's lines or action ids"
                )

    def summary(self) -> str:
        """The counts, or "" if all is well. The encoding seldom matters, and then goes untold."""
        if not (problems := self._errors or self._faults or self._strays):
            return ""
        count = len(self._columns["line"])
        self.report.count(len(self._errors), "left out {} (see .errors)")
        self.report.count(len(self._faults), "noted {} fault(s) in those kept (see .warnings)")
        self.report.count(len(self._strays), "passed over {} piece(s) of text (see .unused)")
        self.report.add(f"the first is {_with_remedy(problems[0], count)}")
        return f"read {count:,} {self._kind}{'s' * (count != 1)}"

    def fields(self) -> dict[str, Any]:
        """The columns, and the lists of problems."""
        return {
            name: np.array(column, COLUMN_TYPES[name]) for name, column in self._columns.items()
        } | {
            "errors": tuple(self._errors),
            "warnings": tuple(self._faults),
            "unused": (*self._strays, *self._fields),
        }

    def _games(self, form: ModuleType, file: str, text: str) -> Iterator[Record]:
        build, fields = (
            (form.board_of, form.BOARD_FIELDS)
            if self._kind == "board"
            else (form.deal_of, form.DEAL_FIELDS)
        )
        leftovers, errors, good = Leftovers(), [], 0
        for line, game in form.games(text, leftovers):
            try:
                record = build(game)
            except InputError as error:
                errors.append(Problem(file, line, str(error)))
                if len(errors) > MAX_ERRORS + 10 * good:
                    raise InputError(
                        f"{_with_remedy(errors[0], good)}; gave up at line {line}, after "
                        f"{len(errors):,} bad {self._kind}s and {good:,} good ones"
                    ) from None
                continue
            good += 1
            if record.dealer < 0:
                record.assume_dealer()
            for name, column in self._columns.items():
                column.append(line if name == "line" else getattr(record, name))
            self._faults += (Problem(file, line, fault) for fault in record.faults)
            leftovers.texts += ((line, note) for note in record.unused)
            yield record
        self._errors += errors
        self._strays += (Problem(file, *note) for note in sorted(leftovers.texts))
        if names := sorted(leftovers.fields - fields):
            self._fields.append(Problem(file, 0, f"{self._kind}s do not keep {', '.join(names)}"))


def _with_remedy(problem: Problem, num_read: int) -> str:
    only_deals = not num_read and problem.cause == "there is no auction"
    return f"{problem}; read_deals needs none" if only_deals else str(problem)


def _format_of(text: str) -> ModuleType | None:
    """The format whose signature comes first in `text`, since PBN and LIN may quote each other.

    The other two are tried only after those, which may hold lines that look like theirs.
    """
    head = text[:_SNIFFED_CHARACTERS]
    for rivals in ((pbn, lin), (ben, action_ids)):
        if found := {m.start(): each for each in rivals if (m := each.SIGNATURE.search(head))}:
            return found[min(found)]
    return None
