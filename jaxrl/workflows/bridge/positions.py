"""A player's position at the table, from the hand and the calls that they type."""

import warnings

import jax
import numpy as np

from jaxrl.core.compiling import QUICK_TO_COMPILE
from jaxrl.core.errors import InputError
from jaxrl.envs import bridge
from jaxrl.envs.bridge import notation
from jaxrl.envs.bridge.notation import HAND_SIZE, NUM_CARDS
from jaxrl.readers.bridge import pbn, referee

_replay = jax.jit(bridge.replay, compiler_options=QUICK_TO_COMPILE)


def read_auction(text: str, dealer: str) -> referee.Auction:
    seat, unused = notation.parse_seat(dealer), list[str]()
    try:
        auction = pbn.read_auction([text.replace("-", " ")], seat, unused)
    except InputError as error:
        raise InputError(f"auction: {error}") from None
    for note in unused:
        warnings.warn(f"auction: {note}", stacklevel=2)
    return auction


def position(hand: str, seat: int, auction: referee.Auction, vulnerable: str) -> bridge.BridgeState:
    """The state in which `seat` holds `hand`. The other three hands are placeholders."""
    cards = notation.parse_hand(hand.strip())
    if len(cards) != HAND_SIZE:
        raise InputError(f"the hand {notation.quoted(hand)} has {len(cards)} cards, not 13")
    referee.check_distinct(cards)
    vulnerability = notation.parse_vulnerability(vulnerable)
    others = iter(np.setdiff1d(np.arange(NUM_CARDS), cards).reshape(3, HAND_SIZE).tolist())
    hands = [cards if place == seat else next(others) for place in range(4)]
    trajectory = np.array(referee.deal_actions(hands) + auction.calls)
    return _replay(trajectory, auction.dealer, *vulnerability)
