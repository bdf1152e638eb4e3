"""Portable Bridge Notation, version 2.1, and the liberties that programs take with it."""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator

from jaxrl.core.errors import InputError
from jaxrl.envs.bridge import notation
from jaxrl.envs.bridge.notation import CALLS, CARDS, HAND_SIZE, SEAT_NAMES, SEAT_SPELLINGS, quoted
from jaxrl.readers.bridge import pbn_syntax, pbn_tables
from jaxrl.readers.bridge.pbn_syntax import Game
from jaxrl.readers.bridge.record import Record, stray, whole_number
from jaxrl.readers.bridge.referee import Auction, Play, deal_actions

SIGNATURE = re.compile(r'\[\s*+(?:event|board|dealer|deal|auction)\b\s*+["\w]', re.IGNORECASE)
DEAL_FIELDS = frozenset((*pbn_syntax.DEAL_TAGS, *pbn_syntax.DOUBLE_DUMMY_TAGS))
BOARD_FIELDS = frozenset((*pbn_syntax.DEAL_TAGS, *pbn_syntax.TABLE_TAGS))
games = pbn_syntax.games

# Note references, glyph codes, the mark of a revoke, and alerts.
_ANNOTATION = re.compile(r"=\d++=|\$\d++|\^R|[!?,]")
_MARK = re.compile(r"([*+]|\^[LIS])")
_ALL_PASS = re.compile(r"\bALL\s*PASS\b")
_CONTRACT = re.compile(r"([1-7](?:NT?|[CDHS]))(X{0,2}|R)")
_SIDES_TRICKS = re.compile(r"(NS|EW) *(\d\d?)(?: *(?!\1)(?:NS|EW) *(\d\d?))?", re.ASCII)
_IRREGULARITIES = {"^I": "an insufficient bid", "^S": "a call out of turn"}
_PLAY_WORDS = frozenset((*CARDS, "-", "--", "+", "*", "^L"))
_AUCTION_WORDS = frozenset((*CALLS, "AP", "-", "+", "*"))
_PASSED_OUT = ("PASS", "P", "AP", "ALLPASS", "PASSED", "PASSEDOUT", "PASSOUT")


def deal_of(game: Game) -> Record:
    record = _dealt(game)
    if dealer := game.value("DEALER"):
        record.dealer = notation.parse_seat(dealer)
    elif first := game.value("AUCTION"):
        words = _words(" ".join(game.sections.get("AUCTION", ())))
        skipped = len(list(itertools.takewhile("-".__eq__, words)))
        record.dealer = (notation.parse_seat(first) + skipped) % 4
    record.double_dummy = pbn_tables.read_table(game, record)
    return record


def board_of(game: Game) -> Record:
    record = _dealt(game)
    first = game.value("AUCTION") or game.value("DEALER")
    lines = game.sections.get("AUCTION", ())
    auction = read_auction(lines, notation.parse_seat(first or "N"), record.unused)
    if not auction.calls and _stated_contract(game) == "Pass":
        if game.among_spelt_passes:
            raise InputError(
                "there is no auction; the file gives the passes of other boards with the contract "
                "Pass, so this one was probably not played"
            )
        auction.pass_out()
        record.faults.append("there is no auction; took four passes, as the Contract tag says")
    if auction.calls and not first:
        raise InputError("neither the Auction tag nor a Dealer tag says who calls first")
    record.take_auction(auction)
    record.disagree(_conflicts(game, auction, record.unused))
    words = _play_words(game.sections.get("PLAY", ()), record.unused)
    play = record.follow_play(auction, functools.partial(_cards, words, game.value("PLAY")))
    if not record.illegal_play and (more := sum(map(CARDS.__contains__, words)) - len(play.cards)):
        record.unused.append(
            f"the order of play is unknown after card {len(play.cards)}; left out {more} more"
        )
    # Where the play is to be continued, the Result counts only the tricks so far.
    if auction.bid and "+" not in words and (result := game.value("RESULT")):
        _take_result(result, auction, play, record)
    return record


@functools.lru_cache(maxsize=256)  # the next tables have the same deal
def read_deal(value: str) -> list[int]:
    """The 52 actions of a Deal tag's value."""
    if not value:
        raise InputError("there is no deal")
    first, colon, rest = value.partition(":")
    if not colon or len(written := rest.split()) not in (3, 4):
        raise InputError(f"the deal {quoted(value)} is not a seat, a colon and four hands")
    seat = notation.parse_seat(first)
    hands = [notation.parse_hand(hand) for hand in [*written, "-"][:4]]
    return deal_actions([hands[(place - seat) % 4] for place in range(4)])


