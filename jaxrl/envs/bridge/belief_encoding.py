"""Belief samples straight from deals and calls, with no loop over the auction."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Int, UInt8, UInt32

from jaxrl.envs.bridge import bits, rules
from jaxrl.envs.bridge.hand_evaluation import WIDTHS, evaluate_hands
from jaxrl.envs.bridge.notation import FIRST_BID, NUM_CARDS, PADDING, PASS
from jaxrl.envs.bridge.observation import AUCTION_BITS, observation_words
from jaxrl.envs.bridge.state import AUCTION_WORDS

_ONE_HOT_STARTS = np.cumsum((0, *WIDTHS * 3), dtype=np.int32)


class Auctions(struct.PyTreeNode):
    """Deals with their calls, padded with -1. The functions below take one; batches add an axis."""

    hand_words: UInt32[Array, "4 2"]
    calls: Int[Array, " calls"]
    dealer: Int[Array, ""]
    vul_ns: Bool[Array, ""]
    vul_ew: Bool[Array, ""]


class PackedSamples(struct.PyTreeNode):
    """The four arrays of a sample in 142 bytes."""

    s: UInt32[Array, "15"]
    belief: UInt32[Array, "5"]
    belief_he: UInt8[Array, "18"]
    belief_he_one_hot: UInt32[Array, "11"]

    def unpack(self, dtype: DTypeLike) -> dict[str, Array]:
        arrays = {
            "s": bits.unpack(self.s, AUCTION_BITS),
            "belief": bits.unpack(self.belief, 3 * NUM_CARDS),
            "belief_he": self.belief_he,
            "belief_he_one_hot": bits.unpack(self.belief_he_one_hot, _ONE_HOT_STARTS[-1]),
        }
        return {name: array.astype(dtype) for name, array in arrays.items()}


def count_calls(auction: Auctions) -> Int[Array, "..."]:
    return (auction.calls >= PASS).sum(-1, dtype=jnp.int32)


def first_calls(auction: Auctions, num_calls: Int[Array, ""]) -> Auctions:
    kept = np.arange(len(auction.calls)) < num_calls
    return auction.replace(calls=jnp.where(kept, auction.calls, PADDING))


def seat_to_act(auction: Auctions) -> Int[Array, ""]:
    """Who calls next or, if the auction has ended in a contract, who leads."""
    calls, num_calls = auction.calls.astype(jnp.int32), count_calls(auction)
    place = np.arange(len(calls), dtype=np.int32)
    # With its place in the low bits, the highest bid also says when it was made.
    highest = jnp.where(calls >= FIRST_BID, (calls << 9) | place, -1).max(initial=-1)
    names_strain = (calls >= FIRST_BID) & (((highest >> 9) - calls) % 5 == 0)
    same_side = ((place ^ highest) & 1) == 0
    declarer = jnp.where(names_strain & same_side, place, len(calls)).min(initial=len(calls))
    passes = num_calls - 1 - jnp.where(calls > PASS, place, -1).max(initial=-1)
    return (auction.dealer + jnp.where((highest >= 0) & (passes >= 3), declarer + 1, num_calls)) & 3


def encode(auction: Auctions, observer: Int[Array, ""]) -> PackedSamples:
    """What `observer` sees after all of the calls, and the three hands that it does not."""
    calls, observer = auction.calls.astype(jnp.int32), observer.astype(jnp.int32)
    last_bid = jax.lax.cummax(jnp.maximum(calls - FIRST_BID, -1))
    seats = (auction.dealer + np.arange(len(calls), dtype=np.int32)) & 3
    call_words = _union(rules.call_bit(calls, last_bid, seats), AUCTION_WORDS)

    own, *others = (bits.of_seat(auction.hand_words, observer + step) for step in range(4))
    left, partner, right = others
    numbers = evaluate_hands(jnp.stack(others)).ravel()
    # Three hands of 52 bits end to end: they start at bits 0, 32 + 20 and 96 + 8.
    belief = [
        left[0],
        left[1] | (partner[0] << 20),
        (partner[0] >> 12) | (partner[1] << 20),
        (partner[1] >> 12) | (right[0] << 8),
        (right[0] >> 24) | (right[1] << 8),
    ]
    return PackedSamples(
        s=observation_words(call_words, own, auction.vul_ns, auction.vul_ew, observer),
        belief=jnp.stack(belief),
        belief_he=numbers.astype(jnp.uint8),
        belief_he_one_hot=_union(_ONE_HOT_STARTS[:-1] + numbers, 11),
    )


def _union(distinct_bits: Int[Array, " bits"], num_words: int) -> UInt32[Array, " words"]:
    return bits.single_bit(distinct_bits, num_words).sum(0, dtype=jnp.uint32)
