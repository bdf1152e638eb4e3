"""What is legal, and what a legal action does."""

from typing import TypeVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int, UInt32

from jaxrl.envs.bridge import bits
from jaxrl.envs.bridge.notation import (
    AUCTION,
    CHANCE,
    DEAL,
    DOUBLE,
    FIRST_BID,
    NOBODY,
    NUM_ACTIONS,
    NUM_CARDS,
    OVER,
    PASS,
    PLAY,
    REDOUBLE,
)
from jaxrl.envs.bridge.state import AUCTION_WORDS, AnyState, BiddingState, BridgeState

StateT = TypeVar("StateT", BridgeState, BiddingState)
_DECK = np.array([2**32 - 1, 2**20 - 1], np.uint32)


def legal_mask(state: BridgeState) -> Bool[Array, "90"]:
    return is_legal(state, jnp.arange(NUM_ACTIONS, dtype=jnp.int32))


def is_legal(state: BridgeState, action: Int[Array, "..."]) -> Bool[Array, "..."]:
    low, high = playable_cards(state)
    place = bits.word(action)
    card = (((low >> place) | (high >> (place - 32))) & 1) != 0

    return card | (is_legal_call(state, action) & (state.phase == AUCTION))


def is_legal_call(state: AnyState, action: Int[Array, "..."]) -> Bool[Array, "..."]:
    """Whether `action` is a call that an auction under way allows."""
    contested = state.last_bid >= 0
    own_contract = ((state.declarer ^ state.turn) & 1) == 0
    return (
        (action == PASS)
        | ((action == DOUBLE) & contested & ~own_contract & (state.doubling == 0))
        | ((action == REDOUBLE) & own_contract & (state.doubling == 1))
        | ((action > FIRST_BID + state.last_bid) & (action < NUM_ACTIONS))
    )


def auction_is_over(state: AnyState) -> Bool[Array, ""]:
    return (state.passes >= 3) & (state.num_calls >= 4)


def playable_cards(state: BridgeState) -> UInt32[Array, "2"]:
    """The cards that may be played now or, in the deal, dealt."""
    hands = state.hand_words
    hand = bits.of_seat(hands, state.turn)
    following = hand & bits.suit_cards(state.suit_led)  # empty between tricks
    playable = jnp.where((following[0] | following[1]) != 0, following, hand)
    undealt = _DECK ^ hands[0] ^ hands[1] ^ hands[2] ^ hands[3]
    return jnp.where(state.phase == PLAY, playable, jnp.where(state.phase == DEAL, undealt, 0))


def advance(state: BridgeState, action: Int[Array, ""], legal: Bool[Array, ""]) -> BridgeState:
    """The state after `action` if that is `legal`, and otherwise the same position.

    `step_count` must already count this step. The reward is left to the caller.
    """
    deals, calls, plays = (legal & (state.phase == phase) for phase in (DEAL, AUCTION, PLAY))
    seat = state.turn
    moved = bits.single_bit(jnp.where(deals | plays, action, -1), 2)
    hand_words = state.hand_words ^ jnp.where(np.arange(4)[:, None] == seat, moved, 0)
    state = _play(add_call(state, action, calls), action, plays)

    deal_ends = deals & (state.step_count == 0)
    auction_ends = calls & auction_is_over(state)
    trick_ends = plays & (state.suit_led < 0)
    over = (auction_ends & (state.last_bid < 0)) | (state.num_played == NUM_CARDS)
    phase = jnp.where(over, OVER, state.phase + (deal_ends | auction_ends))

    turn = jnp.where(deal_ends, state.dealer, seat + legal)
    turn = jnp.where(auction_ends, state.declarer + 1, turn)
    turn = jnp.where(trick_ends, state.winning_seat, turn) & 3
    player = jnp.where((phase == PLAY) & (turn == (state.declarer ^ 2)), state.declarer, turn)
    return state.replace(
        hand_words=hand_words,
        phase=phase,
        turn=turn,
        current_player=jnp.where(phase == DEAL, CHANCE, jnp.where(phase == OVER, NOBODY, player)),
        terminated=phase == OVER,
    )


def call_bit(call: Array, last_bid: Array, seat: ArrayLike) -> Int[Array, "..."]:
    """The observation bit that `call` sets, or -1 for none. `last_bid` includes this call."""
    offset = jnp.where(call >= FIRST_BID, 0, 4 * (call - PASS))
    silent = (call < PASS) | ((call == PASS) & (last_bid >= 0))
    return jnp.where(silent, -1, jnp.where(call == PASS, 4, 8 + 12 * last_bid + offset) + seat)


def beats(card: Array, winning_card: Array, trumps: Array) -> Bool[Array, "..."]:
    """Whether `card` takes over a trick that `winning_card` holds so far."""
    same_suit = (card & 3) == (winning_card & 3)
    return jnp.where(same_suit, card > winning_card, (card & 3) == trumps)


def add_call(state: StateT, call: Array, happens: Array) -> StateT:
    """The auction after `call`, if that `happens`. The turn is left to the caller."""
    seat = state.turn
    bids, passes = happens & (call >= FIRST_BID), happens & (call == PASS)
    last_bid = jnp.where(bids, call - FIRST_BID, state.last_bid)
    strain = 4 * (bits.word(last_bid) % 5)
    partner_first = ((state.first_to_name >> (strain + bits.word(seat ^ 2))) & 1) != 0
    named = bits.word(bids & ~partner_first) << (strain + bits.word(seat))
    bit = jnp.where(happens, call_bit(call, last_bid, seat), -1)
    return state.replace(
        auction_words=state.auction_words | bits.single_bit(bit, AUCTION_WORDS),
        first_to_name=state.first_to_name | named,
        last_bid=last_bid,
        doubling=jnp.where(bids, 0, state.doubling + (happens & ~passes)),
        declarer=jnp.where(bids, jnp.where(partner_first, seat ^ 2, seat), state.declarer),
        passes=jnp.where(happens & ~passes, 0, state.passes + passes),
        num_calls=state.num_calls + happens,
    )


def _play(state: BridgeState, card: Array, happens: Array) -> BridgeState:
    leads = happens & (state.suit_led < 0)
    completes = happens & ((state.num_played & 3) == 3)
    wins = leads | (happens & beats(card, state.winning_card, state.last_bid % 5))
    winning_seat = jnp.where(wins, state.turn, state.winning_seat)
    declarer_wins = completes & (((winning_seat ^ state.declarer) & 1) == 0)
    place = jnp.where(happens, state.num_played, -1).astype(jnp.int8)
    here = np.arange(NUM_CARDS, dtype=np.int8) == place
    return state.replace(
        played=jnp.where(here, card.astype(jnp.int8), state.played),
        played_by=jnp.where(here, state.turn.astype(jnp.int8), state.played_by),
        num_played=state.num_played + happens,
        suit_led=jnp.where(completes, -1, jnp.where(leads, card & 3, state.suit_led)),
        winning_card=jnp.where(wins, card, state.winning_card),
        winning_seat=winning_seat,
        declarer_tricks=state.declarer_tricks + declarer_wins,
    )
