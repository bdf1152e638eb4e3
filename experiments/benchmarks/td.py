"""Autostep TD(λ): dense, sparse, and a Horde on a live stream."""

import dataclasses
import functools
import time
from typing import Any

import jax
import numpy as np

from experiments.benchmarks import td_numpy
from experiments.benchmarks.timing import Case, Needs, Work, compiled
from jaxrl.algorithms import td

GAMMA, LAM = 0.99, 0.9
NUM_ACTIVE, HORDE_FEATURES, HORDE_ACTIVE = 32, 6000, 450


def stream_through(x: np.ndarray) -> td.Transition:
    return td.Transition(x, np.random.default_rng(1).normal(size=len(x)), np.roll(x, -1, axis=0))


def dense_stream(num_features: int) -> td.Transition:
    x = np.random.default_rng(0).normal(size=(1000, num_features))
    return stream_through(x / num_features**0.5)


def sparse_stream(num_features: int, steps: int) -> td.Transition:
    """New features at every step, so the trace is as long as it can be, and no cache helps."""
    return stream_through(np.random.default_rng(0).integers(num_features, size=(steps, NUM_ACTIVE)))


def state_of(features: int, dtype: type = np.float32) -> Needs:
    """A step rewrites five numbers of each feature that it works on."""
    return Needs(bytes=2 * 5 * features * np.dtype(dtype).itemsize)


def learning(learner: td.Learner, state: Any, stream: td.Transition, needs: Needs) -> Work:
    """A whole stream. The final state and every TD error are kept."""

    def learn(learner: td.Learner, state: Any, stream: td.Transition) -> Any:
        final, info = learner.run(state, stream)
        return final, info.td_error

    return compiled(learn, learner, state, jax.device_put(stream), steps=len(stream.x), needs=needs)


def dense(features: int, dtype: type) -> Work:
    with jax.enable_x64(float64 := dtype is np.float64):
        learner, needs = td.AutostepTD(gamma=GAMMA, lam=LAM), state_of(features, dtype)
        work = learning(learner, learner.init(features), dense_stream(features), needs)
    return dataclasses.replace(work, run=jax.enable_x64(float64)(work.run))


def sparse(features: int) -> Work:
    learner = td.SparseAutostepTD(gamma=GAMMA, lam=LAM)
    needs = state_of(NUM_ACTIVE * learner.steps_needed(GAMMA, LAM))
    # Each call copies the state once, so a larger one needs a longer stream to hide that.
    stream = sparse_stream(features, max(5000, features // 200))
    return learning(learner, learner.init(features, NUM_ACTIVE), stream, needs)


def streaming(size: int) -> Work:
    """One call a sample, from features and cumulants on the host to predictions on the host."""
    gamma = np.resize([0, 0.8, 0.95, 0.9875], size)
    horde = td.Horde(td.AutostepTD(gamma=gamma, init_alpha=0.1 / HORDE_ACTIVE), size)
    state, random = horde.init(HORDE_FEATURES), np.random.default_rng(0)

    def sample() -> td.Transition:
        x = random.permuted(np.tile(np.arange(HORDE_FEATURES) < HORDE_ACTIVE, (2, 1)), axis=1)
        return td.Transition(x[0], random.random(size), x[1])

    def run() -> Any:
        nonlocal state
        state, info = jax.block_until_ready(executable(horde, state, sample()))
        return jax.device_get(info)

    start = time.perf_counter()
    update = jax.jit(td.Horde.update, donate_argnums=1)
    executable = update.lower(horde, state, sample()).compile()
    return Work(run, 1, time.perf_counter() - start, state_of(size * HORDE_FEATURES))


def plain_numpy(size: int, method: str) -> Work:
    stream = dense_stream(size) if method == "dense" else sparse_stream(size, steps=1000)
    step = getattr(td_numpy.Learner(size, GAMMA, LAM), method)
    return Work(lambda: list(map(step, stream.x, stream.reward, stream.x_next)), len(stream.x))


def dense_case(title: str, dtype: type) -> Case:
    peers = {"plain NumPy": functools.partial(plain_numpy, method="dense")}
    return Case(title, 1000, functools.partial(dense, dtype=dtype), peers, unit="features")


CASES = [
    dense_case("Autostep TD, dense", np.float32),
    dense_case("Autostep TD, dense, float64", np.float64),
    Case(
        f"Autostep TD, {NUM_ACTIVE} active",
        1_000_000,
        sparse,
        {
            "plain NumPy": functools.partial(plain_numpy, method="sparse"),
            "a tenth of the features": lambda features: sparse(features // 10),
        },
        unit="features",
    ),
    Case(
        f"Autostep Horde on {HORDE_FEATURES:,} features, two cores",
        2000,
        streaming,
        {},
        pinned=False,
        max_rounds=3,
        unit="demons",
    ),
]
