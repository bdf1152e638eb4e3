"""Binary feature vectors written as the indices of their ones, padded with -1."""

import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxrl.core.errors import InputError


def as_indices(name: str, x: ArrayLike) -> Int[Array, "... active"]:
    indices = jnp.asarray(x)
    if not indices.ndim or not jnp.issubdtype(indices.dtype, jnp.integer):
        raise InputError(
            f"{name} must be a vector of integer indices, padded with -1, not {indices.dtype} of "
            f"shape {indices.shape}; feature values need a dense learner"
        )
    if indices.dtype.itemsize > 4:  # what is out of range must stay so in 32 bits
        indices = jnp.clip(indices.astype(int), -2, jnp.iinfo(jnp.int32).max)
    return indices.astype(jnp.int32)


def repeats(indices: Int[Array, "... active"]) -> Bool[Array, "... active"]:
    """Whether each index has come earlier in its vector."""
    order = jnp.arange(indices.shape[-1], dtype=jnp.int32)
    same = indices[..., :, None] == indices[..., None, :]
    return (same & (order[:, None] < order)).any(-2)


def ones_at(size: int, indices: Int[Array, " active"], dtype: DTypeLike) -> Float[Array, " size"]:
    return jnp.zeros(size, dtype).at[indices].set(1, mode="drop", wrap_negative_indices=False)


def sum_at(weights: Array, indices: Array) -> Array:
    """The product of `[..., features]` with the vector whose distinct `indices` are given."""
    taken = weights.at[..., indices].get(mode="fill", fill_value=0, wrap_negative_indices=False)
    return taken.sum(-1)
