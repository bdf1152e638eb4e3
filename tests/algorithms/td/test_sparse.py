import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxrl.algorithms import td
from tests.algorithms.td.streams import (
    ACTIVE,
    FEATURES,
    STEPS,
    as_dense,
    assert_close,
    at,
    index_stream,
    learn,
    one_hot,
)

KINDS = [td.Replacing(), td.AMax(1.5), td.MaxLength(2), td.MaxLength(7)]


@pytest.mark.parametrize(
    "trace",
    [td.Accumulating(), *(pytest.param(kind, marks=pytest.mark.slow) for kind in KINDS)],
    ids=repr,
)
@given(seed=st.integers(0, 999), lam=st.floats(0, 0.3), init_alpha=st.floats(0.01, 2))
def test_it_agrees_with_the_dense_learner(trace, seed, lam, init_alpha):
    """The ring is short, so it wraps several times, through skips and episodes."""
    random, stream = np.random.default_rng(seed), index_stream(seed)
    stream = stream.replace(
        first=random.random(STEPS) < 0.05,
        discount=random.choice([0, 0.5, 0.9], STEPS, p=[0.05, 0.15, 0.8]),
        reward=np.where(random.random(STEPS) < 0.2, np.nan, stream.reward),
    )
    settings = {"lam": lam, "init_alpha": init_alpha, "trace": trace, "threshold": 1e-4}
    with jax.enable_x64(True):
        steps = td.SparseAutostepTD.steps_needed(0.9, 0.3, 1e-4)
        sparse, info = learn(td.SparseAutostepTD(trace_steps=steps, **settings), stream)
        dense, expected = learn(td.AutostepTD(**settings), as_dense(stream))
        assert_close(info.td_error, expected.td_error, 1e-10)
        for name in ("weights", "alpha", "meta_trace", "normalizer", "trace"):
            assert_close(getattr(sparse, name), getattr(dense, name), 1e-10, name)


def test_predictions_are_current_and_count_a_repeat_once():
    learner = td.SparseAutostepTD()
    state, _ = learn(learner, stream := index_stream())
    assert_close(learner.predict(state, stream.x), one_hot(stream.x) @ state.weights)
    assert np.isnan(learner.predict(state, np.array([0, 1, FEATURES])))


def test_a_short_vector_is_padded_and_none_is_terminal():
    learner = td.SparseAutostepTD(init_alpha=0.25)
    state, _ = learner.update(learner.init(4, ACTIVE), td.Transition([3, 1], 2.0, None))
    np.testing.assert_array_equal(state.weights, [0, 0.5, 0, 0.5])


@pytest.mark.slow
def test_a_short_ring_cuts_the_trace_and_loses_no_weight():
    learner, x = td.SparseAutostepTD(gamma=1, lam=1, mu=0, trace_steps=2), np.arange(5)[:, None]
    state, _ = learner.run(learner.init(5, 1), td.Transition(x, 1.0, None))
    np.testing.assert_array_equal(state.trace, [0, 0, 0, 1, 1])
    np.testing.assert_allclose(state.weights, [0.2, 0.2, 0.2, 0.2, 0.1], rtol=1e-6)


def test_the_ring_length_follows_the_decay():
    assert td.SparseAutostepTD.steps_needed(0.99, 0.9) == 181
    assert td.SparseAutostepTD.steps_needed(np.array([0.5, 0.99]), 0.9) == 181
    assert td.SparseAutostepTD.steps_needed(0.9, 0) == 1


@pytest.mark.slow
@pytest.mark.parametrize("use", ["reset first", "reset last", "horde"])
def test_a_step_under_scan_makes_no_array_as_long_as_the_weights(use):
    def step(state, data):
        if use == "reset first":
            state = learner.reset_weights(state, data.x[0])
        state, _ = learner.update(state, data)
        if use == "reset last":
            return learner.reset_weights(state, data.x), None
        return state, learner.predict(state, data.x_next)

    def run(state, stream):
        return jax.lax.scan(step, state, stream)

    learner = td.Horde(td.SparseAutostepTD(), 2) if use == "horde" else td.SparseAutostepTD()
    state = jax.eval_shape(lambda: learner.init(1_000_000, ACTIVE))
    compiled = jax.jit(run, donate_argnums=0).lower(state, index_stream()).compile()
    made = re.findall(r"= \w+\[(?:2,)?1000001[\d,]*\]\S* ([\w-]+)\(", compiled.as_text())
    assert made and "copy" not in made
    assert compiled.memory_analysis().temp_size_in_bytes < 1_000_000


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s().init(9), "num_active must be a whole number"),
        (lambda s: s(gamma=1, lam=1).init(9, 3), "never ends"),
        (lambda s: s(gamma=1 - 1e-9, lam=1).init(9, 3), r"trace_steps \* num_active must"),
        (
            lambda s: jax.vmap(lambda x: s(lam=x).init(9, 3))(jnp.ones(2)),
            "trace_steps must be given",
        ),
        (lambda s: s().update(s().init(9, 3), at(as_dense(index_stream()), 0)), "integer indices"),
        (lambda s: s().update(s().init(9, 2), at(index_stream(), 0)), "at most num_active = 2"),
    ],
)
def test_misuse_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(td.SparseAutostepTD)
