import jax
import numpy as np
import pandas as pd
from scipy.signal import lfilter

from jaxrl.algorithms.td.history import History, LeastSquares
from tests.algorithms.td.streams import assert_close


def test_features_are_the_gaps_between_moving_averages_in_any_units():
    walk = pd.Series(np.random.default_rng(0).normal(size=200).cumsum())
    means = [walk, *(walk.ewm(alpha=0.5**k, adjust=False).mean() for k in range(1, 11))]
    bands = -np.diff(means, axis=0).T[1:]
    scores = bands / np.sqrt(pd.DataFrame(bands**2).expanding().mean().to_numpy())
    readings = np.stack([np.insert(walk / 99, 51, np.nan), np.insert(walk / 1e4, 51, 7)], axis=1)
    _, features = jax.jit(History.run)(History.empty(2), readings)
    for channel in np.delete(features, [0, 51], axis=0).swapaxes(0, 1):
        assert_close(channel, scores.clip(-4, 4) / 10**0.5, 1e-4)


def test_the_averages_follow_a_leap_that_lasts():
    readings = np.r_[np.zeros(5), 9 + np.arange(5) / 8][:, None]
    history, _ = jax.jit(History.run)(History.empty(1), readings)
    assert (history.count, history.last) == (8, 9.5)


def test_least_squares_is_the_ridge_regression_of_the_returns_so_far():
    random, gammas = np.random.default_rng(0), np.array([0.5, 0.9])
    x, cumulant = random.normal(size=(100, 3)), random.normal(size=100)
    discount = np.tile(gammas, (100, 1))
    cumulant[40], discount[40] = np.nan, 0
    fit, _ = jax.jit(LeastSquares.run)(LeastSquares.empty(2, 3), x, cumulant, discount)
    x = np.delete(x, 40, axis=0)
    for gamma, weights in zip(gammas, fit.weights, strict=True):
        parts = (
            lfilter([1], [1, -gamma], part[::-1])[::-1] for part in (cumulant[:40], cumulant[41:])
        )
        assert_close(weights, np.linalg.solve(x.T @ x + np.eye(3), x.T @ np.hstack(list(parts))))
