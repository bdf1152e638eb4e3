"""Boards as a file in PBN's export format."""

import gzip
import os
from collections.abc import Iterator
from pathlib import Path

from jaxrl.envs.bridge import notation
from jaxrl.envs.bridge.boards import Boards
from jaxrl.envs.bridge.notation import ACTION_NAMES, NUM_CARDS, PASS, SEATS
from jaxrl.readers.bridge.referee import Play, auction_of


def write_pbn(boards: Boards, path: str | os.PathLike[str]) -> None:
    """Write each board's deal, auction, play and result; gzipped if `path` ends in `.gz`.

    Events and players are written as unknown. An existing file is replaced, in one step.
    """
    games = ("\n".join(_game(boards, row)) + "\n" for row in range(len(boards)))
    content = ("% PBN 2.1\n% EXPORT\n" + "\n".join(games)).encode("ascii")
    target = Path(path).expanduser()
    draft = target.with_name(f".{target.name}.tmp")
    try:
        draft.write_bytes(gzip.compress(content, mtime=0) if target.suffix == ".gz" else content)
        draft.replace(target)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(target)) from None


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
    tags = {
        **dict.fromkeys(("Event", "Site", "Date"), "?"),
        "Board": boards.number[row] or "?",
        **dict.fromkeys(("West", "North", "East", "South"), "?"),
        "Dealer": SEATS[auction.dealer],
        "Vulnerable": notation.vulnerability_name(boards.vul_ns[row], boards.vul_ew[row]),
        "Deal": notation.deal_text([deal[seat::4] for seat in range(4)], auction.dealer),
        "Scoring": "?",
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
