"""Problems with exact answers."""

import jax
import numpy as np
import pytest

from jaxrl.algorithms import td
from tests.algorithms.td.streams import FEATURES, STEPS, assert_close, learn, one_hot, real_stream


def episodes(size, start, moves):
    """A walk on one-hot states that pays 1 for leaving on the right, and the step of each end."""
    rows, place = [], None
    for move in moves:
        now = start if place is None else place
        rows.append((now, now + move, place is None))
        place = now + move if 0 <= now + move < size else None
    now, following, first = map(np.array, zip(*rows, strict=True))
    x, x_next = one_hot(now[:, None], size), one_hot(following[:, None], size)
    return td.Transition(x, 1.0 * (following == size), x_next, first), ~x_next.any(1)


def bellman_values(size, gamma):
    moves = (np.eye(size, k=1) + np.eye(size, k=-1)) / 2
    return np.linalg.solve(np.eye(size) - gamma * moves, np.eye(size)[-1] / 2)


@jax.jit
def history(learner, state, stream):
    def step(state, data):
        state, _ = learner.update(state, data)
        return state, state.weights

    return jax.lax.scan(step, state, stream)[1]


def errors_by_episode(learner, stream, ends, target):
    weights = np.asarray(history(learner, learner.init(len(target)), stream))
    return np.abs(weights[ends] - target).max(1)


@pytest.mark.parametrize(("lam", "episode"), [(0.0, 58), (0.1, 56)])
def test_the_line_is_learnt_in_the_same_episode_as_by_rlpark(lam, episode):
    learner = td.AutostepTD(gamma=0.9, lam=lam)
    errors = errors_by_episode(learner, *episodes(3, 0, [1] * 600), np.array([0.81, 0.9, 1]))
    assert 1 + np.argmax(errors <= 0.05) == episode
    assert errors[-1] < 1e-4


@pytest.mark.parametrize("lam", [0.0, 0.1])
@pytest.mark.parametrize("seed", range(3))
def test_the_random_walk_reaches_the_bellman_values(lam, seed):
    target = bellman_values(5, 0.9)
    np.testing.assert_allclose(target, [0.06550, 0.14556, 0.25796, 0.42769, 0.69246], atol=1e-5)
    stream, ends = episodes(5, 2, np.random.default_rng(seed).choice([-1, 1], 10_000))
    assert errors_by_episode(td.AutostepTD(gamma=0.9, lam=lam), stream, ends, target).min() <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize(
    "learner",
    [td.AutostepTD(lam=0.1), td.TD(alpha=0.02), td.TrueOnlineTD(alpha=0.02), td.SwiftTD()],
    ids=lambda learner: type(learner).__name__,
)
def test_weights_settle_around_the_bellman_values(learner):
    stream, _ = episodes(5, 2, np.random.default_rng(0).choice([-1, 1], 100_000))
    mean = history(learner, learner.init(5), stream)[20_000:].mean(0)
    np.testing.assert_allclose(mean, bellman_values(5, 0.9), atol=0.025)


@pytest.mark.slow
def test_supervised_autostep_tracks_a_changing_sum_better_than_a_fixed_step_size():
    """Five of 20 inputs matter, and every 20 steps one changes sign. Not learning scores 5."""
    random = np.random.default_rng(0)
    flips = np.where(one_hot(random.integers(5, size=(1500, 1)), 5), -1, 1)
    x = random.normal(size=(30_000, 20))
    stream = td.Transition(x, (x[:, :5] * flips.cumprod(0).repeat(20, axis=0)).sum(1), None)
    results = (
        each.run(each.init(20), stream) for each in (td.Autostep(), td.TD(gamma=0, alpha=0.03))
    )
    (state, tuned), (_, fixed) = results
    assert np.mean(tuned.td_error[20_000:] ** 2) < 0.75 * np.mean(fixed.td_error[20_000:] ** 2) < 3
    assert state.alpha[:5].min() > state.alpha[5:].max()


def online_lambda_return(stream, lam, alpha):
    """The forward view: after each step, redo all updates with the longest returns known."""
    past = [np.zeros(FEATURES)]
    for horizon in range(1, STEPS + 1):
        targets = np.zeros(horizon + 1)
        targets[horizon] = past[-1] @ stream.x_next[horizon - 1]
        for t in reversed(range(horizon)):
            mixed = (1 - lam) * past[t] @ stream.x_next[t] + lam * targets[t + 1]
            targets[t] = stream.reward[t] + stream.discount[t] * mixed
        weights = past[0]
        for x, target in zip(stream.x, targets[:horizon], strict=False):
            weights = weights + alpha * (target - weights @ x) * x
        past.append(weights)
    return past[-1]


@pytest.mark.parametrize(
    "learner",
    [td.TrueOnlineTD(lam=0.8, alpha=0.2), td.SwiftTD(lam=0.8, init_alpha=0.2, theta=0.0, eta=99.0)],
    ids=["true online", "SwiftTD with nothing to tune"],
)
def test_dutch_traces_give_the_online_lambda_return(learner, float64):
    discount = np.random.default_rng(0).choice([0, 0.5, 0.9, 1], STEPS, p=[0.1, 0.3, 0.3, 0.3])
    stream = real_stream().replace(discount=discount)
    assert_close(learn(learner, stream)[0].weights, online_lambda_return(stream, 0.8, 0.2), 1e-10)


def test_the_error_takes_this_discount_and_the_trace_the_last():
    learner, x = td.TD(gamma=0.3, lam=0.5, alpha=1.0), np.eye(2)
    state, _ = learner.update(learner.init(2), td.Transition(x[0], 2.0, x[1], discount=0.8))
    state, info = learner.update(state, td.Transition(x[1], 1.0, x[0], discount=0.25))
    assert info.td_error == 1 + 0.25 * 2
    np.testing.assert_allclose(state.trace, [0.8 * 0.5, 1])
