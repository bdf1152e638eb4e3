"""Learning about one policy while following another."""

import jax
import numpy as np
import pytest

import jaxrl
from jaxrl.algorithms import td
from tests.algorithms.td.streams import FEATURES, STEPS, assert_close, learn, real_stream, recorded

GRADIENT = pytest.mark.parametrize("kind", [td.GTD, td.TDRC])


def with_ratios():
    return real_stream().replace(rho=np.random.default_rng(0).uniform(0, 2, STEPS))


@pytest.mark.parametrize("name", ["gtd_one_step", "gtd_episodic"])
def test_gtd_matches_rlpark(name, dtype):
    record, tolerance = recorded(name), {"float32": 1e-4, "float64": 1e-10}[dtype]
    learner = td.GTD(**{key: record[key] for key in ("lam", "alpha", "eta")})
    fields = "x", "reward", "x_next", "first", "discount", "rho"
    state, info = learner.run(learner.init(6), td.Transition(*map(record.get, fields)))
    assert_close(info.td_error, record["td_error"], tolerance)
    for field in ("weights", "secondary_weights", "trace"):
        assert_close(getattr(state, field), record[field], tolerance, field)


def test_tdrc_without_traces_is_the_rule_of_its_paper():
    stream, alpha, beta = with_ratios(), 0.2, 0.7
    weights, secondary = np.zeros((2, FEATURES))
    for x, reward, x_next, rho in zip(
        stream.x, stream.reward, stream.x_next, stream.rho, strict=True
    ):
        error, expected = reward + 0.9 * weights @ x_next - weights @ x, secondary @ x
        weights += alpha * rho * (error * x - 0.9 * expected * x_next)
        secondary += alpha * ((rho * error - expected) * x - beta * secondary)
    assert_close(learn(td.TDRC(lam=0.0, alpha=alpha, beta=beta), stream)[0].weights, weights)


def on_bairds_counterexample(learner, steps=20_000):
    """The RMS value, which should be 0, and the RMS Bellman error: before and after learning."""
    x = np.c_[np.diag([2.0] * 6 + [1]), [1] * 6 + [2]]
    states = np.random.default_rng(0).integers(7, size=steps + 1)
    # The target policy always goes to the last state, which the behaviour does one time in seven.
    stream = td.Transition(x[states[:-1]], 0.0, x[states[1:]], rho=7.0 * (states[1:] == 6))
    start = learner.init(8).replace(weights=np.array([1.0] * 6 + [10, 1], np.float32))
    values = np.array([learner.predict(s, x) for s in (start, learner.run(start, stream)[0])])
    errors = learner.gamma * values[:, 6:] - values
    return np.sqrt((values.astype(float) ** 2).mean(1)), np.sqrt((errors**2).mean(1))


def test_td_diverges_on_bairds_counterexample():
    values, _ = on_bairds_counterexample(td.TD(gamma=0.99, lam=0.0, alpha=0.01))
    assert values[1] > 1e6 * values[0]


@GRADIENT
def test_gradient_methods_converge_on_bairds_counterexample(kind):
    _, errors = on_bairds_counterexample(kind(gamma=0.99, lam=0.0, alpha=0.01))
    assert errors[1] < 0.01 * errors[0]


@pytest.mark.slow
@pytest.mark.parametrize("kind", [td.TD, td.GTD, td.TDRC])
def test_only_gradient_methods_find_bairds_values(kind):
    """The expected update of GTD leaves 0.13% here, but at a discount of 0.99 it leaves 35%."""
    values, _ = on_bairds_counterexample(kind(gamma=0.9, lam=0.0, alpha=0.01), steps=200_000)
    assert values[1] > 1e6 * values[0] if kind is td.TD else values[1] < 0.01 * values[0]