def read_auction(lines: Iterable[str], first_seat: int, unused: list[str]) -> Auction:
    """Calls as PBN writes them. Each "-" before the first stands for a seat before the dealer.

    Text after the auction is noted in `unused`.
    """
    auction = Auction(first_seat)
    for line in lines:
        words = _words(line)
        if auction.finished and _is_prose(words, _AUCTION_WORDS):
            unused.append(stray(line))
            break
        for place, word in enumerate(words):
            if word in ("*", "+") and not auction.finished:
                return auction
            if auction.finished and word not in _AUCTION_WORDS:
                unused.append(stray(" ".join(words[place:])))
                return auction
            _add_call(auction, word)
    return auction


def _add_call(auction: Auction, word: str) -> None:
    if word in CALLS:
        auction.add(CALLS[word])
    elif word == "AP" or auction.finished:
        auction.pass_out()
    elif word == "-" and not auction.calls:
        auction.dealer = (auction.dealer + 1) % 4
    else:
        cause = f"marks {_IRREGULARITIES[word]}" if word in _IRREGULARITIES else "is not a call"
        raise InputError(f"call {len(auction.calls) + 1}, {quoted(word)}, {cause}")


def _dealt(game: Game) -> Record:
    if game.fault:
        raise InputError(game.fault)
    board = game.value("BOARD")
    record = Record(read_deal(game.value("DEAL")), whole_number(board, 10**9, otherwise=0))
    if board.strip("0") and not record.number:
        record.unused.append(f"the board's number {quoted(board)} is not a whole number")
    record.take_vulnerability(game.value("VULNERABLE"))
    return record


def _words(text: str) -> list[str]:
    plain = text.upper()
    if not plain.isascii():
        plain = plain.translate(notation.SYMBOLS_TO_LETTERS)
    return _MARK.sub(r" \1 ", _ALL_PASS.sub("AP", _ANNOTATION.sub(" ", plain))).split()


def _is_prose(words: list[str], known: frozenset[str]) -> bool:
    """Whether a line is mostly other words, as are the statistics that dealing programs append."""
    return 2 * sum(map(known.__contains__, words)) < len(words)


def _play_words(lines: Iterable[str], unused: list[str]) -> list[str]:
    words = []
    for line in lines:
        if _is_prose(row := _words(line), _PLAY_WORDS):
            unused.append(stray(line))
            break
        words += row
    return words


def _cards(words: list[str], first_column: str, play: Play) -> Iterator[int]:
    """In order of play, from rows that hold a trick each in fixed columns by seat."""
    words = words[: words.index("*")] if "*" in words else words
    if not words:
        return
    first = notation.parse_seat(first_column) if first_column else play.turn
    irregular = words.index("^L") // 4 if "^L" in words else -1
    while len(play.cards) < notation.NUM_CARDS:
        trick = len(play.cards) // 4
        place = 4 * trick + (play.turn - first) % 4
        if trick == irregular:
            raise InputError(f"trick {trick + 1} is led out of turn")
        if place >= len(words) or not words[place].strip("-+"):
            return
        if words[place] not in CARDS:
            raise InputError(f"in trick {trick + 1}, {quoted(words[place])} is not a card")
        yield CARDS[words[place]]


def _take_result(text: str, auction: Auction, play: Play, record: Record) -> None:
    """From declarer's tricks, one side's or both sides'. A caret admits that they are wrong."""
    plain = text.removeprefix("^").strip().upper()
    tricks = whole_number(plain, HAND_SIZE, otherwise=-1)
    if sides := _SIDES_TRICKS.fullmatch(plain):
        own, other = int(sides[2]), HAND_SIZE - int(sides[2])
        if other >= 0 and int(sides[3] or other) == other:
            tricks = own if (sides[1] == "EW") == auction.declarer % 2 else other
    if tricks < 0:
        record.faults.append(
            f"the Result {quoted(text)} does not share out the 13 tricks, as 9 or NS 9 would"
        )
    else:
        record.take_result(tricks, None if text.startswith("^") else play)


def _stated_contract(game: Game) -> str | None:
    """As an auction would name it, or None if the Contract tag gives none."""
    stated = game.value("CONTRACT").upper().replace(" ", "")
    if parts := _CONTRACT.fullmatch(stated):
        return notation.contract_name(CALLS[parts[1]], len(parts[2].replace("R", "XX")))
    return "Pass" if stated in _PASSED_OUT else None


def _conflicts(game: Game, auction: Auction, unused: list[str]) -> Iterator[str]:
    def seat(name: str) -> str | None:
        tagged = SEAT_SPELLINGS.get(game.value(name).lstrip("^").upper())
        return None if tagged is None else SEAT_NAMES[tagged]

    facts = [
        ("Contract", _stated_contract(game), auction.contract),
        ("Declarer", seat("DECLARER"), auction.bid and SEAT_NAMES[auction.declarer]),
        ("Dealer", seat("DEALER"), SEAT_NAMES[auction.dealer]),
    ]
    for name, stated, actual in facts:
        if actual and stated not in (None, actual):
            yield f"the {name} tag says {stated} but the auction {actual}"
        elif actual and stated is None and (value := game.value(name.upper())):
            unused.append(f"the {name} tag {quoted(value)} is unreadable; followed the auction")
