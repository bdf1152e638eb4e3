"""Boards from Bridge Base Online's LIN format."""

import dataclasses
import functools
import re
import urllib.parse
from collections.abc import Iterator
from typing import TextIO

from jaxrl.core.errors import InputError
from jaxrl.envs.bridge import notation
from jaxrl.envs.bridge.notation import CALLS, CARDS, quoted
from jaxrl.readers.bridge.record import Entries, LineCounter, Record, whole_number
from jaxrl.readers.bridge.referee import Auction, deal_actions

SIGNATURE = re.compile(r"(?:\b|%7C)(?:md|qx|vg|mb)(?:\||%7C)", re.IGNORECASE)

# A line may break anywhere, and its last pair may lack the closing bar.
_PAIR = re.compile(
    r"(?<![a-z])([a-z])\n?([a-z])\s*+\|((?:[^|\n]++|\n(?!(?:pn|qx|md)\|))*+)\|?", re.IGNORECASE
)
_CALL = re.compile(r"[1-7](?:NT?|[CDHS])|PASS|XX|R?DBL|AP|[^!*\s-]")
_ESCAPE = re.compile("%(?:7C|2C|20|21)", re.IGNORECASE)  # as in links to the hand viewer
_HEADER_KEYS = ("qx", "md", "sv", "ah")
_SEAT_OF_DIGIT = {"1": 2, "2": 3, "3": 0, "4": 1}


@dataclasses.dataclass
class _Table:
    line: int
    values: dict[str, str] = dataclasses.field(default_factory=dict)
    calls: list[str] = dataclasses.field(default_factory=list)
    cards: list[str] = dataclasses.field(default_factory=list)

    @property
    def number(self) -> int:
        digits = re.search(r"\d+", self.values.get("qx", "") + " " + self.values.get("ah", ""))
        return whole_number(digits[0], 10**9, otherwise=0) if digits else 0

    def ends_before(self, key: str) -> bool:
        if key == "qx":
            return bool(self.calls) or "md" in self.values or "qx" in self.values
        return key in self.values and (key == "md" or bool(self.calls))


def entries(stream: TextIO) -> Entries:
    text = _ESCAPE.sub(lambda code: urllib.parse.unquote(code[0]), stream.read())
    previous = _Table(0)
    for table in _tables(text):
        # The second room may leave out what the first has said.
        if "md" not in table.values and table.number == previous.number > 0:
            shared = {key: value for key, value in previous.values.items() if key in ("md", "sv")}
            table.values = shared | table.values
        if "md" in table.values or "qx" in table.values or table.calls:
            yield table.line, functools.partial(_record, table)
        previous = table


def _tables(text: str) -> Iterator[_Table]:
    lines, table = LineCounter(text), _Table(0)
    for pair in _PAIR.finditer(text):
        key, value = (pair[1] + pair[2]).lower(), pair[3].replace("\n", "").strip().upper()
        if key not in (*_HEADER_KEYS, "mb", "pc", "mc") or not value:
            continue
        if key in _HEADER_KEYS and table.ends_before(key):
            yield table
            table = _Table(0)
        table.line = table.line or lines.at(pair.start())
        if key == "mb":
            table.calls.append(value)
        elif key == "pc":
            table.cards.append(value)
        else:
            table.values[key] = value
    yield table


def _record(table: _Table) -> Record:
    if "md" not in table.values:
        raise InputError("there is no deal")
    value, number = table.values["md"], table.number
    written = value.lstrip("01234").rstrip(", ").split(",")
    if len(written) > 4:
        raise InputError(f"the deal {quoted(value)} has {len(written)} hands")
    south, west, north, east = map(notation.parse_hand, [*written, "", "", ""][:4])
    deal = deal_actions([north, east, south, west])
    if value[0] not in _SEAT_OF_DIGIT:
        raise InputError(f"the deal {quoted(value)} does not start with a dealer from 1 to 4")

    record = Record(deal, _auction(table.calls, _SEAT_OF_DIGIT[value[0]]), number=number)
    if record.auction.bid:
        record.tricks = whole_number(table.values.get("mc", ""), 13, otherwise=-1)
    if "sv" in table.values:
        record.vul_ns, record.vul_ew = notation.parse_vulnerability(table.values["sv"])
    else:
        record.assume_vulnerability()
    record.follow_play(lambda _: map(_card, table.cards))
    return record


def _auction(values: list[str], dealer: int) -> Auction:
    auction = Auction(dealer)
    for value in values:
        for word in _CALL.finditer(value):  # one value may hold several calls
            if word[0] == "AP":
                auction.pass_out()
            elif word[0] in CALLS:
                auction.add(CALLS[word[0]])
            else:
                raise InputError(f"call {len(auction.calls) + 1}, {quoted(value)}, is not a call")
    return auction


def _card(value: str) -> int:
    card = CARDS.get(value.rstrip("!"))
    if card is None:
        raise InputError(f"{quoted(value)} is not a card")
    return card
