"""The state of one board, in the whole game and in the bidding game."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Int, UInt32

from jaxrl.core import TurnBasedState
from jaxrl.core.pytree import is_traced
from jaxrl.envs.bridge import bits, diagram
from jaxrl.envs.bridge.notation import AUCTION, CHANCE, DEAL, NUM_CARDS, PADDING

AUCTION_WORDS = 14


class BridgeState(TurnBasedState):
    """A board at any point from the deal to the score. It prints as a diagram.

    Seats are North 0, East 1, South 2 and West 3. Fields not listed here are internal.

    Attributes:
        phase: 0 deal, 1 auction, 2 play, 3 over.
        current_player: Who chooses the next action: declarer when dummy is to play, -1 in the deal
            and -4 once the game is over.
        turn: The seat whose call or card comes next, which may be dummy.
        dealer: Who calls first.
        vul_ns, vul_ew: Whether each side is vulnerable.
        num_calls: Calls so far.
        num_played: Cards played so far.
        played: Those cards in order, padded with -1.
        played_by: The seat that each came from.
        declarer_tricks: Tricks won by declarer's side.
        first_illegal: The place of the first illegal action in the trajectory, which counts the 52
            cards dealt; -1 if there was none.
        step_count: Calls and cards so far. In the deal, minus the number of cards still to come.
    """

    phase: Int[Array, ""]
    turn: Int[Array, ""]
    dealer: Int[Array, ""]
    vul_ns: Bool[Array, ""]
    vul_ew: Bool[Array, ""]
    num_calls: Int[Array, ""]
    num_played: Int[Array, ""]
    played: Int[Array, "52"]
    played_by: Int[Array, "52"]
    declarer_tricks: Int[Array, ""]
    first_illegal: Int[Array, ""]

    hand_words: UInt32[Array, "4 2"]  # the cards that each seat holds now
    auction_words: UInt32[Array, "14"]  # the calls, laid out as North observes them
    first_to_name: UInt32[Array, ""]  # bit 4 * strain + seat: bid that strain before partner did
    last_bid: Int[Array, ""]  # from 0 for 1C; -1 before any bid
    doubling: Int[Array, ""]
    declarer: Int[Array, ""]  # if the auction ended now
    passes: Int[Array, ""]  # in a row
    suit_led: Int[Array, ""]  # -1 between tricks
    winning_card: Int[Array, ""]
    winning_seat: Int[Array, ""]

    @property
    def hands(self) -> Bool[Array, "4 52"]:
        """Whether each seat holds each card now."""
        return bits.unpack(self.hand_words, NUM_CARDS)

    @property
    def deal(self) -> Int[Array, "52"]:
        """The seat to which each card was dealt, played or not; -1 if it is still to be dealt."""
        holder = jnp.where(self.hands, jnp.arange(4, dtype=jnp.int8)[:, None], PADDING).max(-2)
        is_card = self.played[..., None] == jnp.arange(NUM_CARDS)
        return jnp.maximum(holder, jnp.where(is_card, self.played_by[..., None], PADDING).max(-2))

    def __str__(self) -> str:
        return diagram.as_text(jax.device_get(self)) if self._is_one_board() else repr(self)

    def _repr_html_(self) -> str | None:
        return diagram.as_html(jax.device_get(self)) if self._is_one_board() else None

    def _is_one_board(self) -> bool:
        concrete = all(hasattr(leaf, "__array__") for leaf in jax.tree.leaves(self))
        return concrete and not is_traced(self) and jnp.shape(self.phase) == ()


class BiddingState(TurnBasedState):
    """A board at any point of the auction, with its double-dummy table.

    The fields that are not listed here are as in `BridgeState`.

    Attributes:
        tricks: What each seat takes as declarer, in each strain from clubs (0) to no-trump (4).
        par: North-South's points at par.
        score: North-South's points, or 0 before the end.
        forfeited: Whether an illegal call ended the board.
    """

    dealer: Int[Array, ""]
    vul_ns: Bool[Array, ""]
    vul_ew: Bool[Array, ""]
    num_calls: Int[Array, ""]
    tricks: Int[Array, "4 5"]
    par: Int[Array, ""]
    score: Int[Array, ""]
    forfeited: Bool[Array, ""]

    hand_words: UInt32[Array, "4 2"]
    auction_words: UInt32[Array, "14"]
    first_to_name: UInt32[Array, ""]
    last_bid: Int[Array, ""]
    doubling: Int[Array, ""]
    declarer: Int[Array, ""]
    passes: Int[Array, ""]

    @property
    def turn(self) -> Int[Array, ""]:
        return self.current_player

    @property
    def hands(self) -> Bool[Array, "4 52"]:
        """Whether each seat holds each card."""
        return bits.unpack(self.hand_words, NUM_CARDS)

    @property
    def deal(self) -> Int[Array, "52"]:
        """The seat that holds each card."""
        return self.hands.argmax(-2).astype(jnp.int8)


AnyState = BridgeState | BiddingState


def opening_fields(
    hand_words: UInt32[Array, "4 2"], dealer: ArrayLike, vul_ns: ArrayLike, vul_ew: ArrayLike
) -> dict[str, Any]:
    """The fields that both kinds of state have, as they are before the first call."""
    seat = jnp.asarray(dealer).astype(jnp.int32) & 3
    zero, none, no = jnp.int32(0), jnp.int32(-1), jnp.zeros((), bool)
    return {
        "reward": jnp.zeros(4),
        "terminated": no,
        "truncated": no,
        "step_count": zero,
        "current_player": seat,
        "dealer": seat,
        "vul_ns": jnp.asarray(vul_ns).astype(bool),
        "vul_ew": jnp.asarray(vul_ew).astype(bool),
        "num_calls": zero,
        "hand_words": hand_words,
        "auction_words": jnp.zeros(AUCTION_WORDS, jnp.uint32),
        "first_to_name": jnp.uint32(0),
        "last_bid": none,
        "doubling": zero,
        "declarer": none,
        "passes": zero,
    }


def new_state(
    hand_words: UInt32[Array, "4 2"],
    dealer: ArrayLike,
    vul_ns: ArrayLike,
    vul_ew: ArrayLike,
    num_dealt: ArrayLike = NUM_CARDS,
) -> BridgeState:
    """The state before the first call, or after only `num_dealt` cards of the deal."""
    fields = opening_fields(hand_words, dealer, vul_ns, vul_ew)
    num_dealt = jnp.asarray(num_dealt).astype(jnp.int32)
    dealing = num_dealt < NUM_CARDS
    fields["step_count"] = num_dealt - NUM_CARDS
    fields["current_player"] = jnp.where(dealing, CHANCE, fields["dealer"])
    zero, none = jnp.int32(0), jnp.int32(-1)
    return BridgeState(
        **fields,
        phase=jnp.where(dealing, jnp.int32(DEAL), AUCTION),
        turn=jnp.where(dealing, num_dealt & 3, fields["dealer"]),
        num_played=zero,
        played=jnp.full(NUM_CARDS, PADDING, jnp.int8),
        played_by=jnp.full(NUM_CARDS, PADDING, jnp.int8),
        declarer_tricks=zero,
        first_illegal=none,
        suit_led=none,
        winning_card=none,
        winning_seat=none,
    )


def hand_words_of(deal: Int[Array, "52"]) -> UInt32[Array, "4 2"]:
    """The four hands as bits, from the seat that holds each card."""
    return bits.pack_cards(deal == jnp.arange(4)[:, None])
