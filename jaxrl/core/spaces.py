"""Spaces of actions and observations. They are hashable, so they can be static under `jit`."""

import abc
import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Bool, PRNGKeyArray

from jaxrl.core.checks import check_count
from jaxrl.core.distributions import ILLEGAL_LOGIT, Categorical, Distribution, Gaussian
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import is_key

_UNBOUNDED = 1e30  # other libraries write the largest float for infinity


class Space(abc.ABC):
    """A set of arrays of one `shape`, which includes the player axis where there is one."""

    shape: tuple[int, ...]
    dtype: DTypeLike

    @property
    @abc.abstractmethod
    def mask_shape(self) -> tuple[int, ...]:
        """The shape of a mask over this space."""

    @abc.abstractmethod
    def contains(self, value: ArrayLike) -> Bool[Array, ""]:
        """Whether `value` has this space's shape and lies within its bounds."""

    @abc.abstractmethod
    def sample(self, key: PRNGKeyArray, mask: ArrayLike | None = None) -> Array:
        """A uniform draw among what `mask` allows. A mask that allows nothing is tolerated."""

    @abc.abstractmethod
    def distribution(self, parameters: Any, mask: ArrayLike | None = None) -> Distribution:
        """A policy's distribution over this space. Both arguments may have batch axes."""

    @abc.abstractmethod
    def per_player(self) -> "Space":
        """This space without its leading player axis."""

    def noise(self, key: PRNGKeyArray, batch_shape: tuple[int, ...] = ()) -> Array:
        """Random numbers for `Distribution.from_noise`, so that a loop can draw them up front."""
        return jax.random.uniform(key, batch_shape + self.shape)

    def clip(self, value: Array) -> Array:
        """A draw from `distribution`, brought within the bounds."""
        return value

    def from_unit(self, value: Array, mask: ArrayLike | None = None) -> Array:
        """Like `clip`, for a draw in which each bounded range is -1 to 1."""
        return value

    def _checked(self, mask: ArrayLike) -> Array:
        mask = jnp.asarray(mask)
        # A legacy key is two uint32 numbers, which would pass for the mask of two actions.
        if is_key(mask) or (mask.dtype == jnp.uint32 and mask.shape[-1:] == (2,)):
            raise InputError("a random key was passed where the mask goes; pass it as key=")
        if mask.shape[mask.ndim - len(self.mask_shape) :] != self.mask_shape:
            raise InputError(f"the mask must have shape {self.mask_shape}, not {mask.shape}")
        return mask.astype(bool)

    def _within(self, value: ArrayLike, low: ArrayLike, high: ArrayLike) -> Array:
        value = jnp.asarray(value)
        if value.shape != self.shape:
            return jnp.asarray(False)
        whole = jnp.issubdtype(self.dtype, jnp.floating) | (value == value.astype(int))
        return jnp.all((value >= low) & (value <= high) & whole)


@dataclasses.dataclass(frozen=True)
class Discrete(Space):
    """Integers from 0 to `size - 1`. Logits and masks are `[*shape, size]`."""

    size: int
    shape: tuple[int, ...] = ()
    dtype = int

    def __post_init__(self) -> None:
        check_count("size", self.size)
        object.__setattr__(self, "shape", tuple(self.shape))

    @property
    def mask_shape(self) -> tuple[int, ...]:
        return (*self.shape, self.size)

    @property
    def logits_shape(self) -> tuple[int, ...]:
        return self.mask_shape

    def contains(self, value: ArrayLike) -> Array:
        return self._within(value, 0, self.size - 1)

    def sample(self, key: PRNGKeyArray, mask: ArrayLike | None = None) -> Array:
        return self.distribution(jnp.zeros(self.mask_shape), mask).sample(key)

    def distribution(self, parameters: Array, mask: ArrayLike | None = None) -> Distribution:
        logits = parameters
        if mask is not None:
            logits = jnp.where(self._checked(mask), logits, ILLEGAL_LOGIT)
        return Categorical(logits.reshape(-1, self.size, 1), logits.shape[:-1], len(self.shape))

    def per_player(self) -> "Discrete":
        return Discrete(self.size, self.shape[1:])


