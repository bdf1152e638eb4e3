"""What the adapters of other libraries' envs share."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from jaxrl.core import Box, Space
from jaxrl.core.checks import check_number
from jaxrl.core.errors import InputError
from jaxrl.core.foreign import foreign_remedy
from jaxrl.core.pytree import Tree, is_key

DEFAULT_MAX_STEPS = 1000  # for an env that declares no limit


def wrong_kind(expected: str, given: Any) -> InputError:
    """The error for what an adapter cannot take. It names any adapter that can."""
    remedy = foreign_remedy(given)
    return InputError(f"{expected}. {remedy}" if remedy else f"{expected}, not {given!r}")


def typed_like(new: Tree, old: Tree) -> Tree:
    """`new` with the shapes and dtypes of `old`, which many envs change between reset and step."""

    def cast(leaf: Any, like: Array) -> Array:
        leaf = jnp.asarray(leaf).reshape(like.shape)
        return leaf if is_key(like) else leaf.astype(like.dtype)

    return jax.tree.map(cast, new, old)


def in_dtypes_of(observation: Any, spaces: Any) -> Any:
    """`observation` with each leaf in the dtype of its space."""

    def cast(leaf: Array, space: Space) -> Array:
        return leaf.astype(space.dtype)

    return jax.tree.map(cast, observation, spaces)


def action_box(low: ArrayLike, high: ArrayLike, shape: Sequence[int]) -> Box:
    """A `Box` with these bounds. It is flattened if they vary along an axis before the last."""
    bounds = np.stack([np.broadcast_to(bound, shape) for bound in (low, high)]).astype(float)
    flat = bounds.reshape(2, -1)
    if (flat == flat[:, :1]).all():
        return Box(flat[0, 0], flat[1, 0], shape)
    rows = bounds.reshape(2, -1, shape[-1])
    return Box(rows[0, 0], rows[1, 0], shape) if (rows == rows[:, :1]).all() else Box(*flat)


def checked_point(point: Sequence[float] | None, num_objectives: int) -> tuple[float, ...] | None:
    """A user's `reference_point`, fit for a static field."""
    if point is None:
        return None
    if np.shape(point) != (num_objectives,):
        raise InputError(f"reference_point needs {num_objectives} numbers, one per objective")
    check_number("each of reference_point", point, low=-np.inf)
    return tuple(map(float, point))
