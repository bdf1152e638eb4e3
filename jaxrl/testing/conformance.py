"""A conformance check for envs, jaxrl's or your own."""

import contextlib
from collections.abc import Iterator
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxrl.core import Env, State, TurnBasedEnv
from jaxrl.core.env import check_static, reward_shape
from jaxrl.core.pytree import is_key, to_numpy

Moment = tuple[Any, Any, Any]  # a state, with its observation and mask

_BATCH = 3
_PLATFORMS = ("cuda", "tpu")


def check_env(env: Env, *, seed: int = 0, tolerance: float = 1e-4) -> None:
    """Raise `AssertionError`, naming the rule, if `env` breaks the contract.

    It plays three random episodes to their end, and checks that:

    - shapes, dtypes and weak types are the same after `reset` and `step`, and fit the spaces;
    - `reset`, `step`, `observe` and `action_mask` trace once, with the env as an argument;
    - jit equals eager, and vmap equals a loop;
    - episodes end by `max_steps`, and a finished state stays as it is, with zero reward;
    - all four functions lower for CUDA and TPU, with no host callback, unless `env.calls_host`.

    Args:
        env: The env.
        seed: Chooses the episodes.
        tolerance: For comparing floats, relative to the largest magnitude in each array.
    """
    keys = jax.random.split(jax.random.key(seed), _BATCH)
    with _rule("the functions take the env as a traced argument"):
        check_static(env)
        first = jax.eval_shape(_start, env, keys[0])
        action = jnp.zeros(env.action_space.shape, env.action_space.dtype)
        stepped = jax.eval_shape(_advance, env, first[0], action)
    with _rule("shapes and dtypes are stable"):
        _assert_same_types(first, stepped)
    with _rule("shapes fit the spaces"):
        _assert_shapes(env, *first)
    with _rule("step lowers for cuda and tpu with no host callback"):
        if not env.calls_host:
            _assert_portable(env, keys[0], first[0], action)
    with _rule("one trace only"):
        chex.clear_trace_counter()
        start = jax.jit(chex.assert_max_traces(lambda *a: _start(*a), n=1))
        advance = jax.jit(chex.assert_max_traces(lambda *a: _advance(*a), n=1))
        episodes = [_play(start, advance, env, key) for key in keys]
    with _rule("episodes end by max_steps"):
        assert all(episode[-1][0].done for episode in episodes), "one was still running"
    with _rule("values are finite and within the spaces"):
        for episode in episodes:
            _assert_values(env, episode)
    with _rule("finished states absorb"):
        for episode, key in zip(episodes, keys, strict=True):
            last = episode[-1][0]
            action = _sample(env, key, last.step_count, episode[0][2])
            expected = last.replace(reward=jnp.zeros_like(last.reward))
            chex.assert_trees_all_equal(to_numpy(advance(env, last, action)[0]), to_numpy(expected))

    # Single steps are compared, so that chaotic dynamics cannot magnify rounding: the first step
    # of one episode, the middle one of the next, and the last of the third.
    cases = []
    for number, (episode, key) in enumerate(zip(episodes, keys, strict=True)):
        state, _, mask = episode[number * (len(episode) - 2) // (_BATCH - 1)]
        cases.append((key, state, _sample(env, key, state.step_count, mask)))
    looped = [(start(env, key), advance(env, state, action)) for key, state, action in cases]
    with _rule("jit equals eager"):
        for case, expected in zip(cases, looped, strict=True):
            with jax.disable_jit():
                eager = _both(env, *case)
            _assert_close(eager, expected, tolerance)
    with _rule("vmap equals a loop"):
        batched = jax.jit(jax.vmap(_both, in_axes=(None, 0, 0, 0)))
        _assert_close(batched(env, *_stack(cases)), _stack(to_numpy(looped)), tolerance)


def _start(env: Env, key: PRNGKeyArray) -> Moment:
    state = env.reset(key)
    return state, env.observe(state), env.action_mask(state)


def _advance(env: Env, state: State, action: Array) -> Moment:
    state = env.step(state, action)
    return state, env.observe(state), env.action_mask(state)


def _both(env: Env, key: PRNGKeyArray, state: State, action: Array) -> tuple[Moment, Moment]:
    return _start(env, key), _advance(env, state, action)


@jax.jit
def _sample(env: Env, key: PRNGKeyArray, step: Array, mask: Array | None) -> Array:
    return env.action_space.sample(jax.random.fold_in(key, step), mask)


def _play(start: Any, advance: Any, env: Env, key: PRNGKeyArray) -> list[Moment]:
    episode = [start(env, key)]
    while len(episode) <= env.max_steps and not episode[-1][0].done:
        state, _, mask = episode[-1]
        episode.append(advance(env, state, _sample(env, key, state.step_count, mask)))
    return episode


@contextlib.contextmanager
def _rule(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a broken env can fail in any way inside JAX
        raise AssertionError(f"the env breaks the rule '{name}': {error}") from error


def _assert_same_types(first: Moment, stepped: Moment) -> None:
    chex.assert_trees_all_equal_structs(first, stepped)
    leaves = zip(jax.tree.leaves_with_path(first), jax.tree.leaves(stepped), strict=True)
    for (path, before), after in leaves:
        old, new = ((x.shape, str(x.dtype), x.weak_type) for x in (before, after))
        name = ("state", "observation", "mask")[path[0].idx] + jax.tree_util.keystr(path[1:])
        assert old == new, f"{name} has (shape, dtype, weak) {old} after reset, {new} after step"


def _assert_shapes(env: Env, state: State, observation: Any, mask: Array | None) -> None:
    chex.assert_shape(state.reward, reward_shape(env), custom_message="reward")
    chex.assert_shape([state.terminated, state.truncated], (), custom_message="flags")
    chex.assert_type([state.terminated, state.truncated], jnp.bool_, custom_message="flags")
    chex.assert_trees_all_equal_structs(observation, env.observation_space)
    spaces = jax.tree.leaves(env.observation_space)
    for leaf, space in zip(jax.tree.leaves(observation), spaces, strict=True):
        chex.assert_shape(leaf, space.shape, custom_message="observation")
        real = jnp.issubdtype(leaf.dtype, jnp.floating), jnp.issubdtype(space.dtype, jnp.floating)
        assert real[0] == real[1], f"an observation of dtype {leaf.dtype} is declared as {space}"
    if mask is not None:
        chex.assert_shape(mask, env.action_space.mask_shape, custom_message="mask")
        chex.assert_type(mask, jnp.bool_, custom_message="mask")
    if env.num_players > 1 and not isinstance(env, TurnBasedEnv):
        axis = (env.num_players,)
        assert env.action_space.shape[:1] == axis, "actions need a leading player axis"
        assert all(s.shape[:1] in (axis, (1,)) for s in spaces), "observations need a player axis"
    if env.reference_point is not None:
        assert np.shape(env.reference_point) == (env.num_objectives,), "reference_point"


def _assert_portable(*arguments: Any) -> None:
    # Bare leaves go in and out, since `export` would have to serialise the pytree classes.
    leaves, structure = jax.tree.flatten(arguments)
    flat = jax.jit(lambda *xs: jax.tree.leaves(_both(*jax.tree.unflatten(structure, xs))))
    # `export` refuses host callbacks.
    jax.export.export(flat, platforms=_PLATFORMS)(*leaves)


def _assert_values(env: Env, episode: list[Moment]) -> None:
    states, observations, masks = _stack(to_numpy(episode))
    assert states.step_count.tolist() == list(range(len(episode))), "step_count must count steps"
    assert len(episode) > 1 and not states.reward[0].any(), "a fresh state is done or has a reward"
    chex.assert_tree_all_finite((states.reward, observations))
    spaces = jax.tree.leaves(env.observation_space)
    for leaf, space in zip(jax.tree.leaves(observations), spaces, strict=True):
        assert jax.vmap(space.contains)(leaf).all(), f"an observation lies outside {space}"
    if masks is not None and not env.restricts_actions:
        assert masks.all(), "restricts_actions is False, yet a mask forbids something"
    if isinstance(env, TurnBasedEnv):
        players = states.current_player[:-1]
        assert ((players >= 0) & (players < env.num_players)).all(), "current_player is no player"


def _assert_close(actual: Any, expected: Any, tolerance: float) -> None:
    def close(a: np.ndarray, b: np.ndarray) -> bool:
        if not np.issubdtype(b.dtype, np.floating):
            return np.array_equal(a, b)
        margin = tolerance * np.max(abs(b), where=np.isfinite(b), initial=1e-3)
        return np.allclose(a, b, rtol=0, atol=margin, equal_nan=True)

    chex.assert_trees_all_equal_comparator(
        close, lambda a, b: f"{a} against {b}", to_numpy(actual), to_numpy(expected)
    )


def _stack(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *xs: (jnp if is_key(xs[0]) else np).stack(xs), *trees)
