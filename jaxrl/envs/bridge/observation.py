"""The 480 bits of the auction and the 2,855 of the play, as OpenSpiel lays them out."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, UInt32

from jaxrl.envs.bridge import bits
from jaxrl.envs.bridge.notation import NUM_CARDS, PADDING
from jaxrl.envs.bridge.scoring import contract, declarer_vulnerable
from jaxrl.envs.bridge.state import AUCTION_WORDS, AnyState, BridgeState

AUCTION_BITS, PLAY_BITS = 480, 2855


def observe_auction(state: AnyState, seat: Int[Array, ""]) -> Bool[Array, "480"]:
    hand = bits.of_seat(state.hand_words, seat)
    words = observation_words(state.auction_words, hand, state.vul_ns, state.vul_ew, seat)
    return bits.unpack(words, AUCTION_BITS)


def observation_words(
    auction_words: UInt32[Array, "14"],
    hand: UInt32[Array, "2"],
    vul_ns: Bool[Array, ""],
    vul_ew: Bool[Array, ""],
    seat: Int[Array, ""],
) -> UInt32[Array, "15"]:
    """The 480 bits, packed. `auction_words` holds the calls as North sees them."""
    # Each group of four bits has one for each seat, so a change of seat rotates every group.
    shift = bits.word(seat)
    stays = (np.uint32(0xF) >> shift) * bits.EVERY_FOURTH
    calls = ((auction_words >> shift) & stays) | ((auction_words << (4 - shift)) & ~stays)

    own, other = jnp.where(seat & 1, vul_ew, vul_ns), jnp.where(seat & 1, vul_ns, vul_ew)
    vulnerability = (1 << bits.word(own)) | (4 << bits.word(other))
    # The hand starts at bit 428, which is bit 12 of word 13.
    index = np.arange(AUCTION_WORDS + 1)
    return bits.stored(
        jnp.pad(calls, (0, 1))
        | jnp.where(index == 0, vulnerability, 0)
        | jnp.where(index == 13, hand[0] << 12, 0)
        | jnp.where(index == 14, (hand[0] >> 20) | (hand[1] << 12), 0)
    )


def observe_play(state: BridgeState, seat: Int[Array, ""]) -> Bool[Array, "2855"]:
    """All zeros until the auction has ended in a contract."""
    completed = state.num_played // 4
    cards, players = state.played.reshape(13, 4, 1), state.played_by.reshape(13, 4, 1)
    by_seat = jnp.where(((players - seat) & 3) == np.arange(4), cards, PADDING).max(1)
    newest_first = (
        by_seat.at[completed - np.arange(13)]
        .get(mode="fill", fill_value=PADDING, wrap_negative_indices=False)
        .ravel()
    )
    parts = [
        contract_bits(state, seat),
        bits.unpack(bits.of_seat(state.hand_words, seat), NUM_CARDS),
        bits.unpack(visible_dummy(state), NUM_CARDS),
        (newest_first[:, None] == np.arange(NUM_CARDS, dtype=np.int8)).ravel(),
        state.declarer_tricks == np.arange(13),
        completed - state.declarer_tricks == np.arange(13),
    ]
    return jnp.concatenate(parts) & has_contract(state)


def contract_bits(state: AnyState, seat: Int[Array, ""]) -> Bool[Array, "21"]:
    """One-hots of level, strain, doubling, declarer's relative seat and its vulnerability."""
    final = contract(state)
    values = jnp.stack(
        [
            final.level - 1,
            7 + final.strain,
            12 + final.doubling,
            15 + ((final.declarer - seat) & 3),
            19 + declarer_vulnerable(state),
        ]
    )
    return (values[:, None] == np.arange(21)).any(0) & (state.last_bid >= 0)


def visible_dummy(state: BridgeState) -> UInt32[Array, "2"]:
    """Dummy's cards, which are faced after the opening lead."""
    return jnp.where(state.num_played > 0, bits.of_seat(state.hand_words, state.declarer ^ 2), 0)


def has_contract(state: BridgeState) -> Bool[Array, ""]:
    return (state.last_bid >= 0) & (state.passes >= 3)
