"""Opening leads and whole tables with all hands in view, by the DDS solver in endplay."""

import functools
from typing import Any

import numpy as np
from jaxtyping import ArrayLike

from jaxrl.core.checks import check_count
from jaxrl.core.extras import require
from jaxrl.core.host import usable_cores
from jaxrl.envs.bridge.deals import as_holders, hands_of
from jaxrl.envs.bridge.notation import RANKS, SEATS, STRAINS, SUITS, deal_text

_SOLVED_AT_ONCE, _TABLES_AT_ONCE = 200, 40  # the solver's limits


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
                deal_text(hands_of(deal)),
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


def solve_tables(deals: ArrayLike) -> np.ndarray:
    """Declarer's tricks with best play by all. It runs on the host, on all its cores.

    Args:
        deals: `[deals, 52]`, the seat that holds each card.

    Returns:
        int8 `[deals, 4, 5]`, by declarer and by strain from clubs to no-trump.
    """
    holders, endplay = as_holders("deals", deals), load_solver()
    tables = []
    for start in range(0, len(holders), _TABLES_AT_ONCE):
        texts = (deal_text(hands_of(deal)) for deal in holders[start : start + _TABLES_AT_ONCE])
        solved = endplay.dds.calc_all_tables([endplay.types.Deal(text) for text in texts])
        tables += [solved[row].to_list(player_major=True) for row in range(len(solved))]
    return np.array(tables, np.int8).reshape(-1, 4, 5)[..., [3, 2, 1, 0, 4]]  # DDS has spades first


def load_solver() -> Any:
    endplay = require("endplay", "dds")
    _limit_threads(endplay)
    return endplay


@functools.cache
def _limit_threads(endplay: Any) -> None:
    """DDS counts the machine's cores, of which a scheduler may allow only some."""
    endplay._dds.SetMaxThreads(usable_cores())
