"""Boards from Portable Bridge Notation."""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import TextIO

from jaxrl.core.errors import InputError
from jaxrl.envs.bridge import notation
from jaxrl.envs.bridge.notation import CALLS, CARDS, SEAT_NAMES, SEAT_SPELLINGS, quoted
from jaxrl.readers.bridge import pbn_syntax
from jaxrl.readers.bridge.pbn_syntax import Game
from jaxrl.readers.bridge.record import Entries, Record, whole_number
from jaxrl.readers.bridge.referee import Auction, Play, deal_actions

SIGNATURE = re.compile(r'\[[ \t]*(?:event|board|dealer|deal|auction)\b[ \t]*["\w]', re.IGNORECASE)

# Note references, glyph codes, marks of a revoke or a lead out of turn, and alerts.
_ANNOTATION = re.compile(r"=\d++=|\$\d++|\^[RL]|[!?,]")
_ALL_PASS = re.compile(r"\bALL\s*PASS\b")
_CONTRACT = re.compile(r"([1-7](?:NT?|[CDHS]))(X{0,2}|R)")


def entries(stream: TextIO) -> Entries:
    for game in pbn_syntax.games(stream.read()):
        yield game.line, functools.partial(_record, game)


def read_auction(text: str, first_seat: int) -> Auction:
    """Calls as PBN writes them. Each "-" before the first stands for a seat before the dealer."""
    auction = Auction(first_seat)
    for word in _words(text):
        if word in CALLS:
            auction.add(CALLS[word])
        elif auction.finished:
            break
        elif word == "AP":
            auction.pass_out()
        elif word == "-" and not auction.calls:
            auction.dealer = (auction.dealer + 1) % 4
        else:
            raise InputError(f"call {len(auction.calls) + 1}, {quoted(word)}, is not a call")
    return auction


def _record(game: Game) -> Record:
    if game.fault:
        raise InputError(game.fault)
    deal = _deal(game.value("DEAL"))
    if "AUCTION" not in game.tags:
        raise InputError("there is no auction")
    if not (first := game.value("AUCTION") or game.value("DEALER")):
        raise InputError("neither the Auction tag nor a Dealer tag says who calls first")
    record = Record(
        deal,
        read_auction(" ".join(game.sections.get("AUCTION", ())), notation.parse_seat(first)),
        number=whole_number(game.value("BOARD"), 10**9, otherwise=0),
        tricks=whole_number(game.value("RESULT").lstrip("^"), 13, otherwise=-1),
    )
    if vulnerable := game.value("VULNERABLE"):
        record.vul_ns, record.vul_ew = notation.parse_vulnerability(vulnerable)
    else:
        record.assume_vulnerability()
    if not record.auction.bid:
        record.tricks = -1
    if conflicts := list(_conflicts(game, record.auction)):
        record.tags_disagree = True
        record.faults.append(f"{'; '.join(conflicts)}; followed the auction")
    if rows := game.sections.get("PLAY"):
        record.follow_play(functools.partial(_cards, " ".join(rows), game.value("PLAY")))
    return record


@functools.lru_cache(maxsize=256)  # the next tables have the same deal
def _deal(value: str) -> list[int]:
    if not value:
        raise InputError("there is no deal")
    first, colon, rest = value.partition(":")
    if not colon or len(written := rest.split()) not in (3, 4):
        raise InputError(f"the deal {quoted(value)} is not a seat, a colon and four hands")
    seat = notation.parse_seat(first)
    hands = [notation.parse_hand(hand) for hand in [*written, "-"][:4]]
    return deal_actions([hands[(place - seat) % 4] for place in range(4)])


def _words(text: str) -> Iterable[str]:
    """A section's calls or cards, up to the "*" or "+" that may end it."""
    plain = re.split(r"[*+]", text, maxsplit=1)[0].upper()
    if not plain.isascii():
        plain = plain.translate(notation.SYMBOLS_TO_LETTERS)
    return _ALL_PASS.sub("AP", _ANNOTATION.sub(" ", plain)).split()


def _cards(text: str, first_column: str, play: Play) -> Iterator[int]:
    """In order of play, from rows that hold a trick each in fixed columns by seat."""
    words = list(_words(text))
    first = notation.parse_seat(first_column) if first_column else play.turn
    while len(play.cards) < notation.NUM_CARDS:
        place = len(play.cards) // 4 * 4 + (play.turn - first) % 4
        if place >= len(words) or not words[place].strip("-"):
            return
        if words[place] not in CARDS:
            raise InputError(f"in trick {place // 4 + 1}, {quoted(words[place])} is not a card")
        yield CARDS[words[place]]


def _conflicts(game: Game, auction: Auction) -> Iterator[str]:
    def seat(name: str) -> int | None:
        return SEAT_SPELLINGS.get(game.value(name).lstrip("^").upper())

    stated = game.value("CONTRACT").upper().replace(" ", "")
    if parts := _CONTRACT.fullmatch(stated):
        stated = notation.contract_name(CALLS[parts[1]], len(parts[2].replace("R", "XX")))
    if (parts or stated == "PASS") and stated != auction.contract.upper():
        yield f"the Contract tag says {stated} but the auction {auction.contract}"
    for name, actual in (("Declarer", auction.declarer), ("Dealer", auction.dealer)):
        if actual >= 0 and (tagged := seat(name.upper())) is not None and tagged != actual:
            yield f"the {name} tag says {SEAT_NAMES[tagged]} but the auction {SEAT_NAMES[actual]}"
