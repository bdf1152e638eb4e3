"""Sets of cards and calls as 32-bit words, least significant bit first."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Bool, Int, UInt32

from jaxrl.envs.bridge.notation import NUM_CARDS

EVERY_FOURTH = np.uint32(0x11111111)


def word(value: ArrayLike) -> UInt32[Array, "..."]:
    return jnp.asarray(value).astype(jnp.uint32)


def single_bit(index: ArrayLike, num_words: int) -> UInt32[Array, "... words"]:
    """Words with only bit `index` set, or none if that lies outside them."""
    # XLA defines a shift by 32 or more as 0, and a negative distance wraps round to a large one.
    return word(1) << (word(index)[..., None] - _starts(num_words))


def union(indices: Int[Array, "bits ..."], num_words: int) -> UInt32[Array, "words ..."]:
    """Words in which the bits `indices` are set."""
    starts = _starts(num_words).reshape(-1, *[1] * (indices.ndim - 1))

    def add(words: Array, index: Array) -> tuple[Array, None]:
        return words | (word(1) << (index - starts)), None

    # On a CPU this loop vectorises over the later axes, which a reduction does not.
    nothing = jnp.zeros((num_words, *indices.shape[1:]), jnp.uint32)
    return jax.lax.scan(add, nothing, word(indices))[0]


def stored(words: Array) -> Array:
    """The same `words`, in a form that makes XLA compute them only once.

    Otherwise it fuses their computation into `unpack`, and repeats it for each bit. A reduction
    prevents that in every JAX release, whereas `optimization_barrier` does not in 0.10.
    """
    return jnp.broadcast_to(words, (2, *words.shape)).max(0)


def unpack(words: UInt32[Array, "... words"], count: int, dtype: DTypeLike = bool) -> Array:
    """The first `count` bits."""
    # XLA's CPU backend runs this form eight times as fast as a comparison with masks.
    each = ((words[..., None] >> np.arange(32, dtype=np.uint32)) & 1).astype(dtype)
    return each.reshape(*words.shape[:-1], 32 * words.shape[-1])[..., :count]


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


def _starts(num_words: int) -> np.ndarray:
    return np.arange(0, 32 * num_words, 32, dtype=np.uint32)
