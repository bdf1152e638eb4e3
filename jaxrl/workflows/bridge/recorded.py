"""The recorded boards of a run: read once, split by deal, and kept in its folder."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import PRNGKeyArray

from jaxrl.core.errors import InputError
from jaxrl.envs.bridge import Boards
from jaxrl.envs.bridge.boards import COLUMN_TYPES, held_out_deals
from jaxrl.readers.bridge.reader import read_boards
from jaxrl.runs import Run, snapshots
from jaxrl.workflows.bridge.deal_files import Paths, as_paths

FILES = _BOARDS, _PROBLEMS = "boards.npz", "problems.txt"
_ARRAYS = ("trajectories", *COLUMN_TYPES)


class Recorded(NamedTuple):
    """Boards, and for each whether it is held out for testing."""

    boards: Boards
    held_out: np.ndarray

    @property
    def train(self) -> Boards:
        return self.boards[~self.held_out]

    @property
    def test(self) -> Boards:
        return self.boards[self.held_out]


def read(
    files: Paths,
    key: PRNGKeyArray,
    test_fraction: float,
    passed_out: bool,
    encoding: str | None = None,
) -> Recorded:
    """The boards whose deal and auction can be trusted; those `passed_out` only if asked for."""
    if not (isinstance(test_fraction, int | float) and 0 < test_fraction < 1):
        raise InputError(f"test_fraction must lie between 0 and 1, not {test_fraction!r}")
    paths = as_paths(files)
    if not paths:
        raise InputError("name at least one file of boards: PBN, LIN, BEN's lines or action ids")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # `save` reports them
        boards = read_boards(*paths, encoding=encoding)
    boards = boards[
        ~boards.tags_disagree & ~boards.placeholder_deal & (passed_out | ~boards.passed_out)
    ]
    if not len(boards):
        first = [f"; the first problem is {problem}" for problem in boards.errors + boards.warnings]
        raise InputError(f"no board in the files can be learnt from{first[0] if first else ''}")
    return Recorded(boards, held_out_deals(boards.deal_id, key, test_fraction))


def save(recorded: Recorded, run: Run) -> None:
    boards = recorded.boards
    arrays = {name: getattr(boards, name) for name in _ARRAYS}
    snapshots.write(run, _BOARDS, arrays | {"held_out": recorded.held_out}, compress=True)
    print(f"Using {len(boards):,} boards, {recorded.held_out.sum():,} of them for testing")
    if boards.errors or boards.warnings or any(problem.line for problem in boards.unused):
        lines = [f"left out: {problem}\n" for problem in boards.errors]
        lines += [f"faulty: {problem}\n" for problem in boards.warnings]
        lines += [f"not used: {problem}\n" for problem in boards.unused]
        (run.path / _PROBLEMS).write_text("".join(lines), "utf-8", errors="backslashreplace")
        warnings.warn(
            f"{len(boards.errors):,} boards could not be read, and the rest have "
            f"{len(boards.warnings):,} faults; {run.path / _PROBLEMS} lists them, and any "
            "text that was passed over",
            stacklevel=2,
        )


def load(run: Run) -> Recorded:
    with snapshots.read(run, _BOARDS) as saved:
        arrays: Any = {name: saved[name] for name in _ARRAYS}
        return Recorded(Boards(**arrays), saved["held_out"])
