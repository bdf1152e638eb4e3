"""Autostep TD(λ): dense, sparse, and a Horde on a live stream. An "env" is one stream."""

import functools
import time
from typing import Any

import jax
import numpy as np

from experiments.benchmarks import td_numpy
from experiments.benchmarks.timing import Case, Work, compiled
from jaxrl.algorithms import td

GAMMA, LAM = 0.99, 0.9
DENSE_FEATURES, SPARSE_FEATURES, NUM_ACTIVE = 1000, 1_000_000, 32
NUM_DEMONS, HORDE_FEATURES, HORDE_ACTIVE = 2000, 6000, 450


def stream_through(x: np.ndarray) -> td.Transition:
    return td.Transition(x, np.random.default_rng(1).normal(size=len(x)), np.roll(x, -1, axis=0))


def dense_stream() -> td.Transition:
    x = np.random.default_rng(0).normal(size=(1000, DENSE_FEATURES))
    return stream_through(x / DENSE_FEATURES**0.5)


def sparse_stream(num_features: int, steps: int = 5000) -> td.Transition:
    """New features at every step, so the trace is as long as it can be, and no cache helps."""
    return stream_through(np.random.default_rng(0).integers(num_features, size=(steps, NUM_ACTIVE)))


def learning(learner: td.Learner, state: Any, stream: td.Transition, num_envs: int) -> Work:
    """Whole streams, one after another. The final states and every TD error are kept."""

    def learn(learner: td.Learner, state: Any, streams: td.Transition) -> Any:
        final, info = jax.lax.map(lambda stream: learner.run(state, stream), streams)
        return final, info.td_error

    streams = jax.tree.map(lambda leaf: jax.device_put(np.stack([leaf] * num_envs)), stream)
    return compiled(learn, learner, state, streams, steps=len(stream.x) * num_envs)


def dense(num_envs: int, float64: bool) -> Work:
    with jax.enable_x64(float64):
        learner = td.AutostepTD(gamma=GAMMA, lam=LAM)
        work = learning(learner, learner.init(DENSE_FEATURES), dense_stream(), num_envs)
    return Work(jax.enable_x64(float64)(work.run), work.steps, work.compile_seconds)


def sparse(num_envs: int, num_features: int = SPARSE_FEATURES) -> Work:
    learner = td.SparseAutostepTD(gamma=GAMMA, lam=LAM)
    state = learner.init(num_features, NUM_ACTIVE)
    return learning(learner, state, sparse_stream(num_features), num_envs)


def streaming(num_envs: int, kind: str = "autostep", parts: int = 1) -> Work:
    """One call a sample, from features and cumulants on the host to predictions on the host."""
    size, alpha = NUM_DEMONS * num_envs // parts, 0.1 / HORDE_ACTIVE
    gamma = np.resize([0, 0.8, 0.95, 0.9875], size)
    learners = {
        "autostep": td.AutostepTD(gamma=gamma, init_alpha=alpha),
        "td": td.TD(gamma=gamma, alpha=alpha),
    }
    horde, random = td.Horde(learners[kind], size), np.random.default_rng(0)
    states = [horde.init(HORDE_FEATURES) for _ in range(parts)]

    def sample() -> td.Transition:
        x = random.permuted(np.tile(np.arange(HORDE_FEATURES) < HORDE_ACTIVE, (2, 1)), axis=1)
        return td.Transition(x[0], random.random(size), x[1])

    def run() -> Any:
        data = sample()
        # Every call is under way before any is awaited, so that parts can take a core each.
        states[:], infos = zip(*(executable(horde, state, data) for state in states), strict=True)
        return jax.device_get(jax.block_until_ready((states, infos))[1])

    start = time.perf_counter()
    update = jax.jit(td.Horde.update, donate_argnums=1)
    executable = update.lower(horde, states[0], sample()).compile()
    return Work(run, num_envs, time.perf_counter() - start)


def plain_numpy(_: int, method: str) -> Work:
    size = DENSE_FEATURES if method == "dense" else SPARSE_FEATURES
    stream = dense_stream() if method == "dense" else sparse_stream(size, steps=1000)
    step = getattr(td_numpy.Learner(size, GAMMA, LAM), method)
    return Work(lambda: list(map(step, stream.x, stream.reward, stream.x_next)), len(stream.x))


def copying(_: int, numbers: int, dtype: type = np.float32) -> Work:
    """The five numbers of each feature that a step works on."""
    source, target = np.ones((2, 5 * numbers), dtype)
    repeats = max(10**6 // numbers, 1)
    return Work(lambda: [np.copyto(target, source) for _ in range(repeats)], repeats)


def dense_case(dtype: type) -> Case:
    return Case(
        f"Autostep TD, dense, {DENSE_FEATURES:,} features, {dtype.__name__}",
        1,
        functools.partial(dense, float64=dtype is np.float64),
        {
            "plain NumPy, float64": functools.partial(plain_numpy, method="dense"),
            "copying the state": functools.partial(copying, numbers=DENSE_FEATURES, dtype=dtype),
        },
    )


TRACED = NUM_ACTIVE * td.SparseAutostepTD.steps_needed(GAMMA, LAM)
CASES = [
    dense_case(np.float32),
    dense_case(np.float64),
    Case(
        f"Autostep TD, {NUM_ACTIVE} active of {SPARSE_FEATURES:,} features",
        1,
        sparse,
        {
            "the same with 100,000 features": functools.partial(sparse, num_features=100_000),
            "plain NumPy, float64": functools.partial(plain_numpy, method="sparse"),
            "copying the traced state": functools.partial(copying, numbers=TRACED),
        },
    ),
    Case(
        f"Autostep Horde, streaming, {NUM_DEMONS:,} predictions from {HORDE_FEATURES:,} features",
        1,
        streaming,
        {
            "as two Hordes of half the size": functools.partial(streaming, parts=2),
            "a Horde of plain TD": functools.partial(streaming, kind="td"),
            "copying the state": functools.partial(copying, numbers=NUM_DEMONS * HORDE_FEATURES),
        },
        pinned=False,
        max_rounds=5,
    ),
]
