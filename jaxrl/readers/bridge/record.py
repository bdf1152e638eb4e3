"""What the readers of all three formats make of a board."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator

from jaxrl.envs.bridge.notation import NUM_CARDS, vulnerability_name
from jaxrl.readers.bridge.referee import Auction, Play

# Duplicate boards 1 to 16: bit 0 for North-South and bit 1 for East-West.
_VULNERABILITY_CYCLE = (0, 1, 2, 3, 1, 2, 3, 0, 2, 3, 0, 1, 3, 0, 1, 2)


@dataclasses.dataclass
class Record:
    """A whole deal and a finished auction. `faults` says what else is wrong with it."""

    deal: list[int]
    auction: Auction
    vul_ns: bool = False
    vul_ew: bool = False
    number: int = 0
    tricks: int = -1
    played: list[int] = dataclasses.field(default_factory=list)
    illegal_play: bool = False
    tags_disagree: bool = False
    faults: list[str] = dataclasses.field(default_factory=list)

    def __post_init__(self) -> None:
        self.auction.check_finished()
        if self.placeholder_deal:
            self.faults.append("each hand is one whole suit, which stands in for an unknown deal")

    @property
    def placeholder_deal(self) -> bool:
        deal = self.deal
        return all((deal[place] - deal[place % 4]) % 4 == 0 for place in range(4, NUM_CARDS))

    @property
    def dealer(self) -> int:
        return self.auction.dealer

    def assume_vulnerability(self) -> None:
        """For a record that states none: the usual one for its board number, or else nobody."""
        sides = _VULNERABILITY_CYCLE[(self.number - 1) % 16] if self.number else 0
        self.vul_ns, self.vul_ew = bool(sides & 1), bool(sides & 2)
        name = vulnerability_name(self.vul_ns, self.vul_ew)
        reason = f", as is usual for board {self.number}" if self.number else ""
        self.faults.append(f"no vulnerability is given; took {name}{reason}")

    def follow_play(self, cards: Callable[[Play], Iterable[int]]) -> None:
        """Keep `cards(play)` up to the first fault. It may look at `play` to see who is next."""
        play = Play(self.deal, self.auction)
        try:
            for card in cards(play):
                play.add(card)
        except ValueError as error:
            self.illegal_play = True
            self.faults.append(f"{error}; kept the {len(play.cards)} cards before")
        self.played = play.cards
        if self.tricks < 0 and len(play.cards) == NUM_CARDS:
            self.tricks = play.declarer_tricks


# For each board in a file: its first line, and a function that raises `InputError` if it is bad.
Entries = Iterator[tuple[int, Callable[[], Record]]]


def whole_number(text: str, high: int, otherwise: int) -> int:
    """For details that a board can do without."""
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
