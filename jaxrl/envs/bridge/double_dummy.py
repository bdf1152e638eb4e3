"""Opening leads scored with all hands in view, by the DDS solver in endplay."""

from typing import Any

import numpy as np
from jaxtyping import ArrayLike

from jaxrl.core.checks import check_count
from jaxrl.core.extras import require
from jaxrl.envs.bridge.deals import as_holders
from jaxrl.envs.bridge.notation import RANKS, SEATS, STRAINS, SUITS, deal_text

_SOLVED_AT_ONCE = 200  # the solver's limit


def solve_leads(deals: ArrayLike, strain: int, leader: int) -> np.ndarray:
    """The defenders' tricks after each opening lead, with best play by all. It runs on the host.

    Args:
        deals: `[deals, 52]`, the seat that holds each card, as from `sample_deals`.
        strain: Clubs 0 to no-trump 4.
        leader: The seat on lead.

    Returns:
        int8 `[deals, 52]`, and -1 for the cards that `leader` does not hold.
    """
    holders = as_holders("deals", deals)  # the solver may crash on a bad one
    strain, leader = (np.asarray(value).item() for value in (strain, leader))
    check_count("strain", strain, low=0, high=4)
    check_count("leader", leader, low=0, high=3)

    endplay = load_solver()
    tricks = np.full(holders.shape, -1, np.int8)
    for start in range(0, len(holders), _SOLVED_AT_ONCE):
        problems = [
            endplay.types.Deal(
                deal_text([np.flatnonzero(deal == seat).tolist() for seat in range(4)]),
                first=endplay.types.Player.find(SEATS[leader]),
                trump=endplay.types.Denom.find(STRAINS[strain]),
            )
            for deal in holders[start : start + _SOLVED_AT_ONCE]
        ]
        for row, solution in enumerate(endplay.dds.solve_all_boards(problems), start):
            for card, count in solution:
                suit = SUITS.index(card.suit.name[0].upper())
                tricks[row, 4 * RANKS.index(card.rank.abbr) + suit] = count
    return tricks


def load_solver() -> Any:
    return require("endplay", "dds")
