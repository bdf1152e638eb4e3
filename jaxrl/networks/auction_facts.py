"""Yes-or-no facts about a hand and an auction, as inputs for a bidder.

Bidding rules turn on facts such as "at least 15 points" or "partner's last bid was in spades". Each
is written as a weighted sum of the 480 bits that must exceed a limit, so all of them together are
`observation @ WEIGHTS > LIMITS`. Weights that grow fourfold from bid to bid let the last bid
outweigh all the earlier ones, and are exact in bfloat16.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxrl.networks.auction_summary import HAND_START

# For each of the 420 bits of calls: its bid, its kind (bid, double or redouble) and its seat.
_BID, _KIND, _SEAT = np.unravel_index(np.arange(420), (35, 3, 4))
_LEVEL, _STRAIN = np.divmod(_BID, 5)
_RANK, _SUIT = np.divmod(np.arange(52), 4)
_IS_BID, _LATE, _EARLY = _KIND == 0, 4.0**_BID, 4.0**-_BID

Fact = tuple[np.ndarray, float]


def _of_calls(weights: np.ndarray, limit: float = 0) -> Fact:
    return np.pad(weights.astype(float), (8, 52)), limit


def _of_hand(weights: Any, limit: float) -> Fact:
    return np.pad(weights.astype(float), (HAND_START, 0)), limit


def _foremost(order: np.ndarray, among: np.ndarray, wanted: Any) -> Fact:
    """Whether the earliest or latest, by `order`, of the calls `among` is one that is `wanted`."""
    return _of_calls(order * among * np.where(wanted, 1, -1))


def _facts() -> Iterator[Fact]:
    for points in range(3, 24):
        yield _of_hand(np.maximum(_RANK - 8, 0), points)
    for suit in range(4):
        yield from (_of_hand(suit == _SUIT, length) for length in range(7))
    yield from (_of_hand(_RANK == 12, aces) for aces in range(3))
    for seat in range(4):
        bids, doubles = _IS_BID & (seat == _SEAT), (_KIND == 1) & (seat == _SEAT)
        for strain in range(5):
            yield _of_calls(bids & (strain == _STRAIN))
            yield _of_calls(doubles & (strain == _STRAIN))
            yield _foremost(_EARLY, bids, strain == _STRAIN)
            yield _foremost(_LATE, bids, strain == _STRAIN)
        yield from (_of_calls(bids & (level <= _LEVEL)) for level in range(7))
        yield _foremost(_EARLY, _IS_BID, seat == _SEAT)  # the opener
        yield _foremost(_LATE, _IS_BID, seat == _SEAT)
    yield from (_foremost(_LATE, _IS_BID, strain == _STRAIN) for strain in range(5))
    yield from (_of_calls(_IS_BID & (level <= _LEVEL)) for level in range(7))
    for kind in (1, 2):  # the contract is doubled, or redoubled
        yield _of_calls(_LATE * (1.5 * (kind == _KIND) - _IS_BID))
    yield from (_of_calls((_KIND == 2) & (side == _SEAT % 2)) for side in range(2))


WEIGHTS, LIMITS = (np.array(part, np.float32).T for part in zip(*_facts(), strict=True))
