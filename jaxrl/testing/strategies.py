"""Hypothesis strategies for the states that an env can reach, and the actions legal in them."""

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxrl.core import Box, Discrete, Env, MultiDiscrete, State
from jaxrl.core.checks import check_choice
from jaxrl.core.errors import InputError
from jaxrl.core.extras import require
from jaxrl.core.rollouts import Agent, PolicyFunction, as_agent, reset_batch, rollout

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

_CHOSEN_STEPS = 3
_REACH = 1000.0  # how far an action may go where its space has no bound


def reachable_states(
    env: Env, policy: Agent | PolicyFunction | None = None, *, done: bool | None = None
) -> "SearchStrategy[Any]":
    """States that `reset` and legal actions lead to. They shrink toward a first state.

    `policy` plays an episode up to any of its steps. Hypothesis then adds up to three actions of
    its own, since it favours the extremes that random play seldom tries.

    Args:
        env: The env. The first draw compiles, so give the test `@settings(deadline=None)`.
        policy: Anything that `jaxrl.rollout` takes; by default, random legal actions.
        done: True for last states only, False for unfinished ones only, and None for both.
    """
    st = require("hypothesis.strategies", "test")
    check_choice("done", done, (None, False, True))
    agent = as_agent(env, policy)

    @st.composite
    def states(draw: Any) -> Any:
        episode, length = _episode(env, agent, jax.random.key(draw(st.integers(0, 2**31 - 1))))
        if done:
            return _at(episode, int(length))
        latest = int(length) if done is None else int(length) - 1
        state = _at(episode, draw(st.integers(0, latest)))
        for _ in range(draw(st.integers(0, _CHOSEN_STEPS))):
            if state.done:
                break
            following = env.step(state, draw(legal_actions(env, state)))
            if done is not None and following.done:
                break
            state = following
        return state

    return states()


def legal_actions(env: Env, state: State) -> "SearchStrategy[Array]":
    """Arguments for `env.step(state, ...)` that the mask allows.

    They shrink toward the first legal choice, or simple numbers such as 0. An unbounded entry
    stays within 1,000 of zero or of its one bound. Where nothing is legal, any choice may come.
    """
    require("hypothesis", "test")
    if jnp.ndim(state.done):
        raise InputError("state must be that of one env, not a batch")
    space, mask = env.action_space, env.action_mask(state)
    allowed = np.ones(space.mask_shape, bool) if mask is None else np.asarray(mask)
    if isinstance(space, Box):
        values = _numbers(space, allowed)
    elif isinstance(space, Discrete):
        values = _choices(allowed, np.full(space.shape, space.size))
    elif isinstance(space, MultiDiscrete):
        values = _choices(allowed, np.broadcast_to(space.sizes, space.shape))
    else:
        raise InputError(f"there is no strategy for the actions of a {type(space).__name__}")
    return values.map(lambda value: jnp.asarray(value, space.dtype))


def _choices(allowed: np.ndarray, sizes: np.ndarray) -> "SearchStrategy[np.ndarray]":
    from hypothesis import strategies as st
    from hypothesis.extra.numpy import arrays

    entries = np.split(allowed.ravel(), sizes.cumsum()[:-1])
    legal = [np.flatnonzero(entry | ~entry.any()) for entry in entries]

    def choose(ranks: np.ndarray) -> np.ndarray:
        chosen = [options[rank % len(options)] for options, rank in zip(legal, ranks, strict=True)]
        return np.reshape(chosen, sizes.shape)

    return arrays(int, len(legal), elements=st.integers(0, max(map(len, legal)) - 1)).map(choose)


def _numbers(space: Box, allowed: np.ndarray) -> "SearchStrategy[np.ndarray]":
    from hypothesis import strategies as st
    from hypothesis.extra.numpy import arrays

    dtype = jax.dtypes.canonicalize_dtype(space.dtype)

    def between(low: float, high: float, shape: tuple[int, ...]) -> "SearchStrategy[np.ndarray]":
        low, high = (
            low if np.isfinite(low) else min(high, 0) - _REACH,
            high if np.isfinite(high) else max(low, 0) + _REACH,
        )
        if dtype.kind != "f":
            return arrays(int, shape, elements=st.integers(int(np.ceil(low)), int(np.floor(high))))
        # XLA takes subnormal numbers for zero.
        return arrays(float, shape, elements=st.floats(low, high, allow_subnormal=False))

    if isinstance(space.low, tuple) and isinstance(space.high, tuple):
        bounds = zip(space.low, space.high, strict=True)
        columns = st.tuples(*(between(low, high, space.shape[:-1]) for low, high in bounds))
        values = columns.map(lambda parts: np.stack(parts, -1))
    else:
        values = between(np.min(space.low), np.max(space.high), space.shape)
    return values.map(lambda value: np.where(allowed, value, np.clip(0, space.low, space.high)))


@jax.jit
def _episode(env: Env, agent: Agent, key: PRNGKeyArray) -> tuple[Any, Array]:
    """States `[max_steps + 1]` from the first on, and how many steps the episode has."""
    reset_key, play_key = jax.random.split(key)
    first = reset_batch(env, reset_key, 1)
    played = rollout(env, agent, play_key, state=first).state
    states = jax.tree.map(lambda start, rest: jnp.concatenate([start, rest[:, 0]]), first, played)
    return states, (~states.done).sum()


@jax.jit
def _at(states: Any, step: int) -> Any:
    return jax.tree.map(lambda leaf: leaf[step], states)