@dataclasses.dataclass(frozen=True, init=False)
class MultiDiscrete(Space):
    """Vectors whose entry `i` is an integer from 0 to `sizes[i] - 1`.

    `shape` ends in `len(sizes)`. A mask lays the choices of all entries end to end:
    `[..., sum(sizes)]`. Logits are `[..., max(sizes), len(sizes)]`, choices before entries, which
    lets the softmaxes vectorise; those beyond an entry's size are ignored.
    """

    sizes: tuple[int, ...]
    shape: tuple[int, ...]
    dtype = int

    def __init__(self, sizes: Sequence[int], shape: Sequence[int] | None = None) -> None:
        check_count("the number of sizes", len(sizes))
        for size in sizes:
            check_count("each of sizes", size)
        object.__setattr__(self, "sizes", tuple(map(int, sizes)))
        object.__setattr__(self, "shape", (len(sizes),) if shape is None else tuple(shape))
        if self.shape[-1:] != (len(sizes),):
            raise InputError(f"shape must end in {len(sizes)}, the number of sizes, not {shape}")

    @property
    def mask_shape(self) -> tuple[int, ...]:
        return (*self.shape[:-1], sum(self.sizes))

    @property
    def logits_shape(self) -> tuple[int, ...]:
        return (*self.shape[:-1], max(self.sizes), len(self.sizes))

    def contains(self, value: ArrayLike) -> Array:
        return self._within(value, 0, np.array(self.sizes) - 1)

    def sample(self, key: PRNGKeyArray, mask: ArrayLike | None = None) -> Array:
        return self.distribution(jnp.zeros(self.logits_shape), mask).sample(key)

    def distribution(self, parameters: Array, mask: ArrayLike | None = None) -> Distribution:
        sizes, logits = np.array(self.sizes), parameters
        choices = np.arange(sizes.max())[:, None]
        if mask is not None:
            slots = np.cumsum(sizes) - sizes + np.minimum(choices, sizes - 1)
            logits = jnp.where(self._checked(mask)[..., slots], logits, ILLEGAL_LOGIT)
        if sizes.min() < sizes.max():
            # Padding ranks below illegal choices, so an entry with nothing legal stays in range.
            logits = jnp.where(choices < sizes, logits, 2 * ILLEGAL_LOGIT)
        shape = (*logits.shape[:-2], len(sizes))
        return Categorical(logits.reshape(-1, *logits.shape[-2:]), shape, len(self.shape))

    def per_player(self) -> "MultiDiscrete":
        return MultiDiscrete(self.sizes, self.shape[1:])


@dataclasses.dataclass(frozen=True, init=False)
class Box(Space):
    """Arrays between `low` and `high`: numbers, possibly infinite, or vectors for the last axis.

    The parameters of its distribution are `(mean, log_std)`. A mask has the shape of the space;
    an entry that it switches off takes the value nearest to zero and counts toward neither
    log-probability nor entropy. `sample` is normal or exponential where a bound is infinite.
    """

    low: float | tuple[float, ...]
    high: float | tuple[float, ...]
    shape: tuple[int, ...]
    dtype: DTypeLike

    def __init__(
        self,
        low: ArrayLike | Sequence[float] = -math.inf,
        high: ArrayLike | Sequence[float] = math.inf,
        shape: Sequence[int] | int | None = None,
        dtype: DTypeLike = float,
    ) -> None:
        lows, highs = np.broadcast_arrays(np.asarray(low, float), np.asarray(high, float))
        shape = lows.shape if shape is None else np.broadcast_shapes(shape)
        if lows.shape not in ((), shape[-1:]):
            raise InputError(f"low and high must be numbers or fit the last axis of {shape}")
        if not np.all(lows <= highs):
            raise InputError(f"low must not exceed high, but they are {low} and {high}")
        for name, bound in (("low", lows), ("high", highs)):
            object.__setattr__(self, name, tuple(bound.tolist()) if bound.ndim else bound.item())
        object.__setattr__(self, "shape", shape)
        object.__setattr__(self, "dtype", dtype)

    @property
    def mask_shape(self) -> tuple[int, ...]:
        return self.shape

    def contains(self, value: ArrayLike) -> Array:
        return self._within(value, np.array(self.low), np.array(self.high))

    def sample(self, key: PRNGKeyArray, mask: ArrayLike | None = None) -> Array:
        low, high = np.array(self.low), np.array(self.high)
        whole = not jnp.issubdtype(self.dtype, jnp.floating)
        uniform = jax.random.uniform(key, self.shape, minval=jnp.finfo(float).eps)
        value = jnp.select(
            [np.isfinite(high - low), np.isfinite(low), np.isfinite(high)],
            [low + uniform * (high + whole - low), low - jnp.log(uniform), high + jnp.log(uniform)],
            jax.scipy.special.ndtri(uniform),
        )
        value = value if mask is None else jnp.where(self._checked(mask), value, 0)
        return self.clip(jnp.floor(value) if whole else value).astype(self.dtype)

    def distribution(
        self, parameters: tuple[Array, Array], mask: ArrayLike | None = None
    ) -> Distribution:
        given = True if mask is None else self._checked(mask)
        mean, log_std, allowed = jnp.broadcast_arrays(*parameters, given)
        rest = self.clip(jnp.zeros_like(mean))
        return Gaussian(mean, log_std, allowed, rest, action_rank=len(self.shape))

    def per_player(self) -> "Box":
        if len(self.shape) == 1 and isinstance(self.low, tuple):
            raise InputError(f"all players must have the same bounds, unlike in {self}")
        return Box(self.low, self.high, self.shape[1:], self.dtype)

    def noise(self, key: PRNGKeyArray, batch_shape: tuple[int, ...] = ()) -> Array:
        return jax.random.normal(key, batch_shape + self.shape)

    def clip(self, value: Array) -> Array:
        return jnp.clip(value, np.array(self.low), np.array(self.high))

    def from_unit(self, value: Array, mask: ArrayLike | None = None) -> Array:
        low, high = np.array(self.low), np.array(self.high)
        bounded = np.maximum(-low, high) < _UNBOUNDED
        low, high = np.where(bounded, low, -1), np.where(bounded, high, 1)
        value = (low + high) / 2 + (high - low) / 2 * value
        return self.clip(value if mask is None else jnp.where(self._checked(mask), value, 0))
