"""Streams and comparisons that the TD tests share. Equal shapes share compiled code."""

import jax
import numpy as np

from jaxrl.algorithms import td
from tests.probes import DATA

STEPS, FEATURES, ACTIVE = 60, 12, 3


def recorded(name):
    with np.load(DATA / "td" / f"{name}.npz") as arrays:
        return {key: array if array.ndim else array.item() for key, array in arrays.items()}


def assert_close(actual, expected, tolerance=1e-5, name=""):
    """Within `tolerance` of the largest expected magnitude."""
    limit = tolerance * np.abs(expected).max()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=limit, equal_nan=False, err_msg=name)


def one_hot(indices, size=FEATURES):
    return (np.asarray(indices)[..., None] == np.arange(size)).any(-2).astype(float)


def as_dense(stream, size=FEATURES):
    return stream.replace(x=one_hot(stream.x, size), x_next=one_hot(stream.x_next, size))


def chain(x, seed):
    """A stream through `x`, with every optional field, so that all have one structure."""
    reward = np.random.default_rng([seed, 1]).normal(size=STEPS)
    return td.Transition(x[:-1], reward, x[1:].copy(), np.arange(STEPS) == 0, np.full(STEPS, 0.9))


def real_stream(seed=0):
    return chain(np.random.default_rng(seed).normal(0, 0.3, (STEPS + 1, FEATURES)), seed)


def index_stream(seed=0):
    """Sorted, as dense features are, and with padding and repeats."""
    return chain(
        np.sort(np.random.default_rng(seed).integers(-1, FEATURES, (STEPS + 1, ACTIVE))), seed
    )


def at(tree, index):
    return jax.tree.map(lambda leaf: np.asarray(leaf)[index], tree)


def stream_for(learner, seed=0):
    return index_stream(seed) if isinstance(learner, td.SparseAutostepTD) else real_stream(seed)


def learn(learner, stream):
    return learner.run(learner.init(FEATURES, ACTIVE), stream)
