"""A PBN game's double-dummy tricks, from the three tags that programs write them in."""

import functools
import re

import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.envs.bridge.notation import HAND_SIZE, SEATS, SYMBOLS_TO_LETTERS, quoted
from jaxrl.readers.bridge.pbn_syntax import Game
from jaxrl.readers.bridge.record import Record, stray, whole_number

ANNOTATOR = "jaxrl"  # marks our own tables, in which every 0 and 1 is meant

_COLUMNS = ["DECLARER", "DENOMINATION", "RESULT"]
_STRAINS = {"C": 0, "D": 1, "H": 2, "S": 3, "N": 4, "NT": 4}
_DECLARERS = {seat: [SEATS.index(s) for s in seat] for seat in (*SEATS, "NS", "EW")}
_DIGITS = {**{f"{count:X}": count for count in range(HAND_SIZE + 1)}, **dict.fromkeys("F*-?", -1)}
_SEATS_DIGITS = re.compile(r"([NESW]):(\S{5})")


def read_table(game: Game, record: Record) -> np.ndarray | None:
    """int8 `[declarer, strain]`, with -1 where the tags are silent or differ; or None."""
    tables, is_ours = [], game.value("ANNOTATOR") == ANNOTATOR
    for name in ("DoubleDummyTricks", "Ability", "OptimumResultTable"):
        value, rows = game.value(name.upper()).upper(), game.sections.get(name.upper())
        try:
            if table := _rows(value, rows, record) if rows else value and _digits(name, value):
                tricks = np.array(table, np.int8)
                tables.append(tricks if is_ours else _without_fillers(tricks, name, record))
        except InputError as error:
            record.faults.append(f"left out the {name}: {error}")
    return functools.reduce(functools.partial(_merged, record), tables) if tables else None


def _digits(name: str, value: str) -> list[list[int]]:
    """Five hexadecimal digits a seat, from no-trump down to clubs."""
    if name == "OptimumResultTable":  # a header with no rows
        return []
    if name == "Ability":
        by_seat = dict(_SEATS_DIGITS.findall(value))
    else:
        digits = value.replace(" ", "")
        by_seat = (
            dict(zip("NSEW", re.findall(".{5}", digits), strict=True)) if len(digits) == 20 else {}
        )
    if len(by_seat) < 4 or not _DIGITS.keys() >= set("".join(by_seat.values())):
        raise InputError(f"{quoted(value)} is not five digits from 0 to D for each seat")
    return [[_DIGITS[digit] for digit in reversed(by_seat[seat])] for seat in SEATS]


def _rows(header: str, rows: list[str], record: Record) -> list[list[int]]:
    columns = [re.sub(r"^[-+]|\\.*", "", name.strip()) for name in header.split(";")]
    columns = columns if header else _COLUMNS
    if not set(_COLUMNS) <= set(columns):
        raise InputError("it needs the columns Declarer, Denomination and Result")
    words = " ".join(rows).upper().translate(SYMBOLS_TO_LETTERS).replace('"', " ").split()
    table = [[-1] * 5 for _ in SEATS]
    for start in range(0, len(words), len(columns)):
        cells = words[start : start + len(columns)]
        row = dict(zip(columns, cells, strict=False))
        declarer, strain, result = (row.get(name, "") for name in _COLUMNS)
        if start and declarer not in _DECLARERS:
            record.unused.append(stray(" ".join(cells)))
            break
        tricks = whole_number(result, HAND_SIZE, otherwise=-1)
        known = tricks >= 0 or result in ("-", "?")
        if declarer not in _DECLARERS or strain not in _STRAINS or not known:
            raise InputError(
                f"{quoted(' '.join(cells))} is not a seat, a strain and 0 to 13 tricks"
            )
        for seat in _DECLARERS[declarer]:
            if table[seat][_STRAINS[strain]] not in (-1, tricks):
                raise InputError(f"it has two results for {declarer} {strain}")
            table[seat][_STRAINS[strain]] = tricks
    return table


def _without_fillers(table: np.ndarray, name: str, record: Record) -> np.ndarray:
    """Some programs solve only the contracts that make, and write 0 or 1 for the rest.

    True tables with no 2 to 6 are rare, and there both sides' tricks in a suit make about 13.
    """
    fillers = (table == 0) | (table == 1)
    best = np.maximum(table[:2], table[2:])[:, :4]
    gaps = (best.min(0) >= 0) & (best.sum(0) < HAND_SIZE - 1)
    if fillers.any() and gaps.any() and not ((table > 1) & (table < 7)).any():
        record.faults.append(
            f"the {name} has 0 or 1 wherever no contract makes; took those as unknown"
        )
        return np.where(fillers, np.int8(-1), table)
    return table


def _merged(record: Record, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if (differs := (first != second) & (np.minimum(first, second) >= 0)).any():
        record.faults.append(
            f"the double-dummy tags differ in {differs.sum()} results; took those as unknown"
        )
    return np.where(differs, np.int8(-1), np.maximum(first, second))
