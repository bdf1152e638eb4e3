"""What every learner promises, and the places where RLPark's faults are left out."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl.algorithms import td
from jaxrl.algorithms.td import numerics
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

LEARNERS = {
    "autostep": td.AutostepTD(),
    "sparse": td.SparseAutostepTD(),
    "plain": td.TD(alpha=0.1),
    "true online": td.TrueOnlineTD(alpha=0.1),
    "swift": td.SwiftTD(init_alpha=0.08),
    "supervised": td.Autostep(),
    "gradient": td.TDRC(alpha=0.1),
}
every_learner = pytest.mark.parametrize("learner", LEARNERS.values(), ids=LEARNERS)
FIELDS = ("weights", "alpha", "meta_trace", "normalizer", "trace", "secondary_weights")


def public(state):
    return {name: getattr(state, name) for name in FIELDS if hasattr(state, name)}


def spoilt(stream, field, step, value):
    array = getattr(stream, field).copy()
    array[(step, 1)[: array.ndim]] = value
    return stream.replace(**{field: array})


@every_learner
def test_a_bad_transition_is_skipped_and_counted(learner):
    clean = stream_for(learner)
    # The same steps, with one more in the middle or at the end.
    inside, last = at(clean, np.r_[:30, -1, 30 : STEPS - 1]), clean
    expected = public(learn(learner, spoilt(last, "reward", -1, np.nan))[0])
    assert np.abs(expected["weights"]).max() > 0.01
    fields = (
        ["reward", "x"]
        if learner is LEARNERS["supervised"]
        else ["reward", "x", "x_next", "discount"]
    )
    for field in fields:
        indices = getattr(clean, field).dtype.kind == "i"
        for value in (FEATURES, -2) if indices else (np.nan, np.inf, -np.inf, 1e30):
            state, info = learn(learner, spoilt(inside, field, 30, value))
            chex.assert_trees_all_equal(public(state), expected)
            assert state.num_skipped == 1 and np.flatnonzero(info.skipped) == [30]
            assert (info.td_error[30], info.overshoot[30]) == (0, 1)


@pytest.mark.parametrize("edge", ["first", "discount"])
def test_no_trace_crosses_an_episode_edge_on_a_skipped_step(edge):
    stream = spoilt(real_stream(), "reward", -2, np.nan)
    state, _ = learn(LEARNERS["autostep"], spoilt(stream, edge, -2, edge == "first"))
    assert_close(state.trace, stream.x[-1])


@every_learner
def test_steps_streams_and_predictions_agree(learner):
    stream, state = stream_for(learner), learner.init(FEATURES, ACTIVE)
    final, infos = learn(learner, stream)
    assert jax.tree.map(jax.typeof, final) == jax.tree.map(jax.typeof, state)
    for step in range(STEPS):
        np.testing.assert_allclose(
            learner.predict(state, stream.x[step]), infos.prediction[step], atol=1e-5
        )
        state, _ = learner.update(state, at(stream, step))
    assert_close(state.weights, final.weights)


@every_learner
def test_resetting_some_weights_leaves_the_others(learner):
    state, _ = learn(learner, stream_for(learner))
    chosen = np.isin(np.arange(FEATURES), [2, 5, 7])
    reset = public(learner.reset_weights(state, np.array([2, 5, -1, 7, 2])))
    fresh = public(learner.init(FEATURES, ACTIVE))
    if isinstance(learner, td.AutostepTD):
        fresh["normalizer"] = 0
    for name, before in public(state).items():
        np.testing.assert_array_equal(reset[name], np.where(chosen, fresh[name], before), name)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "settings"),
    [
        (td.AutostepTD(), {"lam": [0.2, 0.9], "mu": [0.01, 0.5], "init_alpha": [0.01, 0.3]}),
        (td.SparseAutostepTD(trace_steps=99), {"lam": [0.2, 0.9], "tau": [10.0, 1e3]}),
        (td.TD(alpha=0.1), {"alpha": [0.01, 0.1], "threshold": [0, 0.1]}),
        (td.TrueOnlineTD(alpha=0.1), {"alpha": [0.01, 0.1]}),
        (td.SwiftTD(), {"eta": [0.005, 0.5], "theta": [1e-3, 1e-2]}),
        (td.Autostep(), {"mu": [0.01, 0.1]}),
        (td.TDRC(alpha=0.1), {"eta": [0.1, 2.0], "beta": [0.0, 1.0], "lam": [0.0, 0.5]}),
    ],
    ids=LEARNERS,
)
def test_hyperparameters_vmap(learner, settings):
    def weights(values):
        return learn(learner.replace(**values), stream_for(learner))[0].weights

    settings = {name: np.array(values) for name, values in settings.items()}
    swept = jax.vmap(weights)(settings)
    assert np.abs(swept[0] - swept[1]).max() > 1e-3
    for member in range(2):
        assert_close(swept[member], weights(at(settings, member)), 1e-4)


@pytest.mark.slow
def test_the_error_has_a_gradient_in_the_hyperparameters(float64):
    def loss(lam):
        return (learn(td.AutostepTD(lam=lam), real_stream())[1].td_error ** 2).mean()

    difference = (loss(0.5 + 1e-6) - loss(0.5 - 1e-6)) / 2e-6
    np.testing.assert_allclose(jax.grad(loss)(0.5), difference, rtol=1e-5)


class TestVariants(chex.TestCase):
    @chex.variants(with_jit=True, without_jit=True)
    def test_the_guard_divides_each_step_size_once(self):
        learner = td.AutostepTD(init_alpha=0.5)
        data = td.Transition(x=[2, 2, 2], reward=1, x_next=None)
        state, info = self.variant(learner.update)(learner.init(3), data)
        np.testing.assert_allclose(state.alpha, 1 / 12, rtol=1e-6)
        assert info.overshoot == 6


def traces(learner, xs):
    state = learner.init(4)
    for x in xs:
        state, _ = learner.update(state, td.Transition(np.array(x, float), 0.0, None))
    return state.trace


def test_replacing_traces_take_real_features():
    learner = td.TD(gamma=1, lam=0.5, alpha=0.1, trace=td.Replacing())
    np.testing.assert_array_equal(traces(learner, [[4, 4, 0, 0], [0, -3, 2, 0]]), [2, -3, 2, 0])


def test_max_length_drops_the_oldest_feature():
    learner = td.TD(gamma=1, lam=1, alpha=0.1, trace=td.MaxLength(2))
    xs = [[0, 0, 0, 9], [0, 1, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]]
    np.testing.assert_array_equal(traces(learner, xs[:3]), [1, 1, 0, 0])
    np.testing.assert_array_equal(traces(learner, xs), [0, 2, 1, 0])


def test_the_threshold_is_honoured():
    learner = td.TD(gamma=1, lam=0.5, alpha=0.1, trace=td.Replacing(), threshold=0.25)
    np.testing.assert_array_equal(traces(learner, np.eye(4)), [0, 0, 0.5, 1])


def test_with_no_first_normalizer_the_scale_of_reward_does_not_matter():
    stream = real_stream()
    small = stream.replace(reward=stream.reward / 1024)
    learner = td.AutostepTD(init_alpha=0.01, init_normalizer=0.0)
    large = stream.replace(reward=stream.reward * 1024)
    assert_close(learn(learner, large)[0].alpha, learn(learner, stream)[0].alpha)
    assert learner.diagnose(learn(learner, small)[0]).frozen < 0.2
    default = learner.replace(init_normalizer=1.0)
    assert default.diagnose(learn(default, small)[0]).frozen == 1


def test_a_diagnosis_counts_only_features_in_use():
    learner, x = td.AutostepTD(), np.zeros((STEPS, FEATURES))
    x[0, :2], x[1:, 2:4] = 1e3, 1
    state, _ = learn(learner, real_stream().replace(x=x, first=np.arange(STEPS) < 2))
    diagnosis = learner.diagnose(state)
    assert (diagnosis.num_used, diagnosis.collapsed, diagnosis.frozen) == (4, 0.5, 0)
    assert diagnosis.min_alpha == pytest.approx(0.1 / 2e5) and diagnosis.max_alpha == state.alpha[2]
    unchanged = learner.diagnose(state, since=state)
    assert unchanged.num_used == 0 and np.isnan(unchanged.median_alpha)


def test_swift_td_floors_its_step_sizes():
    learner, stream = td.SwiftTD(init_alpha=0.08, decay=0.5), real_stream()
    state, _ = learn(learner, stream.replace(x=1e4 * np.sign(stream.x), reward=np.zeros(STEPS)))
    np.testing.assert_allclose(state.alpha, 1e-10, rtol=1e-5)


def test_the_series_for_exp_is_exact_to_rounding(dtype):
    for bound in (1 / 32, 3.0):
        values = np.linspace(-bound, bound, 1001).astype(dtype)
        result = jax.jit(lambda x: numerics.with_exp(lambda exp: exp(x), x[-1]))(values)
        np.testing.assert_allclose(result, np.exp(values.astype(float)), 2 * np.finfo(dtype).eps)


ZEROS = np.zeros(3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: td.AutostepTD(gamma=1.1).init(3), "gamma must be a number from 0"),
        (lambda: td.AutostepTD(tau=0).init(3), "tau must be finite and above 0"),
        (lambda: td.TD(alpha=np.inf).init(3), "alpha must be finite"),
        (lambda: td.SwiftTD(decay=2).init(3), "decay must be a number from 0"),
        (lambda: td.AutostepTD(trace="replacing").init(3), r"trace must be td.Accumulating\(\)"),
        (lambda: td.AutostepTD(trace=td.MaxLength(0)).init(3), "length must be a whole number"),
        (lambda: td.AutostepTD(lam=jnp.ones(2)).init(3), "lam must be a scalar"),
        (lambda: td.AutostepTD(lam=[0.1, 0.2]).init(3), "lam must be a scalar"),
        (lambda: td.AutostepTD().init(0), "num_features must be a whole number"),
    ],
)
def test_bad_settings_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("method", "argument", "message"),
    [
        ("update", td.Transition(np.zeros(2), 0.0, ZEROS), r"x must have shape \(3,\)"),
        ("update", td.Transition(ZEROS, ZEROS, ZEROS), "reward must be a scalar"),
        ("run", td.Transition(ZEROS, 0.0, ZEROS), r"shape \[time, features\]"),
        ("run", td.Transition(np.eye(3), np.zeros(2), None), "3 steps of x, but 2 of reward"),
        ("reset_weights", 3, "index 3 is not"),
        ("reset_weights", ZEROS > 0, "indices must be integers"),
        ("diagnose", None, "TD has a fixed step size"),
    ],
)
def test_bad_arguments_are_refused(method, argument, message):
    learner = LEARNERS["plain"]
    with pytest.raises(ValueError, match=message):
        getattr(learner, method)(learner.init(3), argument)
