"""Belief samples straight from deals and calls, without replaying the auction."""

import functools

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
    """Deals with their calls, padded with -1. Every leaf has a leading axis of boards."""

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
        return {
            "s": bits.unpack(self.s, AUCTION_BITS, dtype),
            "belief": bits.unpack(self.belief, 3 * NUM_CARDS, dtype),
            "belief_he": self.belief_he.astype(dtype),
            "belief_he_one_hot": bits.unpack(self.belief_he_one_hot, _ONE_HOT_STARTS[-1], dtype),
        }


def count_calls(auctions: Auctions) -> Int[Array, " boards"]:
    return (auctions.calls >= PASS).sum(1, dtype=jnp.int32)


def first_calls(auctions: Auctions, num_calls: Int[Array, " boards"]) -> Auctions:
    kept = np.arange(auctions.calls.shape[1]) < num_calls[:, None]
    return auctions.replace(calls=jnp.where(kept, auctions.calls, PADDING))


def encode(
    auctions: Auctions, observer: Int[Array, " boards"] | None
) -> tuple[Int[Array, " boards"], PackedSamples]:
    """Who observes, by default the seat to act, and its samples after all of the calls."""
    call_words = _call_words(auctions)
    seat = _seat_to_act(auctions) if observer is None else observer.astype(jnp.int32)
    hands = jnp.moveaxis(auctions.hand_words, 0, -1)  # `[seats, 2, boards]`
    own, left, partner, right = (bits.of_seat(hands, seat + step) for step in range(4))
    numbers = jnp.concatenate([evaluate_hands(hand.T).T for hand in (left, partner, right)])
    # Three hands of 52 bits end to end: they start at bits 0, 32 + 20 and 96 + 8.
    belief = [
        left[0],
        left[1] | (partner[0] << 20),
        (partner[0] >> 12) | (partner[1] << 20),
        (partner[1] >> 12) | (right[0] << 8),
        (right[0] >> 24) | (right[1] << 8),
    ]
    return seat.astype(jnp.int8), PackedSamples(
        s=jax.vmap(observation_words)(call_words, own.T, auctions.vul_ns, auctions.vul_ew, seat),
        belief=bits.stored(jnp.stack(belief, 1)),
        belief_he=numbers.T.astype(jnp.uint8),
        belief_he_one_hot=bits.union(numbers + _ONE_HOT_STARTS[:-1, None], 11).T,
    )


def _by_call(auctions: Auctions) -> tuple[Int[Array, "calls boards"], np.ndarray]:
    """The calls with the boards last, which lets all work on them vectorise, and their places."""
    calls = auctions.calls.T.astype(jnp.int32)
    return calls, np.arange(len(calls), dtype=np.int32)[:, None]


def _call_words(auctions: Auctions) -> UInt32[Array, "boards 14"]:
    calls, place = _by_call(auctions)
    # Find the bid that each double or redouble applies to. It is at most six calls back, so the
    # highest of the last seven calls will do.
    padded = jnp.pad(calls, ((6, 0), (0, 0)))
    recent = functools.reduce(jnp.maximum, (padded[i : i + len(calls)] for i in range(7)))
    last_bid = jnp.maximum(recent - FIRST_BID, jnp.where(place < 4, -1, 0))
    places = rules.call_bit(calls, last_bid, (auctions.dealer + place) & 3)
    return bits.union(places, AUCTION_WORDS).T


def _seat_to_act(auctions: Auctions) -> Int[Array, " boards"]:
    """Who calls next or, if the auction has ended in a contract, who leads."""
    calls, place = _by_call(auctions)
    # With a call's place in the low bits, the largest value says both what was called and when.
    highest = _largest(jnp.where(calls >= FIRST_BID, (calls << 9) | place, -1))
    last_call = _largest(jnp.where(calls >= PASS, place, -1))
    last_action = _largest(jnp.where(calls > PASS, place, -1))
    same_strain = (calls >= FIRST_BID) & (bits.word((highest >> 9) - calls) % 5 == 0)
    same_side = ((place ^ highest) & 1) == 0
    declarer = len(calls) - _largest(jnp.where(same_strain & same_side, len(calls) - place, 0))
    has_contract = (highest >= 0) & (last_call - last_action >= 3)
    return (auctions.dealer + jnp.where(has_contract, declarer, last_call) + 1) & 3


def _largest(values: Int[Array, "calls boards"]) -> Int[Array, " boards"]:
    return values.max(0, initial=-1)
