"""Bridge Base Online's LIN format, and links to its hand viewer.

LIN is a run of `key|value|` pairs, with no mark where one board ends. These keys are read:

    md  dealer and hands      mb  a call     qx  room and board number, as o7 or c7
    sv  vulnerability         pc  a card     vg  the title of a broadcast segment (a vugraph)
    ah  the board's heading   mc  a claim    rs  the results of that segment
    ub, up  a call or a card taken back
"""

import dataclasses
import re
import urllib.parse
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxrl.core.errors import InputError
from jaxrl.envs.bridge import notation
from jaxrl.envs.bridge.notation import CALLS, CARDS, HAND_SIZE, SEAT_NAMES, SEATS, quoted
from jaxrl.readers.bridge import links
from jaxrl.readers.bridge.record import Leftovers, LineCounter, Record, whole_number
from jaxrl.readers.bridge.referee import Auction, Play, deal_actions

SIGNATURE = re.compile(
    r"(?:\b|%7C)(?:md|qx|vg|mb)(?:\||%7C)|[?&;][nesw]=[SHDC][\dAKQJTSHDC]{9}", re.IGNORECASE
)
DEAL_FIELDS = frozenset(("qx", "md", "sv", "ah"))
BOARD_FIELDS = DEAL_FIELDS | {"mb", "pc", "mc", "rs", "vg", "ub", "up"}

