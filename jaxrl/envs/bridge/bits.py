"""Sets of cards and calls as 32-bit words, least significant bit first."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int, UInt32

from jaxrl.envs.bridge.notation import NUM_CARDS

EVERY_FOURTH = np.uint32(0x11111111)
ALL = np.uint32(0xFFFFFFFF)


def word(value: ArrayLike) -> UInt32[Array, "..."]:
    return jnp.asarray(value).astype(jnp.uint32)


def single_bit(index: ArrayLike, num_words: int) -> UInt32[Array, "... words"]:
    """Words with only bit `index` set, or none if that lies outside them."""
    # XLA defines a shift by 32 or more as 0, and a negative distance wraps round to a large one.
    return word(1) << (word(index)[..., None] - np.arange(0, 32 * num_words, 32, np.uint32))


def unpack(words: UInt32[Array, "... words"], count: int) -> Bool[Array, "... count"]:
    """The first `count` bits."""
    masks = np.uint32(1) << np.arange(32, dtype=np.uint32)
    return ((words[..., None] & masks) != 0).reshape(*words.shape[:-1], -1)[..., :count]


def pack_cards(cards: Bool[Array, "... 52"]) -> UInt32[Array, "... 2"]:
    bits = jnp.where(cards[..., None, :], single_bit(np.arange(NUM_CARDS), 2).T, 0)
    return bits.sum(-1, dtype=jnp.uint32)


def suit_cards(suit: ArrayLike) -> UInt32[Array, "..."]:
    """The bits of one suit, which are the same in both words of a hand."""
    return EVERY_FOURTH << word(suit)


def count(words: UInt32[Array, "..."]) -> Int[Array, "..."]:
    return jax.lax.population_count(words).astype(jnp.int32)


def of_seat(rows: Array, seat: ArrayLike) -> Array:
    """`rows[seat % 4]` by selects, which vectorise under `vmap` where a gather does not."""
    odd, upper = (seat & 1) != 0, (seat & 2) != 0  # type: ignore[operator]
    return jnp.where(upper, jnp.where(odd, rows[3], rows[2]), jnp.where(odd, rows[1], rows[0]))
