"""Boards from text with one trajectory a line, as in OpenSpiel's bridge data set."""

import contextlib
import functools
import itertools
import re
from collections.abc import Iterator
from typing import TextIO

from jaxrl.core.errors import InputError
from jaxrl.envs.bridge.notation import ACTION_NAMES, NUM_ACTIONS, NUM_CARDS, PADDING, PASS, quoted
from jaxrl.readers.bridge.record import Entries, Record
from jaxrl.readers.bridge.referee import auction_of, check_distinct

SIGNATURE = re.compile(r'^[\s\["]{0,9}(?:\d[\d.e+]*+[ \t,;|"]++){20}', re.MULTILINE | re.IGNORECASE)

_SEPARATORS = str.maketrans(',;|"[]', " " * 6)
_COMMENT = re.compile(r"(?<!#)#++(?:\s.*|$)")  # unlike a spreadsheet's #N/A


def entries(stream: TextIO) -> Entries:
    for line, text in enumerate(stream, start=1):
        if words := _COMMENT.sub("", text).translate(_SEPARATORS).split():
            yield line, functools.partial(_record, words)


@functools.lru_cache(maxsize=1024)
def _action(word: str) -> int:
    """Also from a real number, as `numpy.savetxt` writes it."""
    with contextlib.suppress(ValueError):
        if (number := float(word)) in range(PADDING, NUM_ACTIONS):
            return int(number)
    raise InputError(f"{quoted(word)} is not an action from 0 to 89")


def _record(words: list[str]) -> Record:
    actions = list(map(_action, words))
    while actions and actions[-1] == PADDING:
        actions.pop()
    if PADDING in actions:
        raise InputError("-1 pads the end of a line, but an action follows it")
    deal, later = actions[:NUM_CARDS], actions[NUM_CARDS:]
    if len(deal) < NUM_CARDS or max(deal) >= NUM_CARDS:
        raise InputError("the line does not start with the 52 cards of a deal")
    check_distinct(deal)
    calls = list(itertools.takewhile(PASS.__le__, later))
    record = Record(deal, auction_of(calls, dealer=0))
    if cards := later[len(calls) :]:
        record.follow_play(lambda _: _only_cards(cards))
    return record


def _only_cards(actions: list[int]) -> Iterator[int]:
    for action in actions:
        if action >= NUM_CARDS:
            raise InputError(f"the call {ACTION_NAMES[action]} stands among the cards played")
        yield action
