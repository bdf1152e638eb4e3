"""The lines of BEN's files: four hands from North, and the dealer, vulnerability and calls.

The second part stands on the line after the hands, or on theirs. Hands that start with a seat and
a colon, as in PBN, need nothing more to be a deal.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from jaxrl.core.errors import InputError
from jaxrl.envs.bridge import notation
from jaxrl.readers.bridge import pbn
from jaxrl.readers.bridge.lines import worded_lines
from jaxrl.readers.bridge.record import Leftovers, Record

_HAND = r"(?:[-\dAKQJT]{0,14}+\.){3}[-\dAKQJT]{0,14}+"
SIGNATURE = re.compile(rf"^.{{0,20}}?{_HAND}(?:[ \t]++{_HAND}){{3}}", re.MULTILINE | re.IGNORECASE)
DEAL_FIELDS = BOARD_FIELDS = frozenset[str]()


class _Game(NamedTuple):
    hands: list[str]
    rest: list[str]


def games(text: str, leftovers: Leftovers) -> Iterator[tuple[int, _Game]]:
    waiting = None  # hands whose second line is still to come
    for line, words in worded_lines(text):
        game = _Game([w for w in words if w.count(".") > 1], [w for w in words if w.count(".") < 2])
        if not game.hands and words[0].upper() not in notation.SEAT_SPELLINGS:
            leftovers.add(line, " ".join(words))
            continue
        if waiting and not game.hands:
            line, game = waiting[0], game._replace(hands=waiting[1].hands)
        elif waiting:
            yield waiting
        waiting = None if game.rest else (line, game)
        if game.rest:
            yield line, game
    if waiting:
        yield waiting


def deal_of(game: _Game) -> Record:
    if not game.hands:
        raise InputError("there is no deal")
    hands = " ".join(game.hands)
    if ":" not in game.hands[0] and not game.rest:
        raise InputError(
            "nothing says whose hand is first; start the hands with a seat and a colon, as in N:"
        )
    record = Record(pbn.read_deal(hands if ":" in game.hands[0] else f"N:{hands}"))
    if game.rest:
        record.dealer = notation.parse_seat(game.rest[0])
    record.take_vulnerability("".join(game.rest[1:2]))
    return record


def board_of(game: _Game) -> Record:
    record = deal_of(game)
    calls = " ".join(game.rest[2:]).replace("-", " ").replace("*", "")  # a star marks an alert
    record.take_auction(pbn.read_auction([calls], record.dealer, record.unused))
    return record
