"""What the readers of all formats make of a game."""

import dataclasses
from collections.abc import Callable, Iterable

import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.envs.bridge import notation
from jaxrl.envs.bridge.deals import usual_conditions
from jaxrl.envs.bridge.notation import NUM_CARDS, SEAT_NAMES, quoted
from jaxrl.readers.bridge.referee import Auction, Play


@dataclasses.dataclass
class Record:
    """A whole deal, and then what happened at the table.

    `faults` says what is wrong with it or was filled in, and `unused` what was passed over.
    """

    deal: list[int]
    number: int = 0
    dealer: int = -1
    vul_ns: bool = False
    vul_ew: bool = False
    double_dummy: np.ndarray | None = None
    calls: list[int] = dataclasses.field(default_factory=list)
    played: list[int] = dataclasses.field(default_factory=list)
    tricks: int = -1
    illegal_play: bool = False
    tags_disagree: bool = False
    faults: list[str] = dataclasses.field(default_factory=list)
    unused: list[str] = dataclasses.field(default_factory=list)

    def __post_init__(self) -> None:
        deal = self.deal
        self.placeholder_deal = all((deal[i] - deal[i % 4]) % 4 == 0 for i in range(4, NUM_CARDS))
        if self.placeholder_deal:
            self.faults.append("each hand is one whole suit, which stands in for an unknown deal")

    def take_vulnerability(self, text: str) -> None:
        """Where none is stated: the usual one for the board's number, or else nobody."""
        if text:
            self.vul_ns, self.vul_ew = notation.parse_vulnerability(text)
        else:
            self.vul_ns, self.vul_ew = map(bool, usual_conditions(self.number or 1)[1:])
            self._assumed("vulnerability", notation.vulnerability_name(self.vul_ns, self.vul_ew))

    def assume_dealer(self) -> None:
        """For a deal alone. With an auction, the dealer decides who made each call."""
        self.dealer = int(usual_conditions(self.number or 1)[0])
        self._assumed("dealer", SEAT_NAMES[self.dealer])

    def take_auction(self, auction: Auction) -> None:
        auction.check_finished()
        self.dealer, self.calls = auction.dealer, auction.calls

    def disagree(self, conflicts: Iterable[str]) -> None:
        if listed := "; ".join(conflicts):
            self.tags_disagree = True
            self.faults.append(f"{listed}; followed the auction")

    def follow_play(self, auction: Auction, cards: Callable[[Play], Iterable[int]]) -> Play:
        """Keep `cards(play)` up to the first fault. It may look at `play` to see who is next."""
        play = Play(self.deal, auction)
        try:
            for card in cards(play):
                play.add(card)
        except InputError as error:
            self.illegal_play = True
            self.faults.append(f"{error}; kept the {len(play.cards)} cards before")
        self.played = play.cards
        if len(play.cards) == NUM_CARDS:
            self.tricks = play.declarer_tricks
        return play

    def take_result(self, tricks: int, play: Play | None) -> None:
        """Declarer's tricks as stated, which count even where `play` rules them out."""
        self.tricks = tricks
        if play and not (self.illegal_play or play.allows(tricks)):
            self.faults.append(
                f"the result gives declarer {tricks} tricks, but the play {play.declarer_tricks} "
                f"of the first {len(play.cards) // 4}; kept the result"
            )

    def _assumed(self, name: str, value: str) -> None:
        reason = f", as is usual for board {self.number}" if self.number else ""
        self.faults.append(f"no {name} is given; took {value}{reason}")


class Leftovers:
    """What a file holds besides its games: runs of text by first line, and its fields' names."""

    def __init__(self) -> None:
        self.texts: list[tuple[int, str]] = []
        self.fields: set[str] = set()

    def add(self, line: int, text: str) -> None:
        self.texts.append((line, stray(text)))


def stray(text: str) -> str:
    return f"the text that starts with {quoted(text.strip())} is no part of a game"


def whole_number(text: str, high: int, otherwise: int) -> int:
    digits = text.strip()
    readable = digits.isascii() and digits.isdecimal() and len(digits) <= 9
    return int(digits) if readable and int(digits) <= high else otherwise


class LineCounter:
    """The line numbers of ever later places in a text, in linear time overall."""

    def __init__(self, text: str) -> None:
        self._text, self._place, self._line = text, 0, 1

    def at(self, place: int) -> int:
        self._line += self._text.count("\n", self._place, place)
        self._place = place
        return self._line
