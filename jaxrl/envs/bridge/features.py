"""A small observation for learning quickly, in which every card is described in the same terms."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, UInt32

from jaxrl.core import Box
from jaxrl.envs.bridge import bits, observation, rules
from jaxrl.envs.bridge.hand_evaluation import standard_numbers
from jaxrl.envs.bridge.notation import NUM_CARDS
from jaxrl.envs.bridge.state import BridgeState

SPACE = {
    "auction": Box(0, 1, (observation.AUCTION_BITS,), bool),
    "cards": Box(0, 1, (4, 8, 13), bool),
    "table": Box(-8, 8, (50,)),
}

# JAX remembers how it converted an array, so 64-bit constants break a later switch to float64.
_CARD = np.arange(NUM_CARDS, dtype=np.int32)
_IN_SUIT = np.arange(4)[:, None] == _CARD % 4


def observe_features(state: BridgeState, seat: Int[Array, ""]) -> dict[str, Array]:
    """The 480 bits of the auction, with `cards` and `table` as docs/bridge.md lists them."""
    hands = state.hand_words
    own, dummy = bits.of_seat(hands, seat), observation.visible_dummy(state)
    declares = observation.has_contract(state) & (seat == state.declarer)
    for_dummy = declares & (state.turn == (seat ^ 2))
    acting, opposite = jnp.where(for_dummy, dummy, own), jnp.where(for_dummy, own, dummy)
    unplayed = hands[0] | hands[1] | hands[2] | hands[3]
    sets = jnp.stack([acting, opposite * declares, dummy * ~declares & ~own, unplayed])
    acting_cards, partner_cards, dummy_cards, live = bits.unpack(bits.stored(sets), NUM_CARDS)

    in_trick, trumps = state.suit_led >= 0, state.last_bid % 5
    their_best = jnp.where(_IN_SUIT & live & ~acting_cards & ~partner_cards, _CARD, -1).max(1)
    cards = [
        acting_cards,
        partner_cards,
        dummy_cards,
        live,
        (trumps == _CARD % 4) & observation.has_contract(state),
        state.suit_led == _CARD % 4,
        in_trick & rules.beats(jnp.asarray(_CARD), state.winning_card, trumps),
        jnp.tile(their_best, 13) < _CARD,
    ]
    return {
        "auction": observation.observe_auction(state, seat),
        "cards": jnp.stack(cards).reshape(-1, 13, 4).transpose(2, 0, 1),
        "table": _table(state, seat, own, dummy),
    }


def _table(
    state: BridgeState, seat: Array, own: UInt32[Array, "2"], dummy: UInt32[Array, "2"]
) -> Float[Array, "50"]:
    playing, faced = observation.has_contract(state), state.num_played > 0
    own_numbers, dummy_numbers = standard_numbers(jnp.stack([own, dummy]))
    side = jnp.where((state.declarer ^ seat) & 1, -1, 1) * (state.last_bid >= 0)
    won, needed = state.declarer_tricks, state.last_bid // 5 + 7
    lost = state.num_played // 4 - won
    partner_wins = (state.suit_led >= 0) & (state.winning_seat == (state.turn ^ 2))
    flags = [
        observation.contract_bits(state, seat),
        playing & ((state.num_played & 3) == np.arange(4)),
        playing & (((state.turn - state.declarer) & 3) == np.arange(4)),
        jnp.stack([playing, partner_wins, state.passes >= 2]),
    ]
    counts = [
        side,
        state.num_played / 26,
        side * (won - lost) / 4,
        side * (needed - 7) / 3,
        side * (won >= needed),
        side * (lost > 13 - needed),
    ]
    return jnp.concatenate(
        [
            own_numbers,
            faced * dummy_numbers,
            *flags,
            jnp.stack(counts),
        ],
        dtype=float,
    )
