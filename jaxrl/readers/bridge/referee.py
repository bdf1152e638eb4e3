"""The rules once more in plain Python, to follow a record and say in words where it goes wrong."""

import dataclasses
from collections.abc import Iterable, Sequence

from jaxrl.core.errors import InputError
from jaxrl.envs.bridge.notation import (
    ACTION_NAMES,
    DOUBLE,
    FIRST_BID,
    HAND_SIZE,
    NUM_CARDS,
    PASS,
    REDOUBLE,
    SEAT_NAMES,
    contract_name,
)

_DECK = frozenset(range(NUM_CARDS))


@dataclasses.dataclass
class Auction:
    """An auction that grows call by call. `bid` is the last bid's action, or 0."""

    dealer: int
    calls: list[int] = dataclasses.field(default_factory=list)
    bid: int = 0
    doubling: int = 0
    declarer: int = -1
    finished: bool = False
    _first_to_name: dict[tuple[int, int], int] = dataclasses.field(default_factory=dict)

    @property
    def turn(self) -> int:
        return (self.dealer + len(self.calls)) % 4

    @property
    def contract(self) -> str:
        return contract_name(self.bid, self.doubling) if self.bid else "Pass"

    @property
    def level(self) -> int:
        return (self.bid - FIRST_BID) // 5 + 1

    @property
    def strain(self) -> int:
        return (self.bid - FIRST_BID) % 5

    @property
    def leader(self) -> int:
        return (self.declarer + 1) % 4

    def add(self, call: int) -> None:
        """Raises `InputError` if the call is illegal."""
        if self.finished:
            raise self._refusal(call, "comes after the end of the auction")
        if call >= FIRST_BID:
            if call <= self.bid:
                raise self._refusal(call, f"is not higher than {ACTION_NAMES[self.bid]}")
            seat = self.turn
            self.bid, self.doubling = call, 0
            self.declarer = self._first_to_name.setdefault((seat % 2, call % 5), seat)
        elif call != PASS:
            own = (self.turn - self.declarer) % 2 == 0
            if not self.bid or (call, own, self.doubling) not in _DOUBLES:
                raise self._refusal(call, "has no undoubled bid or double by an opponent before it")
            self.doubling += 1
        self.calls.append(call)
        self.finished = len(self.calls) > 3 and self.calls[-3:] == _THREE_PASSES

    def pass_out(self) -> None:
        while not self.finished:
            self.add(PASS)

    def check_finished(self) -> None:
        if not self.calls:
            raise InputError("there is no auction")
        if not self.finished:
            raise InputError(f"the auction is unfinished after {len(self.calls)} calls")

    def _refusal(self, call: int, cause: str) -> InputError:
        place = f"call {len(self.calls) + 1}, {ACTION_NAMES[call]} by {SEAT_NAMES[self.turn]}"
        return InputError(f"{place}, {cause}")


_THREE_PASSES = [PASS] * 3
_DOUBLES = {(DOUBLE, False, 0), (REDOUBLE, True, 1)}  # call, own side's bid, doubling before


class Play:
    """The play of a board, card by card."""

    def __init__(self, deal: Sequence[int], auction: Auction) -> None:
        self.cards: list[int] = []
        self.turn = auction.leader
        self.declarer_tricks = 0
        self._hands = [set(deal[seat::4]) for seat in range(4)]
        self._auction, self._trumps = auction, auction.strain
        self._suit_led = self._best = self._winner = 0

    def add(self, card: int) -> None:
        """Raises `InputError` if the card is illegal."""
        hand, suit, place = self._hands[self.turn], card % 4, len(self.cards) % 4
        if not self._auction.bid:
            raise InputError("cards are played on a board that was passed out")
        if card not in hand:
            raise self._refusal(card, "without holding it")
        if place and suit != self._suit_led and any(c % 4 == self._suit_led for c in hand):
            raise self._refusal(card, "though able to follow suit")
        hand.remove(card)
        self.cards.append(card)
        if not place:
            self._suit_led = suit
        if not place or (card > self._best if suit == self._best % 4 else suit == self._trumps):
            self._best, self._winner = card, self.turn
        self.turn = self._winner if place == 3 else (self.turn + 1) % 4
        self.declarer_tricks += place == 3 and (self._winner - self._auction.declarer) % 2 == 0

    def allows(self, tricks: int) -> bool:
        """Whether declarer may still end with this many tricks."""
        return 0 <= tricks - self.declarer_tricks <= HAND_SIZE - len(self.cards) // 4

    def _refusal(self, card: int, cause: str) -> InputError:
        who, trick = SEAT_NAMES[self.turn], len(self.cards) // 4 + 1
        return InputError(f"in trick {trick}, {who} plays {ACTION_NAMES[card]} {cause}")


def deal_actions(hands: list[list[int]]) -> list[int]:
    """The 52 actions that deal `hands`, from North. One empty hand gets the remaining cards."""
    if [len(hand) for hand in hands].count(0) == 1:
        rest = list(_DECK.difference(*hands))
        hands = [hand or rest for hand in hands]
    check_distinct([card for hand in hands for card in hand])
    for name, hand in zip(SEAT_NAMES, hands, strict=True):
        if len(hand) != HAND_SIZE:
            raise InputError(f"the deal gives {name} {len(hand)} cards")
    deal = [0] * NUM_CARDS
    for seat, hand in enumerate(hands):
        deal[seat::4] = sorted(hand, reverse=True)
    return deal


def check_distinct(cards: Sequence[int]) -> None:
    if len(set(cards)) < len(cards):
        twice = next(card for place, card in enumerate(cards) if card in cards[:place])
        raise InputError(f"{ACTION_NAMES[twice]} is dealt twice")


def auction_of(calls: Iterable[int], dealer: int) -> Auction:
    auction = Auction(dealer)
    for call in calls:
        auction.add(call)
    return auction
