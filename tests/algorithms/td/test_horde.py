import re

import jax
import numpy as np
import pytest

from jaxrl.algorithms import td
from jaxrl.algorithms.td import horde as horde_module
from tests.algorithms.td.streams import (
    ACTIVE,
    FEATURES,
    STEPS,
    assert_close,
    at,
    learn,
    real_stream,
    stream_for,
)

LAMS = np.array([0, 0.3, 0.5, 0.7, 0.9])
slow = pytest.mark.slow


def per_demon(stream):
    random = np.random.default_rng(0)
    cumulants = random.normal(size=(STEPS, len(LAMS)))
    cumulants[7, 2] = np.nan
    return stream.replace(reward=cumulants, discount=random.uniform(0, 0.9, cumulants.shape))


@pytest.mark.parametrize(
    "learner",
    [
        td.AutostepTD(),
        pytest.param(td.SparseAutostepTD(), marks=slow),
        pytest.param(td.SwiftTD(), marks=slow),
        pytest.param(td.TD(alpha=0.1, trace=td.MaxLength(5)), marks=slow),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_each_demon_learns_as_it_would_alone(learner):
    horde, stream = td.Horde(learner.replace(lam=LAMS), len(LAMS)), per_demon(stream_for(learner))
    state, info = learn(horde, stream)
    predictions = horde.predict(state, stream.x[:4])
    np.testing.assert_array_equal(state.num_skipped, [0, 0, 1, 0, 0])
    for demon in (1, 2):
        alone = learner.replace(lam=float(LAMS[demon]))
        own = stream.replace(reward=stream.reward[:, demon], discount=stream.discount[:, demon])
        expected, expected_info = learn(alone, own)
        assert_close(state.weights[demon], expected.weights)
        assert_close(info.td_error[:, demon], expected_info.td_error)
        assert_close(predictions[:, demon], alone.predict(expected, stream.x[:4]))
    reset = horde.reset_weights(state, 3).weights
    np.testing.assert_array_equal(reset, np.where(np.arange(FEATURES) == 3, 0, state.weights))


@slow
@pytest.mark.parametrize("block_bytes", [1, 500])
@pytest.mark.parametrize("method", ["update", "run"])
def test_blocks_change_nothing(method, block_bytes, monkeypatch):
    horde, stream = td.Horde(td.AutostepTD(lam=LAMS), len(LAMS)), per_demon(real_stream())
    start, _ = learn(horde, stream)
    data = stream if method == "run" else at(stream, 7)
    whole = getattr(horde, method)(start, data)
    monkeypatch.setattr(horde_module, "_SHARED_CACHE", block_bytes)
    monkeypatch.setattr(horde_module, "_CORE_CACHE", block_bytes)
    blocked = jax.jit(getattr(horde, f"_{method}"))(start, data)  # past the compiled function
    for actual, expected in zip(*map(jax.tree.leaves, (blocked, whole)), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


@slow
@pytest.mark.parametrize(
    "learner",
    [td.AutostepTD(), td.TD(alpha=0.1), td.TrueOnlineTD(alpha=0.1), td.SwiftTD(), td.Autostep()],
    ids=lambda learner: type(learner).__name__,
)
def test_a_large_horde_updates_in_place(learner):
    horde, x = td.Horde(learner, 2001), np.zeros(3000)
    update = jax.jit(td.Horde.update, donate_argnums=1)
    state = jax.eval_shape(lambda: horde.init(len(x)))
    compiled = update.lower(horde, state, td.Transition(x, np.zeros(2001), x)).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 4_000_000
    assert not re.search(r"f32\[2001,3000\]\S* copy\(", compiled.as_text())


@slow
def test_a_shared_reward_is_predicted_at_each_time_scale():
    gamma = np.array([0, 0.5, 0.8])
    horde = td.Horde(td.AutostepTD(gamma=gamma, init_alpha=np.array([0.1, 0.2, 0.3])), 3)
    ones = np.ones((300, 1))
    state, _ = horde.run(horde.init(1), td.Transition(ones, 1.0, ones))
    np.testing.assert_allclose(horde.predict(state, ones[0]), 1 / (1 - gamma), rtol=1e-4)
    np.testing.assert_array_equal(horde.diagnose(state).median_alpha, state.alpha[:, 0])


@pytest.mark.parametrize(
    ("horde", "message"),
    [
        (td.Horde(td.AutostepTD(lam=LAMS), 3), r"lam must be a scalar or have shape \(3,\)"),
        (td.Horde(td.AutostepTD(lam=[0.1, 0.2]), 2), "lam must be an array, not a list"),
        (td.Horde(td.AutostepTD(lam=2 * LAMS), 5), "lam must be a number from 0"),
        (td.Horde(td.AutostepTD, 5), "takes one learner"),
        (td.Horde(td.AutostepTD(), 3), r"reward must be a scalar or have shape \(3,\), not \(5,\)"),
    ],
)
def test_misuse_is_refused(horde, message):
    with pytest.raises(ValueError, match=message):
        horde.run(horde.init(FEATURES, ACTIVE), per_demon(real_stream()))
