"""Boards or deals as a file in PBN's export format."""

import gzip
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

from jaxrl.core.files import replacing
from jaxrl.envs.bridge import notation
from jaxrl.envs.bridge.boards import Boards
from jaxrl.envs.bridge.deals import Deals, hands_of
from jaxrl.envs.bridge.notation import ACTION_NAMES, NUM_CARDS, PASS, SEATS, STRAINS
from jaxrl.envs.bridge.par import par_score
from jaxrl.readers.bridge.pbn_tables import ANNOTATOR
from jaxrl.readers.bridge.referee import Play, auction_of


def write_pbn(boards: Boards | Deals, path: str | os.PathLike[str]) -> None:
    """Write each board's deal, auction, play and result; gzipped if `path` ends in `.gz`.

    For `Deals`, it writes each deal with what is known of its table, and with par if that is all.
    Events and players are written as unknown. An existing file is replaced, in one step.
    """
    if isinstance(boards, Deals):
        conditions = boards.dealer, boards.vul_ns, boards.vul_ew
        pars = jax.vmap(par_score)(boards.tricks, *conditions).tolist()
        records = (_deal(boards, row, par) for row, par in enumerate(pars))
    else:
        records = (_game(boards, row) for row in range(len(boards)))
    games = ("\n".join(lines) + "\n" for lines in records)
    content = ("% PBN 2.1\n% EXPORT\n" + "\n".join(games)).encode("ascii")
    with replacing(path) as file:
        file.write(gzip.compress(content, mtime=0) if Path(path).suffix == ".gz" else content)


def _heading(boards: Boards | Deals, row: int, hands: list[list[int]]) -> dict[str, Any]:
    """The tags that the standard requires, in its order."""
    dealer = int(boards.dealer[row])
    return {
        **dict.fromkeys(("Event", "Site", "Date"), "?"),
        "Board": boards.number[row] or "?",
        **dict.fromkeys(("West", "North", "East", "South"), "?"),
        "Dealer": SEATS[dealer],
        "Vulnerable": notation.vulnerability_name(boards.vul_ns[row], boards.vul_ew[row]),
        "Deal": notation.deal_text(hands, dealer),
        **dict.fromkeys(("Scoring", "Declarer", "Contract", "Result"), "?"),
    }


def _deal(deals: Deals, row: int, par: int) -> Iterator[str]:
    tags, table = _heading(deals, row, hands_of(deals.holder[row])), deals.tricks[row]
    if (table >= 0).all():
        tags["OptimumScore"] = f"NS {par}"
    if (table >= 0).any():
        tags["Annotator"] = ANNOTATOR
        tags["OptimumResultTable"] = r"Declarer;Denomination\2R;Result\2R"
    yield from (f'[{name} "{value}"]' for name, value in tags.items())
    for seat in (0, 2, 1, 3):
        known = (strain for strain in reversed(range(5)) if table[seat, strain] >= 0)
        yield from (f"{SEATS[seat]} {STRAINS[s]:>2} {table[seat, s]:2}" for s in known)


def _game(boards: Boards, row: int) -> Iterator[str]:
    actions = boards.trajectories[row].tolist()
    deal, later = actions[:NUM_CARDS], actions[NUM_CARDS:]
    auction = auction_of((call for call in later if call >= PASS), int(boards.dealer[row]))
    play = Play(deal, auction)
    cards = [card for card in later if 0 <= card < PASS]
    tricks = [["-"] * 4 for _ in range(0, len(cards), 4)]
    for place, card in enumerate(cards):
        tricks[place // 4][(play.turn - auction.leader) % 4] = ACTION_NAMES[card]
        play.add(card)

    result = int(boards.tricks[row])
    result = play.declarer_tricks if result < 0 and len(cards) == NUM_CARDS else result
    caret = "" if play.allows(result) else "^"  # the mark of a result that was agreed in error
    unknown = "" if auction.finished and not auction.bid else "?"  # passed out: there is none
    tags = _heading(boards, row, [deal[seat::4] for seat in range(4)]) | {
        "Declarer": SEATS[auction.declarer] if auction.finished and auction.bid else unknown,
        "Contract": auction.contract if auction.finished else "?",
        "Result": f"{caret}{result}" if result >= 0 else unknown,
        "Auction": SEATS[auction.dealer],
    }
    yield from (f'[{name} "{value}"]' for name, value in tags.items())
    calls = [ACTION_NAMES[call] for call in auction.calls] + ([] if auction.finished else ["+"])
    yield from (" ".join(calls[start : start + 4]) for start in range(0, len(calls), 4))
    if cards:
        yield f'[Play "{SEATS[auction.leader]}"]'
        yield from map(" ".join, tricks)
        if len(cards) < NUM_CARDS:
            yield "*"
