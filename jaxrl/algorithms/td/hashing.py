"""RLPark's two hashes of a tile's key, `(tiling, coordinate, ...)`, in 32-bit arithmetic."""

import itertools
from collections.abc import Iterator

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Int, UInt

from jaxrl.core.pytree import Polymorphic

_TABLE_SIZE, _TABLE_STRIDE = 16384, 470
_MIXER = np.uint32(0x5BD1E995)


class Hash(Polymorphic):
    """Maps keys, a list of equally shaped arrays, to `0..size - 1`."""

    size: int = struct.field(pytree_node=False)

    def __call__(self, key: list[Array]) -> Int[Array, "..."]:
        raise NotImplementedError


class Unh(Hash):
    """The University of New Hampshire's CMAC hash: a sum of entries of a random table."""

    table: UInt[Array, " entries"]  # already reduced modulo `size`

    @classmethod
    def from_seed(cls, size: int, seed: int) -> "Unh":
        draws = np.fromiter(itertools.islice(_java_random(seed), 4 * _TABLE_SIZE), np.uint32)
        table = draws.astype(np.uint8).view(">i4")  # an entry is the low bytes of four draws
        return cls(size, jnp.asarray(table.astype(np.int64) % size, jnp.uint32))

    def __call__(self, key: list[Array]) -> Int[Array, "..."]:
        index = jnp.zeros((), jnp.uint32)
        for place, entry in enumerate(key):
            drawn = self.table[(entry + _TABLE_STRIDE * place) % _TABLE_SIZE]
            index = (index + drawn) % np.uint32(self.size)
        return index.astype(jnp.int32)


class Murmur(Hash):
    """Austin Appleby's MurmurHash2, of one byte for each entry of the key."""

    start: UInt[Array, ""]

    @classmethod
    def from_seed(cls, size: int, seed: int) -> "Murmur":
        return cls(size, jnp.asarray(np.uint32(next(_java_random(seed)))))

    def __call__(self, key: list[Array]) -> Int[Array, "..."]:
        tiling = (key[0] + 128) % 255 - 128
        data = [(entry & 0xFF).astype(jnp.uint32) for entry in (tiling, *key[1:])]
        state = self.start ^ len(data)
        for first in range(0, len(data), 4):
            piece = data[first : first + 4]
            word = sum((byte << 8 * place for place, byte in enumerate(piece[1:], 1)), piece[0])
            if len(piece) == 4:
                word *= _MIXER
                state = (state * _MIXER) ^ ((word ^ (word >> 24)) * _MIXER)
            else:
                state = (state ^ word) * _MIXER
        state = (state ^ (state >> 13)) * _MIXER
        state ^= state >> 15
        return ((state + np.uint32(2**31 - 1)) % np.uint32(self.size)).astype(jnp.int32)


def _java_random(seed: int) -> Iterator[int]:
    """The bits of `java.util.Random(seed).nextInt()`, so that a seed means what it does there."""
    multiplier = 0x5DEECE66D
    state = int(seed) ^ multiplier
    while True:
        state = (state * multiplier + 11) % 2**48
        yield state >> 16
