import numpy as np
import pytest

from jaxrl.algorithms import td


def test_returns_follow_each_discount_and_avoid_bad_numbers():
    random, delay = np.random.default_rng(0), 4
    prediction, cumulant = random.normal(size=(2, 40, 3))
    discount = random.choice([0, 0.5, 1], (40, 3), p=[0.2, 0.4, 0.4])
    prediction[5, 0], cumulant[[10, 20, 30], 1], discount[25, 2] = np.inf, np.nan, np.nan
    verifier = td.Verifier(gamma=1.0, delay=delay)
    state, verdict = verifier.run(verifier.init(3), prediction, cumulant, discount)

    expected = np.zeros((40 - delay, 3))
    for ahead in reversed(range(delay)):
        now = slice(ahead, ahead - delay)
        expected = cumulant[now] + np.where(discount[now] == 0, 0, discount[now] * expected)
    expected -= prediction[:-delay]
    assert not verdict.valid[:delay].any()
    np.testing.assert_array_equal(verdict.valid[delay:], np.isfinite(expected))
    np.testing.assert_allclose(verdict.error[delay:], np.nan_to_num(expected, neginf=0), atol=1e-5)
    assert np.isfinite([state.prediction, state.partial_return, state.weight]).all()


@pytest.mark.parametrize(("gamma", "steps"), [(0, 1), (0.8, 21), (np.array([0, 0.9875]), 367)])
def test_the_delay_follows_the_largest_gamma(gamma, steps):
    verifier = td.Verifier(gamma=gamma)
    assert verifier.num_steps == steps
    assert verifier.init().valid.shape == (*np.shape(gamma), steps)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gamma": 1.0}, "delay must be given"),
        ({"gamma": 1 - 1e-9}, "the delay for gamma"),
        ({"gamma": 0.5, "precision": 0}, "precision must be between"),
        ({"gamma": 0.5}, r"prediction has shape \(2,\), but init was given \(\)"),
    ],
)
def test_misuse_is_refused(settings, message):
    verifier = td.Verifier(**settings)
    with pytest.raises(ValueError, match=message):
        verifier.update(verifier.init(), np.zeros(2), 0.0)
