"""Tile coding, with RLPark's indices."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Literal

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Float, Int

from jaxrl.algorithms.td.hashing import Hash, Murmur, Unh
from jaxrl.algorithms.td.indices import repeats
from jaxrl.algorithms.td.learner import MAX_FEATURES
from jaxrl.core.checks import check_choice, check_count
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import is_traced, jit

MAX_TILINGS = 2**16
_MAX_RESOLUTION = {None: 2**20, "unh": 16384, "murmur": 256}  # beyond these, tiles would merge


@dataclasses.dataclass(frozen=True, kw_only=True)
class Tilings:
    """Grids over some inputs, each shifted along the diagonal from the one before.

    Attributes:
        resolution: Tiles along each input.
        count: The number of grids.
        inputs: The positions of the inputs; by default, all.
        independent: Tile each input on its own, instead of all of them jointly.
        together: Tile every group of this many inputs jointly: 2 gives all pairs.
    """

    resolution: int
    count: int
    inputs: Sequence[int] | None = None
    independent: bool = False
    together: int | None = None


@dataclasses.dataclass(frozen=True)
class _Layout:
    """`count` tilings for each of some equally large groups of inputs."""

    groups: tuple[tuple[int, ...], ...]
    resolution: int
    count: int

    @property
    def num_tilings(self) -> int:
        return len(self.groups) * self.count

    @property
    def tiles_per_tiling(self) -> int:
        return self.resolution ** len(self.groups[0])


class TileCoder(struct.PyTreeNode):
    """Turns real inputs into the indices of binary features. Make one with `from_ranges`.

    An input beyond its range lands in the edge tiles. One that is not finite counts as missing: the
    tilings that read it have no active tile.

    Examples:
        >>> import jax.numpy as jnp
        >>> from jaxrl.algorithms import td
        >>> coder = td.TileCoder.from_ranges([0], [1], td.Tilings(resolution=4, count=1))
        >>> print(coder.num_features, coder(jnp.array([0.6])))  # the third tile, and the bias
        5 [2 4]
    """

    low: Float[Array, " inputs"]
    high: Float[Array, " inputs"]
    _hash: Hash | None
    _layouts: tuple[_Layout, ...] = struct.field(pytree_node=False)
    bias: bool = struct.field(pytree_node=False)

    @classmethod
    def from_ranges(
        cls,
        low: ArrayLike | Sequence[float],
        high: ArrayLike | Sequence[float],
        *tilings: Tilings,
        bias: bool = True,
        hashing: Literal["murmur", "unh"] | None = None,
        hash_size: int | None = None,
        seed: int = 0,
    ) -> "TileCoder":
        """A coder with the given tilings, in order. Raises `InputError` for a bad setting.

        Args:
            low: `[inputs]`, the least value of each input.
            high: `[inputs]`, the greatest.
            tilings: One or more sets of tilings.
            bias: Add a last feature that is always active.
            hashing: How tiles are hashed into `hash_size` features. None gives each its own.
            hash_size: The number of features, apart from the bias.
            seed: Gives the hash that RLPark makes from `new Random(seed)`.
        """
        low, high = _ranges(low, high)
        check_choice("hashing", hashing, _MAX_RESOLUTION)
        if not tilings or not all(isinstance(part, Tilings) for part in tilings):
            raise InputError("a tile coder needs one or more td.Tilings(resolution=, count=)")
        layouts = tuple(_layout(part, len(low), _MAX_RESOLUTION[hashing]) for part in tilings)
        check_count("the number of tilings", sum(p.num_tilings for p in layouts), high=MAX_TILINGS)
        coder = cls(low, high, _make_hash(hashing, hash_size, seed), layouts, bool(bias))
        if coder.num_features > MAX_FEATURES:
            raise InputError(
                f"these tilings have more than {MAX_FEATURES:,} tiles; use hashing, a lower "
                "resolution, or independent=True"
            )
        return coder

    @property
    def num_features(self) -> int:
        tiles = sum(part.num_tilings * part.tiles_per_tiling for part in self._layouts)
        return (tiles if self._hash is None else self._hash.size) + self.bias

    @property
    def num_active(self) -> int:
        return sum(part.num_tilings for part in self._layouts) + self.bias

    @jit
    def __call__(self, inputs: ArrayLike) -> Int[Array, "... active"]:
        """The distinct active indices of `[..., inputs]`, in the order of the tilings.

        A missing tile is -1. With hashing, tiles that collide merge, and all -1s come last.
        """
        inputs = jnp.asarray(inputs, self.low.dtype)
        if inputs.shape[-1:] != self.low.shape:
            raise InputError(f"the coder takes {len(self.low)} inputs, not shape {inputs.shape}")
        batch, parts = inputs.shape[:-1], []
        first_tiling = first_tile = 0
        for layout in self._layouts:
            parts.append(self._tiles(layout, inputs, first_tiling, first_tile))
            first_tiling += layout.num_tilings
            first_tile += layout.num_tilings * layout.tiles_per_tiling
        parts.append(jnp.full((*batch, int(self.bias)), self.num_features - 1, jnp.int32))
        indices = jnp.concatenate(parts, axis=-1)
        return indices if self._hash is None else _merged(indices)

    @jit
    def dense(self, inputs: ArrayLike) -> Float[Array, "... features"]:
        """The same features as zeros and ones, for a dense learner."""
        return _scatter(self.num_features, self(inputs), jnp.ones((), self.low.dtype), fill=0)

    def _tiles(self, layout: _Layout, inputs: Array, first_tiling: int, first_tile: int) -> Array:
        # Axes: [..., groups, tilings, inputs of a group].
        members = np.array(layout.groups)[:, None, :]
        values, low, high = inputs[..., members], self.low[members], self.high[members]
        shift = (high - low) / ((layout.resolution - 1) * layout.count + 1)
        start = low - np.arange(layout.count, dtype=low.dtype)[:, None] * shift
        cells = jnp.floor((values - start) / (layout.count * shift))
        coordinates = jnp.clip(cells, 0, layout.resolution - 1).astype(jnp.int32)
        tilings = jnp.arange(layout.num_tilings, dtype=jnp.int32).reshape(-1, layout.count)
        if self._hash is None:
            strides = layout.resolution ** np.arange(members.shape[-1], dtype=np.int32)
            within = (coordinates * strides).sum(-1, dtype=jnp.int32)
            indices = first_tile + tilings * layout.tiles_per_tiling + within
        else:
            indices = self._hash([first_tiling + tilings, *jnp.unstack(coordinates, axis=-1)])
        indices = jnp.where(jnp.isfinite(values).all(-1), indices, -1)
        return indices.reshape(*inputs.shape[:-1], layout.num_tilings)


def _merged(indices: Array) -> Array:
    """The distinct indices in their order, and then -1 for each of the rest."""
    kept = (indices >= 0) & ~repeats(indices)
    return _scatter(indices.shape[-1], jnp.where(kept, kept.cumsum(-1) - 1, -1), indices, fill=-1)


def _scatter(size: int, places: Array, values: Array, fill: int) -> Array:
    """Vectors of `size` with `values` at the `places` that are not -1."""

    def one(places: Array, values: Array) -> Array:
        blank = jnp.full(size, fill, values.dtype)
        return blank.at[places].set(values, mode="drop", wrap_negative_indices=False)

    return jnp.vectorize(one, signature="(k),(k)->(n)")(*jnp.broadcast_arrays(places, values))


def _ranges(*bounds: ArrayLike | Sequence[float]) -> tuple[Array, Array]:
    low, high = (jnp.asarray(bound, float) for bound in bounds)
    if low.ndim != 1 or not low.size or low.shape != high.shape:
        raise InputError(
            f"low and high need an entry per input, not shapes {low.shape} and {high.shape}"
        )
    if not is_traced(span := high - low):
        for position in np.flatnonzero(~(np.isfinite(span) & (span > 0)))[:1]:
            raise InputError(
                f"input {position} needs a finite range with low < high, "
                f"not {low[position]} to {high[position]}"
            )
    return low, high


def _layout(tilings: Tilings, num_inputs: int, max_resolution: int) -> _Layout:
    check_count("resolution", tilings.resolution, high=max_resolution)
    check_count("count", tilings.count)
    chosen = range(num_inputs) if tilings.inputs is None else tilings.inputs
    if np.ndim(chosen) != 1 or not len(chosen):
        raise InputError(f"inputs must be a sequence of one or more positions, not {chosen!r}")
    inputs = tuple(np.asarray(chosen).tolist())
    for position in inputs:
        check_count("each of inputs", position, low=0, high=num_inputs - 1)
    if tilings.independent and tilings.together not in (None, 1):
        raise InputError(f"independent inputs cannot be tiled {tilings.together} together")
    size = tilings.together
    size = (1 if tilings.independent else len(inputs)) if size is None else size
    check_count("together", size, high=len(inputs))
    check_count("the number of tilings", math.comb(len(inputs), size), high=MAX_TILINGS)
    groups = tuple(itertools.combinations(inputs, size))
    return _Layout(groups, int(tilings.resolution), int(tilings.count))


def _make_hash(hashing: str | None, size: int | None, seed: int) -> Hash | None:
    if hashing is None:
        if size is not None:
            raise InputError("hash_size needs hashing='murmur' or hashing='unh'")
        return None
    check_count("hash_size", size, high=MAX_FEATURES - 1)
    check_count("seed", seed, low=-(2**63), high=2**63 - 1)
    assert size is not None
    return (Murmur if hashing == "murmur" else Unh).from_seed(int(size), seed)
