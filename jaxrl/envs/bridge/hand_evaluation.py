"""The numbers by which players describe a hand."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, UInt32

from jaxrl.envs.bridge import bits

# One more than the largest value of each number.
WIDTHS = (38, 13, 14, 14, 14, 14)

# For each of the six numbers, masks of the cards that count toward it: those in a hand's low word,
# and those in its high word that count once, twice and four times. A king's 3 points are 1 + 2.
_JACKS, _QUEENS, _KINGS, _ACES = (0xF << shift for shift in (4, 8, 12, 16))
_SUITS = [0x11111111 << suit for suit in range(4)]
_LOW = np.array([0, 0, *_SUITS], np.uint32)
_HIGH_ONCE = np.array([_JACKS | _KINGS, _KINGS, *_SUITS], np.uint32)
_HIGH_TWICE = np.array([_QUEENS | _KINGS, _ACES, 0, 0, 0, 0], np.uint32)
_HIGH_FOUR_TIMES = np.array([_ACES, 0, 0, 0, 0, 0], np.uint32)
_MEANS, _SPREADS = np.array([[10, 3, *[3.25] * 4], [4, 2, *[1.5] * 4]], np.float32)


def evaluate_hands(hands: UInt32[Array, "... 2"]) -> Int[Array, "... 6"]:
    """High-card points, controls, and the lengths of clubs, diamonds, hearts and spades."""
    low, high = jnp.split(hands, 2, axis=-1)
    return (
        bits.count(low & _LOW)
        + bits.count(high & _HIGH_ONCE)
        + 2 * bits.count(high & _HIGH_TWICE)
        + 4 * bits.count(high & _HIGH_FOUR_TIMES)
    )


def standard_numbers(hands: UInt32[Array, "... 2"]) -> Float[Array, "... 6"]:
    """The same for a network: with a mean near 0 and a deviation near 1."""
    return (evaluate_hands(hands) - _MEANS) / _SPREADS
