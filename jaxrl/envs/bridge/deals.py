"""Deals, with their conditions and double-dummy tricks, as NumPy arrays."""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import ArrayLike

from jaxrl.core.checks import check_count
from jaxrl.core.errors import InputError
from jaxrl.envs.bridge.arguments import check_conditions, per_row
from jaxrl.envs.bridge.boards import Problem, deal_ids
from jaxrl.envs.bridge.notation import HAND_SIZE, NUM_CARDS

MAX_DEALS = 10**7
ARRAYS = ("holder", "dealer", "vul_ns", "vul_ew", "tricks", "number", "line")


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Deals:
    """Deals, with a row for each in every array. `deals[rows]` takes a slice, indices or a mask.

    Attributes:
        holder: int8 `[deals, 52]`, the seat that holds each card, from North (0) to West (3).
        dealer: The seat that calls first.
        vul_ns, vul_ew: Whether each side is vulnerable.
        tricks: int8 `[deals, 4, 5]`: the tricks that each seat takes as declarer with best play by
            all, in each strain from clubs (0) to no-trump (4), or -1 where unknown.
        number: The board's number, or 0 if unknown.
        line: Where the deal starts in its file, or 0 if it is from none.
        errors, warnings, unused: As for `Boards`.
    """

    holder: np.ndarray
    dealer: np.ndarray
    vul_ns: np.ndarray
    vul_ew: np.ndarray
    tricks: np.ndarray
    number: np.ndarray
    line: np.ndarray
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    unused: tuple[Problem, ...] = ()

    @classmethod
    def from_arrays(
        cls,
        holder: ArrayLike,
        tricks: ArrayLike | None = None,
        dealer: ArrayLike | None = None,
        vul_ns: ArrayLike | None = None,
        vul_ew: ArrayLike | None = None,
    ) -> "Deals":
        """Deals of your own. Raises `InputError` unless each gives every seat 13 cards.

        `dealer`, `vul_ns` and `vul_ew` are one value for all deals or one for each. One that is
        left out follows the duplicate boards 1, 2, 3 and so on, which repeat after 16.
        """
        holders = as_holders("holder", holder)
        count = len(holders)
        check_conditions(dealer, vul_ns, vul_ew)
        usual = usual_conditions(np.arange(1, count + 1))
        given = {"dealer": dealer, "vul_ns": vul_ns, "vul_ew": vul_ew}
        columns: dict[str, Any] = {
            name: per_row(name, default if value is None else value, count, dtype)
            for (name, value), default, dtype in zip(
                given.items(), usual, (np.int8, bool, bool), strict=True
            )
        }
        columns |= {name: np.zeros(count, np.int32) for name in ("number", "line")}
        return cls(holder=holders, tricks=_as_tables(tricks, count), **columns)

    @classmethod
    def random(cls, count: int, seed: int = 0) -> "Deals":
        """Unsolved boards 1 to `count`. A larger `count` gives the same deals first."""
        check_count("count", count, high=MAX_DEALS)
        packs = np.tile(np.arange(NUM_CARDS, dtype=np.int8) // HAND_SIZE, (count, 1))
        deals = cls.from_arrays(np.random.default_rng(seed).permuted(packs, axis=1))
        return dataclasses.replace(deals, number=np.arange(1, count + 1, dtype=np.int32))

    def __len__(self) -> int:
        return len(self.holder)

    def __getitem__(self, rows: Any) -> "Deals":
        rows = np.atleast_1d(np.arange(len(self))[rows])
        return dataclasses.replace(self, **{name: getattr(self, name)[rows] for name in ARRAYS})

    def __repr__(self) -> str:
        notes = f"{len(self.errors)} errors, {len(self.warnings)} warnings"
        return f"<{len(self)} deals, {self.solved.sum()} with whole tables, {notes}>"

    @property
    def solved(self) -> np.ndarray:
        """Whether each deal's table is whole."""
        return self.tricks.min((1, 2)) >= 0

    @property
    def deal_id(self) -> np.ndarray:
        """A number that the rows of one deal share, at whichever table and however rotated."""
        return deal_ids(packed_hands(self.holder))


def packed_hands(holders: np.ndarray) -> np.ndarray:
    """uint32 `[deals, 4, 2]`, as in a state's `hand_words`."""
    held = np.zeros((len(holders), 4, 64), bool)
    held[..., :NUM_CARDS] = holders[:, None] == np.arange(4)[:, None]
    return np.packbits(held, -1, bitorder="little").view("<u4")


def hands_of(holder: np.ndarray) -> list[list[int]]:
    """The cards of each seat, from North."""
    return [np.flatnonzero(holder == seat).tolist() for seat in range(4)]


def usual_conditions(number: Any) -> tuple[Any, Any, Any]:
    """The dealer, and whether North-South and East-West are vulnerable, on duplicate boards."""
    sides = (number - 1 + (number - 1) // 4) % 4
    return (number - 1) % 4, sides % 2 == 1, sides > 1


def as_holders(name: str, deals: Any) -> np.ndarray:
    """int8 `[deals, 52]`, checked."""
    holders = _as_numbers(name, deals)
    wanted = f"{name} must be [deals, 52], and give each seat from 0 to 3 13 cards"
    if holders.shape[1:] != (NUM_CARDS,):
        raise InputError(f"{wanted}, but has shape {list(holders.shape)}")
    sizes = np.stack([(holders == seat).sum(1) for seat in range(4)], 1)
    if (bad := (sizes != HAND_SIZE).any(1)).any():
        raise InputError(f"{wanted}, but row {bad.argmax()} gives them {sizes[bad][0].tolist()}")
    return holders.astype(np.int8)


def _as_tables(tricks: Any, count: int) -> np.ndarray:
    if tricks is None:
        return np.full((count, 4, 5), -1, np.int8)
    tables = _as_numbers("tricks", tricks)
    if tables.shape != (count, 4, 5):
        raise InputError(
            f"tricks must be [{count}, 4, 5], by declarer and strain, not {list(tables.shape)}"
        )
    if (bad := ~np.isin(tables, np.arange(-1, HAND_SIZE + 1))).any():
        raise InputError(f"tricks must be 0 to 13, or -1 where unknown, not {tables[bad][0]}")
    return tables.astype(np.int8)


def _as_numbers(name: str, value: Any) -> np.ndarray:
    try:
        array = np.asarray(value)
    except ValueError:
        raise InputError(f"the rows of {name} differ in length") from None
    if array.dtype.kind not in "iuf":
        raise InputError(f"{name} must hold whole numbers, not {array.dtype}")
    return array
