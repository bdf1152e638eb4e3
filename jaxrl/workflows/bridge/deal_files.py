"""The deals of a command: read from files or from a run of `bridge solve`, and kept in a run."""

import dataclasses
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.envs.bridge.deals import ARRAYS, Deals
from jaxrl.readers.bridge.reader import read_deals
from jaxrl.runs import Run, snapshots

SNAPSHOT, SOLVED = "deals.npz", "deals.pbn"

Paths = Sequence[str | os.PathLike[str]] | str | os.PathLike[str]


def as_paths(files: Paths) -> list[Path]:
    return [Path(x) for x in ([files] if isinstance(files, str | os.PathLike) else files)]


def read(files: Paths, encoding: str | None) -> Deals:
    """Each board once, in order, with the double-dummy results of all its records merged."""
    paths = [path / SOLVED if path.expanduser().is_dir() else path for path in as_paths(files)]
    deals = read_deals(*paths, encoding=encoding)
    if not len(deals):
        raise InputError(f"{paths[0]} holds no whole deal")
    _, first, board = np.unique(board_keys(deals), axis=0, return_index=True, return_inverse=True)
    tables = deals.tricks[first]
    np.maximum.at(tables, board, deals.tricks)
    # A result on which two records of a board disagree becomes unknown.
    rows, *entries = np.nonzero((deals.tricks >= 0) & (deals.tricks != tables[board]))
    tables[board[rows], *entries] = -1
    if len(rows):
        message = f"the records of a board differ in {len(rows):,} results; took those as unknown"
        warnings.warn(f"{message}; the first is at line {deals.line[rows[0]]}", stacklevel=2)
    if len(first) < len(deals):
        print(f"The {len(deals):,} records hold {len(first):,} different boards")
    return dataclasses.replace(deals[first], tricks=tables)[first.argsort()]


def read_solved(files: Paths, encoding: str | None) -> Deals:
    """The boards that have a whole table."""
    deals = read(files, encoding)
    remedy = f"jaxrl bridge solve {' '.join(map(str, as_paths(files)))}"
    if deals.solved.sum() < 2:
        raise InputError(
            f"{deals.solved.sum()} of the {len(deals):,} deals have a whole double-dummy table, "
            f"and at least 2 must; run `{remedy}`, and give its folder instead"
        )
    if missing := len(deals) - deals.solved.sum():
        message = f"left out {missing:,} deals with no whole table, which `{remedy}` would add"
        warnings.warn(message, stacklevel=2)
    return deals[deals.solved]


def board_keys(deals: Deals) -> np.ndarray:
    """`[deals, 55]`, equal where the cards and the conditions are."""
    return np.column_stack([deals.holder, deals.dealer, deals.vul_ns, deals.vul_ew])


def save(deals: Deals, run: Run, name: str = SNAPSHOT) -> None:
    snapshots.write(run, name, {x: getattr(deals, x) for x in ARRAYS}, compress=True)


def load(run: Run, name: str = SNAPSHOT) -> Deals:
    with snapshots.read(run, name) as saved:
        arrays: Any = {x: saved[x] for x in ARRAYS}
        return Deals(**arrays)
