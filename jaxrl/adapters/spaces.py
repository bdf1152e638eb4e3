"""jaxrl's spaces, observations and masks in Gymnasium's terms, which PettingZoo shares."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from gymnasium import spaces

from jaxrl.core import Box, Discrete, MultiDiscrete, Space
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import named_leaves


def convert_space(space: Any) -> spaces.Space:
    """The counterpart of a space, or of a pytree of them."""
    if isinstance(space, Box):
        return _convert_box(space)
    if isinstance(space, Discrete) and not space.shape:
        return spaces.Discrete(space.size)
    if isinstance(space, Discrete | MultiDiscrete):
        return spaces.MultiDiscrete(_sizes(space))
    if isinstance(space, Space):
        raise InputError(f"Gymnasium has no counterpart of a {type(space).__name__}")
    if isinstance(space, tuple | list):
        return spaces.Tuple(map(convert_space, space))
    return spaces.Dict({name: convert_space(part) for name, part in _named(space).items()})


def convert_value(value: Any, space: spaces.Space) -> Any:
    """An observation, or a batch of them, with the containers and dtypes of `space`."""
    if isinstance(space, spaces.Tuple):
        return tuple(map(convert_value, value, space.spaces))
    if isinstance(space, spaces.Dict):
        parts = _named(value)
        return {name: convert_value(parts[name], part) for name, part in space.items()}
    array = np.asarray(value, space.dtype)
    return array[()] if isinstance(space, spaces.Discrete) else array


def convert_mask(mask: np.ndarray, space: Space) -> Any:
    """A mask as Gymnasium's `sample` takes it: int8, in nested tuples for a `MultiDiscrete`."""

    def nested(flat: np.ndarray, sizes: np.ndarray) -> Any:
        if not sizes.ndim:
            return flat
        ends = sizes.reshape(len(sizes), -1).sum(1).cumsum()
        return tuple(map(nested, np.split(flat, ends[:-1]), sizes))

    return nested(mask.astype(np.int8).ravel(), _sizes(space))


def mask_space(space: Space) -> spaces.Space:
    """The space of what `convert_mask` returns."""

    def of(mask: Any) -> spaces.Space:
        nested = isinstance(mask, tuple)
        return spaces.Tuple(map(of, mask)) if nested else spaces.Box(0, 1, mask.shape, np.int8)

    return of(convert_mask(np.ones(space.mask_shape), space))


def reward_space(num_objectives: int) -> spaces.Box:
    return _convert_box(Box(shape=(num_objectives,)))


def convert_reward(reward: np.ndarray) -> Any:
    return reward if reward.ndim else float(reward)


def _convert_box(box: Box) -> spaces.Box:
    dtype = jax.dtypes.canonicalize_dtype(box.dtype)
    bounds = [np.broadcast_to(bound, box.shape) for bound in (box.low, box.high)]
    if dtype.kind != "f":
        # The largest int64 has no float, so an open bound stops a little short of it.
        least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        bounds = [np.clip(bound, least, min(most, 2**62)) for bound in bounds]
    low, high = (np.array(bound, dtype) for bound in bounds)
    return spaces.Box(low, high, box.shape, dtype.type)


def _sizes(space: Any) -> np.ndarray:
    return np.full(space.shape, space.size if isinstance(space, Discrete) else space.sizes)


def _named(tree: Any) -> Mapping[str, Any]:
    """A dict as it is, and any other pytree, such as a dataclass, by the names of its leaves."""
    return tree if isinstance(tree, Mapping) else named_leaves(tree)
