"""How seats, cards and calls are numbered, and how they are written."""

import itertools
import re
from collections.abc import Iterable

from jaxrl.core.errors import InputError

SEATS = "NESW"
SEAT_NAMES = ("North", "East", "South", "West")
SUITS = "CDHS"
STRAINS = (*SUITS, "NT")
RANKS = "23456789TJQKA"

NUM_CARDS, HAND_SIZE, NUM_BIDS, NUM_ACTIONS = 52, 13, 35, 90
PASS, DOUBLE, REDOUBLE, FIRST_BID = 52, 53, 54, 55
NUM_CALLS = NUM_ACTIONS - PASS
MAX_CALLS = 319  # in the longest legal auction
PADDING = -1

# Phases, and `current_player` in the two where no player moves.
DEAL, AUCTION, PLAY, OVER = range(4)
CHANCE, NOBODY = -1, -4

ACTION_NAMES = (
    *(suit + rank for rank in RANKS for suit in SUITS),
    *("Pass", "X", "XX"),
    *(f"{level}{strain}" for level in range(1, 8) for strain in STRAINS),
)
SUIT_SYMBOLS = "♣♦♥♠"
SYMBOLS_TO_LETTERS = str.maketrans(SUIT_SYMBOLS + "♧♢♡♤", SUITS * 2, "\ufe0e\ufe0f")

# Spellings, in upper case.
CARDS = {
    spelling: card
    for card, (rank, suit) in enumerate(itertools.product(RANKS, SUITS))
    for written in (rank, rank.replace("T", "10"))
    for spelling in (suit + written, written + suit)
}
BIDS = {
    spelling: bid
    for bid, name in enumerate(ACTION_NAMES[FIRST_BID:], FIRST_BID)
    for spelling in (name, name[:2])
}
CALLS = {
    **BIDS,
    **dict.fromkeys(("PASS", "P", "PAS", "PA"), PASS),
    **dict.fromkeys(("X", "D", "DB", "DBL", "DOUBLE"), DOUBLE),
    **dict.fromkeys(("XX", "R", "RD", "RDBL", "REDBL", "REDOUBLE"), REDOUBLE),
}
SEAT_SPELLINGS = {
    spelling: seat for seat, name in enumerate(SEAT_NAMES) for spelling in (name.upper(), name[0])
}
VULNERABILITIES = {
    **dict.fromkeys(("NONE", "LOVE", "-", "O", "0", "NEITHER", "NIL"), (False, False)),
    **dict.fromkeys(("NS", "N-S", "N/S", "N"), (True, False)),
    **dict.fromkeys(("EW", "E-W", "E/W", "E"), (False, True)),
    **dict.fromkeys(("ALL", "BOTH", "B"), (True, True)),
}

_BY_SUIT = [{rank: 4 * index + suit for index, rank in enumerate(RANKS)} for suit in range(4)]
_LETTERED_HAND = re.compile(r"(?:[SHDC][^SHDC]*)+")


def action_name(action: int) -> str:
    """An action as PBN writes it: "C2" to "SA", "Pass", "X", "XX", and "1C" to "7NT"."""
    if not 0 <= action < NUM_ACTIONS:
        raise InputError(f"actions run from 0 to {NUM_ACTIONS - 1}, not {action}")
    return ACTION_NAMES[action]


def action_id(name: str) -> int:
    """The inverse of `action_name`, in any letter case. A card has its suit first, unlike a bid."""
    spelling = name.strip().upper().translate(SYMBOLS_TO_LETTERS)
    action = CALLS.get(spelling, CARDS.get(spelling) if spelling.startswith(STRAINS) else None)
    if action is None:
        raise InputError(f"{quoted(name)} is neither a call, such as 1NT, nor a card, such as SA")
    return action


def parse_hand(text: str) -> list[int]:
    """The cards of "AK2.T98..Q765432", from spades down, or of "SAK2HT98DCQ765432"."""
    plain = text.upper().replace("10", "T").replace("-", "")
    holdings: Iterable[tuple[int, str]]
    if plain.count(".") == 3:
        holdings = zip((3, 2, 1, 0), plain.split("."), strict=True)
    else:
        plain = re.sub(r"[\s:]", "", plain.translate(SYMBOLS_TO_LETTERS))
        if plain and not _LETTERED_HAND.fullmatch(plain):
            raise InputError(f"the hand {quoted(text)} is not spades.hearts.diamonds.clubs")
        holdings = ((SUITS.index(part[0]), part[1:]) for part in re.findall(".[^SHDC]*", plain))
    try:
        return [_BY_SUIT[suit][rank] for suit, ranks in holdings for rank in ranks]
    except KeyError as error:
        raise InputError(f"the hand {quoted(text)} has the unknown rank {error}") from None


def holdings(cards: Iterable[int]) -> list[str]:
    """The ranks held in each suit, from spades down and from the ace down."""
    ordered = sorted(cards, reverse=True)
    return ["".join(RANKS[c // 4] for c in ordered if c % 4 == suit) for suit in (3, 2, 1, 0)]


def deal_text(hands: list[list[int]], first: int = 0) -> str:
    """A deal as PBN writes it, starting at seat `first`. `hands` start at North."""
    clockwise = hands[first:] + hands[:first]
    return f"{SEATS[first]}:" + " ".join(".".join(holdings(hand)) for hand in clockwise)


def parse_seat(text: str) -> int:
    seat = SEAT_SPELLINGS.get(text.strip().upper())
    if seat is None:
        raise InputError(f"{quoted(text)} is not a seat: N, E, S or W")
    return seat


def parse_vulnerability(text: str) -> tuple[bool, bool]:
    """Whether North-South are vulnerable, and whether East-West are."""
    sides = VULNERABILITIES.get(text.strip().upper())
    if sides is None:
        raise InputError(f"{quoted(text)} is not a vulnerability: None, NS, EW or All")
    return sides


def vulnerability_name(vul_ns: bool, vul_ew: bool) -> str:
    return ("None", "NS", "EW", "All")[bool(vul_ns) + 2 * bool(vul_ew)]


def contract_name(bid: int, doubling: int) -> str:
    """From a bid's action, such as "4SX"."""
    return ACTION_NAMES[bid] + "X" * doubling


def auction_text(calls: Iterable[int]) -> str:
    """From calls as the bidding game numbers them, such as "1NT Pass"."""
    return " ".join(ACTION_NAMES[PASS + call] for call in calls)


def quoted(text: str) -> str:
    """Users' text for a message: short, and with control characters escaped."""
    return repr(text if len(text) <= 40 else text[:37] + "...")
