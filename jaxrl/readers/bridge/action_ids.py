"""Text with one trajectory a line, as in OpenSpiel's bridge data set."""

import contextlib
import functools
import itertools
import re
from collections.abc import Iterator

from jaxrl.core.errors import InputError
from jaxrl.envs.bridge.notation import ACTION_NAMES, NUM_ACTIONS, NUM_CARDS, PADDING, PASS, quoted
from jaxrl.readers.bridge.lines import worded_lines
from jaxrl.readers.bridge.record import Leftovers, Record
from jaxrl.readers.bridge.referee import auction_of, check_distinct

SIGNATURE = re.compile(r'^[\s\["]{0,9}(?:\d[\d.e+]*+[ \t,;|"]++){20}', re.MULTILINE | re.IGNORECASE)
DEAL_FIELDS = BOARD_FIELDS = frozenset[str]()


def games(text: str, _: Leftovers) -> Iterator[tuple[int, list[str]]]:
    return worded_lines(text)


def deal_of(words: list[str]) -> Record:
    deal = list(map(_action, words[:NUM_CARDS]))
    if len(deal) < NUM_CARDS or not 0 <= min(deal) <= max(deal) < NUM_CARDS:
        raise InputError("the line does not start with the 52 cards of a deal")
    check_distinct(deal)
    return Record(deal, dealer=0)


def board_of(words: list[str]) -> Record:
    record, later = deal_of(words), list(map(_action, words[NUM_CARDS:]))
    while later and later[-1] == PADDING:
        later.pop()
    if PADDING in later:
        raise InputError("-1 pads the end of a line, but an action follows it")
    auction = auction_of(itertools.takewhile(PASS.__le__, later), dealer=0)
    record.take_auction(auction)
    if cards := later[len(auction.calls) :]:
        record.follow_play(auction, lambda _: _only_cards(cards))
    return record


@functools.lru_cache(maxsize=1024)
def _action(word: str) -> int:
    """Also from a real number, as `numpy.savetxt` writes it."""
    with contextlib.suppress(ValueError):
        if (number := float(word)) in range(PADDING, NUM_ACTIONS):
            return int(number)
    raise InputError(f"{quoted(word)} is not an action from 0 to 89")


def _only_cards(actions: list[int]) -> Iterator[int]:
    for action in actions:
        if action >= NUM_CARDS:
            raise InputError(f"the call {ACTION_NAMES[action]} stands among the cards played")
        yield action
