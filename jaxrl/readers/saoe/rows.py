"""Rows of bars as plain arrays, which are changed in place so that none is held twice."""

import dataclasses
from collections.abc import Sequence

import numpy as np

TODAY, YESTERDAY = "today:", "yesterday:"  # before the names of feature columns


@dataclasses.dataclass
class Rows:
    """A column for each of instrument, time, price, volume, file and line, and any optional ones.

    Attributes:
        columns: `instrument` and `file` index the lists below. `time` is in microseconds since
            1970: in UTC if the exchange's zone is known, and else as written.
        instruments: Their names.
        files: For each, the words before a row's number, such as "ibm.csv, line".
        named: Whether the source named its instruments.
        stamp: Which end of a bar its vendor stamps, if that is known.
    """

    columns: dict[str, np.ndarray]
    instruments: list[str]
    files: list[str]
    named: bool
    stamp: str | None

    def __len__(self) -> int:
        return len(self["instrument"])

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    def keep(self, chosen: np.ndarray) -> None:
        """Keep the rows of a mask, or those of an index in its order."""
        if chosen.dtype != bool or not chosen.all():
            for name, values in self.columns.items():
                self.columns[name] = values[chosen]

    def place(self, row: int) -> str:
        return f"{self.files[self['file'][row]]} {self['line'][row]}"

    def starts(self, *names: str) -> np.ndarray:
        """Whether each row differs from the one before in its instrument or in any of `names`."""
        starts = np.arange(len(self), dtype=np.int32) == 0
        for name in ("instrument", *names):
            starts[1:] |= self[name][1:] != self[name][:-1]
        return starts


def joined(parts: Sequence[Rows]) -> Rows:
    """All the rows, which are taken out of `parts`, with the instruments in order of name."""
    instruments = sorted({name for part in parts for name in part.instruments})
    codes = {name: code for code, name in enumerate(instruments)}
    for number, part in enumerate(parts):
        own = np.array([codes[name] for name in part.instruments], np.int32)
        part.columns["instrument"] = own[part["instrument"]]
        part.columns["file"] = np.full(len(part), number, np.int32)
    sizes, columns = [len(part) for part in parts], {}
    for name in dict.fromkeys(name for part in parts for name in part.columns):
        columns[name] = np.concatenate(
            [
                part.columns.pop(name, np.broadcast_to(np.float32("nan"), size))
                for part, size in zip(parts, sizes, strict=True)
            ]
        )
    stamp, *others = {part.stamp for part in parts}
    files, named = [part.files[0] for part in parts], any(part.named for part in parts)
    return Rows(columns, instruments, files, named, None if others else stamp)
