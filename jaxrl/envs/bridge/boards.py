"""Recorded boards as NumPy arrays."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import ArrayLike, PRNGKeyArray

from jaxrl.core.checks import check_number
from jaxrl.core.errors import InputError
from jaxrl.envs.bridge.arguments import as_actions, check_conditions, per_row
from jaxrl.envs.bridge.notation import NUM_CARDS, PASS
from jaxrl.envs.bridge.trajectories import check_trajectories, dealt_hands


class Problem(NamedTuple):
    """What is wrong with the board that starts at `line` of `file`. Line 0 is the whole file."""

    file: str
    line: int
    cause: str

    def __str__(self) -> str:
        return f"{self.file}{f', line {self.line}' if self.line else ''}: {self.cause}"


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Boards:
    """Boards, with a row for each in every array. `boards[rows]` takes a slice, indices or a mask.

    Attributes:
        trajectories: int8 `[boards, length]`: deal, calls and recorded play, padded with -1.
        dealer: A seat from North (0) to West (3).
        vul_ns, vul_ew: Whether each side is vulnerable.
        number: The board's number, or 0 if unknown.
        tricks: Declarer's tricks as recorded, claims included, or -1 if unknown.
        line: Where the board starts in its file, or 0 if it is from none.
        illegal_play: The recorded play breaks the rules. The trajectory stops before the fault.
        tags_disagree: The tags, or LIN's results, give another contract or declarer.
        placeholder_deal: Each hand is one whole suit, as some archives write for an unknown deal.
        errors: The boards that were left out, with the causes.
        warnings: Faults in the boards that were kept.
        unused: What else the files hold: stray text, and the names of the fields not read.
    """

    trajectories: np.ndarray
    dealer: np.ndarray
    vul_ns: np.ndarray
    vul_ew: np.ndarray
    number: np.ndarray
    tricks: np.ndarray
    line: np.ndarray
    illegal_play: np.ndarray
    tags_disagree: np.ndarray
    placeholder_deal: np.ndarray
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    unused: tuple[Problem, ...] = ()

    @classmethod
    def from_trajectories(
        cls,
        trajectories: ArrayLike | Sequence[Sequence[int]],
        dealer: ArrayLike = 0,
        vul_ns: ArrayLike = False,
        vul_ew: ArrayLike = False,
    ) -> "Boards":
        """Boards from games of your own, `[boards, length]`, as for `write_pbn`.

        The other arguments are one value for all boards or one for each. Raises `InputError` for
        an illegal action or an unfinished deal.
        """
        actions = as_actions("trajectories", trajectories, 2)
        check_conditions(dealer, vul_ns, vul_ew)
        given = {"dealer": dealer, "vul_ns": vul_ns, "vul_ew": vul_ew, "tricks": -1}
        columns = {
            name: per_row(name, given.get(name, 0), len(actions), dtype)
            for name, dtype in COLUMN_TYPES.items()
        }
        check_trajectories(actions, columns["dealer"])
        return cls(trajectories=actions.astype(np.int8), **columns)

    def __len__(self) -> int:
        return len(self.trajectories)

    def __getitem__(self, rows: Any) -> "Boards":
        rows = np.atleast_1d(np.arange(len(self))[rows])
        names = ("trajectories", *COLUMN_TYPES)
        return dataclasses.replace(self, **{name: getattr(self, name)[rows] for name in names})

    def __repr__(self) -> str:
        return f"<{len(self)} boards, {len(self.errors)} errors, {len(self.warnings)} warnings>"

    @property
    def passed_out(self) -> np.ndarray:
        """Whether each board's auction is four passes."""
        return (self.trajectories[:, NUM_CARDS : NUM_CARDS + 4] == PASS).sum(1) == 4

    @property
    def deal_id(self) -> np.ndarray:
        """A number that the boards of one deal share, at whichever table and however rotated."""
        deals = self.trajectories[:, :NUM_CARDS].reshape(-1, NUM_CARDS)  # even with no boards
        return deal_ids(np.asarray(jax.jit(dealt_hands)(deals)))

    def split(self, key: PRNGKeyArray, test_fraction: float = 0.1) -> tuple["Boards", "Boards"]:
        """Training and test boards that share no deal, even rotated. Both keep their order.

        `test_fraction` is a share of the distinct deals.
        """
        held_out = held_out_deals(self.deal_id, key, test_fraction)
        return self[~held_out], self[held_out]


COLUMN_TYPES = {
    "dealer": np.int8,
    "vul_ns": bool,
    "vul_ew": bool,
    "number": np.int32,
    "tricks": np.int8,
    "line": np.int32,
    "illegal_play": bool,
    "tags_disagree": bool,
    "placeholder_deal": bool,
}


def deal_ids(hand_words: np.ndarray) -> np.ndarray:
    """The distinct deals among `[boards, 4, 2]`, numbered from 0."""
    # Sorting the hands makes a deal equal to its rotations.
    hands = np.sort(np.ascontiguousarray(hand_words).view(np.uint64)[..., 0], axis=1)
    return np.unique(hands, axis=0, return_inverse=True)[1].ravel()


def held_out_deals(ids: np.ndarray, key: PRNGKeyArray, fraction: float) -> np.ndarray:
    """A mask over boards that is true for a random `fraction` of their deals."""
    check_number("test_fraction", fraction, high=1)
    num_deals = int(ids.max(initial=-1)) + 1
    count = round(fraction * num_deals)
    if 0 < fraction < 1:
        if num_deals < 2:
            raise InputError(f"a split needs at least 2 different deals, not {num_deals}")
        count = min(max(count, 1), num_deals - 1)
    lots = np.asarray(jax.random.bits(key, (num_deals,), np.uint32))
    return np.isin(ids, np.argsort(lots, kind="stable")[:count])