_TOKEN = re.compile(
    r"""
    # A line may break anywhere, and its last pair may lack the closing bar.
      (?<![a-z])(?P<key>[a-z]\n?[a-z])\s*+\|(?P<value>(?:[^|\n]++|\n(?!(?:pn|qx|md)\|))*+)\|?
    | (?<![^\s"])[^\s"?|]*+\?
      (?: (?:[^\s"|&]*+&)*?lin=
        | (?=(?:[^\s"&]*+&(?:amp;)?)*?[nesw]=)(?P<query>(?:\([^()\n]*+\)|\{[^{}\n]*+\}|[^\s"<>)])++)
      )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_CALL = re.compile(r"[1-7](?:NT?|[CDHS])|PASS|XX|R?DBL|AP|[^!*\s-]")
_LOOSE_CALL = re.compile(r"[MB|\s]*+([1-7][NCDHS]T?|[PDRX]|PASS)!?\|\s*", re.IGNORECASE)
_RESULT = re.compile(r"([1-7](?:NT?|[CDHS]))([NESW]?)(X{0,2})(=|[-+]\d\d?|)")
_FIRST_BOARD = re.compile(r", *[A-Z]? *, *(\d{1,9}) *, *\d")  # after the letter of the scoring
_PASSED_OUT = ("P", "PASS")
_SEAT_OF_DIGIT = {"1": 2, "2": 3, "3": 0, "4": 1}


class _Pair(NamedTuple):
    line: int
    key: str
    value: str


@dataclasses.dataclass
class _Table:
    """The pairs of one board as it was played at one table."""

    line: int = 0
    results_line: int = 0
    values: dict[str, str] = dataclasses.field(default_factory=dict)
    calls: list[str] = dataclasses.field(default_factory=list)
    cards: list[str] = dataclasses.field(default_factory=list)
    result: str = ""  # its entry in the list of a vugraph segment
    last_line: int = 0
    replaced: list[str] = dataclasses.field(default_factory=list)

    @property
    def number(self) -> int:
        """From the room, or from a heading such as "Round 3, Board 7"."""
        heading = self.values.get("ah", "").rpartition("BOARD")[2]
        digits = re.search(r"\d+", self.values.get("qx", "") + " " + heading)
        return whole_number(digits[0], 10**9, otherwise=0) if digits else 0

    @property
    def has_begun(self) -> bool:
        return "md" in self.values or bool(self.calls)

    def ends_before(self, key: str, held: Sequence[_Pair]) -> bool:
        """Whether `key`, after the pairs `held`, starts the next table."""
        if key in ("vg", "rs", "link"):
            return self.has_begun
        if key == "qx":
            return self.has_begun or key in self.values
        if key == "mb":  # another table may give only the heading again
            return bool(self.calls) and any(pair.key in self.values for pair in held)
        return key == "md" and key in self.values

    def disowns(self, pair: _Pair, next_line: int) -> bool:
        """Whether a heading or vulnerability between two boards is that of the second."""
        opens_line = bool(self.calls) and self.last_line < pair.line == next_line
        return pair.key in self.values or opens_line

    def add(self, line: int, key: str, value: str) -> None:
        if key == "rs":
            self.results_line = line
        elif key != "vg":
            self.line, self.last_line = self.line or line, line
        value = urllib.parse.unquote(value).strip().upper()
        if key == "mb":
            self.calls.append(value)
        elif key == "pc":
            self.cards.append(value)
        else:
            if (old := self.values.get(key, value)) != value and key in ("sv", "mc"):
                self.replaced.append(f"{key} is {quoted(old)} and then {quoted(value)}")
            self.values[key] = value


@dataclasses.dataclass
class _Segment:
    """The results of the open and the closed room on each board, from board `first` on."""

    line: int = 0
    first: int = 0
    results: Sequence[str] = ()
    is_used: bool = False

    def next_at(self, table: _Table) -> "_Segment":
        """A list with no title of its own brings this one up to date, if it has the board."""
        results = table.values.get("rs", "").replace(" ", "").split(",")
        if stated := _FIRST_BOARD.search(table.values.get("vg", "")):
            return _Segment(table.results_line, int(stated[1]), results)
        is_update = "vg" not in table.values and 0 <= 2 * (table.number - self.first) < min(
            len(self.results), len(results)
        )
        return _Segment(table.results_line, self.first if is_update else table.number, results)

    def result_at(self, table: _Table) -> str:
        room = table.values.get("qx", "")
        place = 2 * (table.number - self.first) + room.startswith("C")
        is_listed = bool(room) and 0 <= place < len(self.results)
        self.is_used |= is_listed
        return self.results[place] if is_listed else ""

    def account(self, leftovers: Leftovers) -> None:
        if any(self.results) and not self.is_used:
            cause = "the results (rs) fit the room and number (qx) of no board after them"
            leftovers.texts.append((self.line, cause))


def games(text: str, leftovers: Leftovers) -> Iterator[tuple[int, _Table]]:
    previous, segment = _Table(), _Segment()
    for table in _tables(text.replace("%7C", "|").replace("%7c", "|"), leftovers):
        values, number = table.values, table.number
        # The second room may leave out what the first has said.
        if "md" not in values and number == previous.number > 0:
            table.values = {k: v for k, v in previous.values.items() if k in ("md", "sv")} | values
        if "vg" in values or "rs" in values:
            segment.account(leftovers)
            segment = segment.next_at(table)
        table.result = segment.result_at(table)
        if "md" in table.values or "qx" in values or table.calls or table.cards:
            yield table.line, table
        previous = table
    segment.account(leftovers)


def _tables(text: str, leftovers: Leftovers) -> Iterator[_Table]:
    table = _Table()
    held: list[_Pair] = []  # headings and vulnerabilities, which may be the next table's
    for pair in _pairs(text, leftovers):
        line, key, value = pair
        if key != "link":
            leftovers.fields.add(key)
            if key not in BOARD_FIELDS or not value:
                continue
        if key in ("sv", "ah") and table.has_begun:
            held.append(pair)
            continue
        following = _Table() if table.ends_before(key, held) else table
        for earlier in held:
            is_next = key in ("md", "qx", "mb") and table.disowns(earlier, line)
            (following if is_next else table).add(*earlier)
        held.clear()
        if following is not table:
            yield table
            table = following
        if key != "link":
            table.add(*pair)
    for earlier in held:
        table.add(*earlier)
    yield table


def _pairs(text: str, leftovers: Leftovers) -> Iterator[_Pair]:
    """Each line, key and value. The key "link" marks the start of a link."""
    lines, end = LineCounter(text), 0
    for token in _TOKEN.finditer(text):
        if (gap := text[end : token.start()].lstrip('" \t\n')) and gap.strip('",; \t\n'):
            line = lines.at(token.start() - len(gap))
            if _LOOSE_CALL.fullmatch(gap):  # without it, the later calls would change seats
                yield _Pair(line, "mb", gap)
            else:
                leftovers.add(line, gap)
        line, end = lines.at(token.start()), token.end()
        if token["key"]:
            yield _Pair(
                line,
                token["key"].replace("\n", "").lower(),
                token["value"].replace("\n", "").strip(),
            )
        else:
            yield _Pair(line, "link", "")
            if token["query"]:
                yield from (_Pair(line, *pair) for pair in links.lin_pairs(token["query"]))
    if (gap := text[end:].lstrip('" \t\n')).strip('",; \t\n'):
        leftovers.add(lines.at(len(text) - len(gap)), gap)


def deal_of(table: _Table) -> Record:
    if "md" not in table.values:
        raise InputError("there is no deal")
    value = table.values["md"]
    written = value.lstrip("01234").rstrip(", ").split(",")
    if len(written) > 4:
        raise InputError(f"the deal {quoted(value)} has {len(written)} hands")
    south, west, north, east = map(notation.parse_hand, [*written, "", "", ""][:4])
    deal = deal_actions([north, east, south, west])
    record = Record(deal, table.number, _SEAT_OF_DIGIT.get(value[0], -1))
    record.take_vulnerability(table.values.get("sv", ""))
    record.faults += (f"{change}; kept the later one" for change in table.replaced)
    return record


def board_of(table: _Table) -> Record:
    record = deal_of(table)
    if record.dealer < 0:
        raise InputError(
            f"the deal {quoted(table.values['md'])} does not start with a dealer from 1 to 4; "
            "a link gives it as d=N, E, S or W"
        )
    if "ub" in table.values or "up" in table.values:
        raise InputError("calls or cards are taken back (ub or up); keep only the final ones")
    passed_out = not table.calls and table.result in _PASSED_OUT
    auction = _auction(["AP"] if passed_out else table.calls, record.dealer)
    record.take_auction(auction)
    play = record.follow_play(auction, lambda _: map(_card, table.cards))
    listed = _listed_tricks(table.result, auction, record)
    if auction.bid:
        _take_tricks(table.values.get("mc", ""), listed, play, record)
    return record


def _listed_tricks(result: str, auction: Auction, record: Record) -> int:
    """Declarer's tricks from an entry such as 3NSX+1, or -1 unless it is of this contract."""
    contract, declarer, margin = "Pass", "", ""
    if parts := _RESULT.fullmatch(result):
        contract = notation.contract_name(CALLS[parts[1]], len(parts[3]))
        declarer, margin = parts[2], parts[4]
    elif result not in _PASSED_OUT:
        if result.strip("-"):
            record.faults.append(f"the listed result {quoted(result)} is not one such as 3NS+1")
        return -1
    if contract != auction.contract or declarer not in ("", SEATS[auction.declarer]):
        by = f" by {SEAT_NAMES[auction.declarer]}" if auction.bid else ""
        record.disagree([f"the results list {result} but the auction {auction.contract}{by}"])
    elif margin and 0 <= (tricks := auction.level + 6 + int(margin.replace("=", "0"))) <= HAND_SIZE:
        return tricks
    elif margin:
        record.faults.append(f"the listed result {quoted(result)} is not 0 to 13 tricks")
    return -1


def _take_tricks(claim: str, listed: int, play: Play, record: Record) -> None:
    claimed = whole_number(claim, HAND_SIZE, otherwise=-1)
    if claim and claimed < 0:
        record.faults.append(f"the claim {quoted(claim)} is not a number of tricks")
    if min(claimed, listed) >= 0 and claimed != listed:
        record.faults.append(
            f"the results list {listed} tricks but the claim {claimed}; kept the claim"
        )
    if (tricks := claimed if claimed >= 0 else listed) >= 0:
        record.take_result(tricks, play)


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
