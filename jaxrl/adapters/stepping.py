"""The compiled calls behind the stateful adapters: one for each `reset` or `step`."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, ArrayLike

from jaxrl.core import Box, Env, Space, forks
from jaxrl.core.env import check_static
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import select


class Sight(NamedTuple):
    """What an adapter reports of a state. `mask` is None unless it rules out discrete choices."""

    observation: Any
    mask: Any
    reward: Any
    terminated: Any
    truncated: Any


def placed(env: Any) -> Any:
    """`env` on the device, so that no step has to send it there. A forked process has none."""
    check_static(env)
    return env if forks.is_stranded() else jax.device_put(env)


def draw_seeds(generator: np.random.Generator, shape: tuple[int, ...] = ()) -> np.ndarray:
    return generator.integers(2**32, size=(*shape, 2), dtype=np.uint32)


def as_action(action: Any, space: Space, batch: tuple[int, ...] = ()) -> np.ndarray:
    """`action`, checked and in its space's dtype, so that `step` compiles once."""
    given, dtype = np.asarray(action), jax.dtypes.canonicalize_dtype(space.dtype)
    if given.shape != (*batch, *space.shape) or given.dtype.kind not in "biuf":
        raise InputError(f"expected numbers of shape {(*batch, *space.shape)}, not {action!r}")
    if dtype.kind != "f" and given.dtype.kind == "f" and (given != np.floor(given)).any():
        raise InputError(f"these actions are whole numbers, unlike {action!r}")
    return given.astype(dtype)


def on_host(sight: Sight) -> Sight:
    """`sight` as NumPy copies, which the caller may change."""
    return jax.tree.map(np.array, sight)


@jax.jit
def reset(env: Env, seed: Any) -> tuple[Any, Sight]:
    return _seen(env, env.reset(jax.random.wrap_key_data(seed, impl="threefry2x32")))


@jax.jit
def step(env: Env, state: Any, action: ArrayLike) -> tuple[Any, Sight]:
    return _seen(env, env.step(state, action))


reset_all = jax.jit(jax.vmap(reset, (None, 0)))
step_all = jax.jit(jax.vmap(step, (None, 0, 0)))


@jax.jit
def reset_some(env: Env, states: Any, seeds: Array, chosen: Array) -> tuple[Any, Sight]:
    states = select(chosen, reset_all(env, seeds)[0], states)
    return jax.vmap(_seen, (None, 0))(env, states)


def _seen(env: Env, state: Any) -> tuple[Any, Sight]:
    masked = env.restricts_actions and not isinstance(env.action_space, Box)
    mask = env.action_mask(state) if masked else None
    return state, Sight(env.observe(state), mask, state.reward, state.terminated, state.truncated)