class Chain:
    """A random MDP, played at random, with a target policy for each of three demons."""

    def __init__(self, seed, steps=100_000, states=5, actions=2):
        random = np.random.default_rng(seed)
        moves = random.dirichlet(np.ones(states), (states, actions))
        rewards = random.normal(size=(states, actions))
        policies = random.dirichlet(np.ones(actions), (3, states))
        self.moves = np.einsum("dsa,sat->dst", policies, moves)
        self.rewards = (policies * rewards).sum(-1)
        self.values = np.linalg.solve(np.eye(states) - 0.8 * self.moves, self.rewards[..., None])

        taken = random.integers(actions, size=steps)
        draws = random.random((steps, 1, 1))
        following = (moves.cumsum(-1).swapaxes(0, 1)[taken][..., :-1] < draws).sum(-1)
        path = [0]
        for row in following.tolist():
            path.append(row[path[-1]])
        x, here = np.eye(states)[path], (path[:-1], taken)
        self.visits = x.mean(0)
        rho = actions * policies[:, *here].T
        self.stream = td.Transition(x[:-1], rewards[here], x[1:], rho=rho)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "seed", "lam"), [(td.GTD, 0, 0.0), (td.TDRC, 1, 0.4), (td.GTD, 2, 0.8)]
)
def test_each_demon_reaches_the_values_of_its_own_policy(kind, seed, lam):
    chain, state = Chain(seed), None
    for alpha in (0.01, 0.001, 0.0001):
        horde = td.Horde(kind(gamma=0.8, lam=lam, alpha=alpha), 3)
        state, _ = horde.run(horde.init(5) if state is None else state, chain.stream)
    assert np.ptp(chain.values, axis=0).max() > 0.5
    np.testing.assert_allclose(state.weights, chain.values[..., 0], atol=0.06)


@pytest.mark.slow
def test_the_error_estimate_is_the_projected_bellman_error():
    chain, weights = Chain(0), np.random.default_rng(0).normal(size=(3, 5)).astype(np.float32)
    horde = td.Horde(td.TDRC(gamma=0.8, lam=0.0, alpha=0.0, error_steps=20_000.0), 3)
    weights[0] = chain.values[0, :, 0]
    state, _ = horde.run(horde.init(5).replace(weights=weights), chain.stream)
    errors = chain.rewards + 0.8 * np.einsum("dst,dt->ds", chain.moves, weights) - weights
    exact = np.sqrt(errors**2 @ chain.visits)
    assert exact[0] < 1e-6 and exact[1:].min() > 0.5
    np.testing.assert_allclose(horde.estimate_error(state), exact, rtol=0.03, atol=0.05)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1.0])
def test_a_bad_ratio_is_skipped(bad):
    learner, stream = td.TDRC(alpha=0.1), with_ratios()
    ratios, rewards = stream.rho.copy(), stream.reward.copy()
    ratios[30], rewards[30] = bad, np.nan
    state, expected = (
        learn(learner, stream.replace(**change))[0]
        for change in ({"rho": ratios}, {"reward": rewards})
    )
    assert state.num_skipped == 1
    jax.tree.map(np.testing.assert_array_equal, state, expected)


@pytest.mark.parametrize(
    "learner",
    [
        td.AutostepTD(),
        td.SparseAutostepTD(),
        td.TrueOnlineTD(alpha=0.1),
        td.SwiftTD(),
        td.Autostep(),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_an_on_policy_learner_refuses_a_ratio(learner):
    x = np.zeros(3, int)
    for each in (learner, td.Horde(learner, 2)):
        state = jax.eval_shape(lambda each=each: each.init(3, 3))
        with pytest.raises(jaxrl.InputError, match="only on-policy"):
            each.update(state, td.Transition(x, 0.0, x, rho=1.0))
        with pytest.raises(jaxrl.InputError, match="only on-policy"):
            each.run(state, td.Transition(x[None], 0.0, x[None], rho=1.0))
        with pytest.raises(jaxrl.InputError, match="keeps no estimate"):
            each.estimate_error(state)
