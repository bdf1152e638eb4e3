"""Gymnasium's spaces in jaxrl's terms, and the values that pass between the two."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from gymnasium import spaces

from jaxrl.adapters.foreign import action_box
from jaxrl.core import Box, Discrete, MultiDiscrete, Space
from jaxrl.core.errors import InputError

_ARRAYS = spaces.Box, spaces.Discrete, spaces.MultiBinary, spaces.MultiDiscrete


def parts(space: spaces.Space) -> Any:
    """An observation space as a pytree of the spaces of its arrays."""
    if isinstance(space, spaces.Dict):
        return {name: parts(part) for name, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map(parts, space))
    if not isinstance(space, _ARRAYS):
        raise InputError(
            f"an observation of the space {type(space).__name__} has no fixed shape; drop it with "
            "gymnasium.wrappers.FilterObservation, or encode it with TransformObservation"
        )
    return space


def observed(part: Any) -> Space:
    """A `Box` holds unbounded floats, since envs often stray from the bounds that they declare."""
    if isinstance(part, spaces.Discrete):
        return Discrete(int(part.n))
    if isinstance(part, spaces.MultiDiscrete):
        return Discrete(int(part.nvec.max()), part.shape)
    if isinstance(part, spaces.MultiBinary) or part.dtype == bool:
        return Box(0, 1, part.shape, bool)
    return Box(shape=part.shape)


def flattener(space: spaces.Space) -> Callable[[Any], list[Any]]:
    """From an observation to its arrays, in the order of `parts`, with choices counted from 0."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        names: Any = sorted(space) if isinstance(space, spaces.Dict) else range(len(space))
        inner = [(name, flattener(space[name])) for name in names]
        return lambda value: [leaf for name, flatten in inner for leaf in flatten(value[name])]
    if np.any(start := getattr(space, "start", 0)):
        return lambda value: [value - start]
    return lambda value: [value]


def actions(space: Any) -> tuple[Space, Callable[[np.ndarray], Any]]:
    """The counterpart of an action space, and the function that takes its actions back."""
    if isinstance(space, spaces.Discrete):
        start = int(space.start)
        return Discrete(int(space.n)), lambda action: int(action) + start

    def restored(action: np.ndarray) -> np.ndarray:
        return np.array(action, space.dtype).reshape(space.shape)

    if isinstance(space, spaces.MultiBinary):
        return Discrete(2, space.shape), restored
    if isinstance(space, spaces.MultiDiscrete):
        sizes = space.nvec.ravel().tolist()
        return MultiDiscrete(sizes), lambda action: restored(action) + space.start
    if not isinstance(space, spaces.Box):
        raise InputError(
            f"actions must be Box, Discrete, MultiDiscrete or MultiBinary, not "
            f"{type(space).__name__}; convert them with gymnasium.wrappers.TransformAction"
        )
    whole = space.dtype.kind != "f"

    def clipped(action: np.ndarray) -> np.ndarray:
        # In the env's own precision, since float32 may round a bound outwards.
        shaped = (np.rint(action) if whole else action).reshape(space.shape)
        return np.asarray(np.minimum(np.maximum(shaped, space.low), space.high), space.dtype)

    return action_box(space.low, space.high, space.shape), clipped


def stored_dtype(space: Space) -> np.dtype:
    """The smallest dtype for actions, of which a state keeps a whole episode's."""
    if isinstance(space, Box):
        return jax.dtypes.canonicalize_dtype(float)
    return np.min_scalar_type(space.mask_shape[-1])
