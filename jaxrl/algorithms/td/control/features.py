"""A tile coder for the observations of any env."""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxrl.algorithms.td.tiles import TileCoder, Tilings
from jaxrl.core import Box, Discrete, Env, InputError, MultiDiscrete, Space, rollout
from jaxrl.core.checks import check_count
from jaxrl.core.players import Seating

MAX_INPUTS = 512
_FEATURES, _ACTIVE = 8192, 256  # the most that the default `together` may give
_MAX_LEVELS = 2**16  # an integer input with more values than this is tiled like a real one
_UNBOUNDED = 1e30
_RANDOM_ENVS, _RANDOM_STEPS = 8, 500


@dataclasses.dataclass(frozen=True, kw_only=True)
class Tiles:
    """How to tile an observation, whatever its space.

    Each input is tiled between its bounds or, where it has none, over what random play sees. One
    that is a whole number also gets a feature for each value.

    Attributes:
        resolution: Tiles along each input.
        tilings: Shifted grids over each group of inputs.
        together: Every group of this many inputs is tiled jointly. By default, as many as give at
            most 8,192 features, of which 256 are active.
    """

    resolution: int = 8
    tilings: int = 8
    together: int | None = None

    def _coder(self, key: PRNGKeyArray, env: Env) -> TileCoder:
        check_count("resolution", self.resolution)
        check_count("tilings", self.tilings)
        low, high, whole = input_bounds(env)
        if len(low) > MAX_INPUTS:
            raise InputError(
                f"an observation of {len(low):,} numbers is more than the {MAX_INPUTS} that are "
                "tiled; use PPO or DQN, or pass a td.TileCoder over some of them as coder"
            )
        levels = np.where(whole, high - low + 1, 0).astype(int)
        if whole.all():  # one grid with a cell for each value is an exact table
            resolution, count, exact = int(levels.max()), 1, []
            high = low + resolution - 1
        else:
            resolution, count = self.resolution, self.tilings
            exact = [
                Tilings(resolution=size, count=1, inputs=places, independent=True)
                for size in np.unique(levels[whole]).tolist()
                if (places := np.flatnonzero(levels == size).tolist())
            ]
        together = _most_together(len(low), resolution, count)
        together = together if self.together is None else self.together
        joint = Tilings(resolution=resolution, count=count, together=together)
        return TileCoder.from_ranges(
            *_ranges(key, env, low - whole / 2, high + whole / 2), joint, *exact
        )


def input_bounds(env: Env) -> tuple[np.ndarray, ...]:
    """For each number that a player sees: its least and greatest value, and whether it is whole."""

    def bounds(space: Space) -> np.ndarray:
        ends: Any
        match space:
            case Discrete():
                ends = 0, space.size - 1
            case MultiDiscrete():
                ends = 0, np.array(space.sizes) - 1
            case Box():
                ends = space.low, space.high
            case _:
                raise InputError(f"only Box, Discrete and MultiDiscrete can be tiled, not {space}")
        low, high = (np.broadcast_to(end, space.shape).astype(float) for end in ends)
        whole = (high - low < _MAX_LEVELS) & (not jnp.issubdtype(space.dtype, jnp.floating))
        rows = np.stack([low, high, whole])
        return (rows[:, 0] if Seating.of(env).simultaneous else rows).reshape(3, -1)

    low, high, whole = np.hstack([bounds(x) for x in jax.tree.leaves(env.observation_space)])
    return low, high, whole.astype(bool)


def flat_inputs(observation: Any, rank: int, num_seats: int) -> Array:
    """`[..., seats, inputs]`, from leaves whose seat axis is the last of `rank` leading ones."""

    def flat(leaf: Array) -> Array:
        rows = leaf.reshape(*leaf.shape[:rank], -1).astype(float)
        return jnp.broadcast_to(rows, (*rows.shape[:-2], num_seats, rows.shape[-1]))

    return jnp.concatenate([flat(leaf) for leaf in jax.tree.leaves(observation)], axis=-1)


def _most_together(num_inputs: int, resolution: int, count: int) -> int:
    for size in range(min(num_inputs, 16), 1, -1):
        active = math.comb(num_inputs, size) * count
        if active <= _ACTIVE and active * resolution**size <= _FEATURES:
            return size
    return 1


def _ranges(key: PRNGKeyArray, env: Env, low: np.ndarray, high: np.ndarray) -> tuple[Any, Any]:
    low, high = (np.where(abs(end) < _UNBOUNDED, end, np.nan) for end in (low, high))
    if np.isnan([low, high]).any():
        return _seen_in_random_play(key, env, low, high)
    return low, np.where(high > low, high, low + 1 + abs(low))


@jax.jit
def _seen_in_random_play(key: PRNGKeyArray, env: Env, low: Array, high: Array) -> tuple[Array, ...]:
    """`low` and `high` with each NaN filled in."""
    played = rollout(env, None, key, num_envs=_RANDOM_ENVS, num_steps=_RANDOM_STEPS)
    seen = flat_inputs(played.observation, 3, Seating.of(env).num_seats).reshape(-1, len(low))
    seen = jnp.where(jnp.isfinite(seen), seen, jnp.nan)
    low = jnp.nan_to_num(jnp.where(jnp.isnan(low), jnp.nanmin(seen, 0), low))
    high = jnp.where(jnp.isnan(high), jnp.nanmax(seen, 0), high)
    return low, jnp.where(high > low, high, low + 1 + abs(low))
