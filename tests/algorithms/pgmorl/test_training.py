"""The compiled half. All tests share one tiny program."""

from unittest import mock

import jax
import numpy as np
import pytest

import jaxrl
from jaxrl.algorithms.pgmorl import PGMORL, tasks
from jaxrl.algorithms.pgmorl.state import join, take
from jaxrl.algorithms.ppo import PPO
from jaxrl.core.pytree import to_numpy
from jaxrl.networks import MLP
from tests import probes

ENV, NETWORK = probes.TradeOff(), MLP((4,))
LEARNER = PPO(
    total_steps=64 * 60,
    num_envs=64,
    num_steps=None,
    num_epochs=2,
    num_minibatches=1,
    learning_rate=0.05,
    normalize_observations=True,
)
ALGORITHM = PGMORL(LEARNER, warmup_iterations=20, generation_iterations=5, weight_step=0.25)
COMPILED = tasks.Stretch.__call__, tasks._on_devices(False), tasks.Evaluation.__call__


@pytest.fixture(scope="module")
def traces():
    """Called whenever training is traced, whether the tasks go in groups or all at once."""
    for function in COMPILED:
        function.clear_cache()  # of what other test files compiled in this process
    own = tasks.Stretch._evaluated
    with mock.patch.object(tasks.Stretch, "_evaluated", autospec=True, side_effect=own) as spy:
        yield spy


@pytest.fixture(scope="module")
def trained(traces):
    return ALGORITHM.train(jax.random.key(0), ENV, NETWORK)


def test_it_finds_the_front_and_compiles_once(trained, traces):
    state, history = trained
    front, action = ALGORITHM.front(state), np.linspace(-1, 1, 1000)
    exact = -np.column_stack([(action - 1) ** 2, 10 * (action + 1) ** 2])
    assert front.igd(exact) < 1
    assert front.hypervolume() == history[-1].hypervolume > 0.99 * (1000 - 80 / 3)
    assert [info.generation for info in history if info.generation_ended] == list(range(9))
    assert sum(info.env_steps for info in history) == 5 * LEARNER.total_steps
    ALGORITHM.replace(sparsity_weight=2.0).train(jax.random.key(1), ENV, NETWORK)
    assert traces.call_count == tasks.Evaluation.__call__._cache_size() == 1
    with pytest.raises(ValueError, match="all 60 iterations"):
        ALGORITHM.update(state, ENV)


def test_polishing_fills_the_front_in_small_steps_however_it_is_called(traces):
    algorithm = ALGORITHM.replace(polishing_share=0.5)
    state, history = algorithm.train(jax.random.key(0), ENV, NETWORK)
    assert [info.generation for info in history if info.generation_ended] == list(range(4))
    assert history[-1].sparsity < history[29].sparsity / 2
    changes = [info.approx_kl for info in history]
    assert np.median(changes[30:]) < np.median(changes[:30]) / 100
    stepwise = algorithm.init(jax.random.key(0), ENV, NETWORK)
    for _ in history:
        stepwise, _ = algorithm.update(stepwise, ENV)
    np.testing.assert_array_equal(stepwise.offspring_returns, state.offspring_returns)
    assert traces.call_count == 1


def test_a_member_does_not_depend_on_the_rest_of_the_population():
    state = ALGORITHM.init(jax.random.key(0), ENV, NETWORK)
    other = ALGORITHM.init(jax.random.key(1), ENV, NETWORK)
    ours, theirs = (take(each.tasks, slice(None)) for each in (state, other))
    # The others have other keys, weights and parameters, and one has diverged.
    broken = jax.tree.map(lambda x: np.concatenate([x[:1] * np.nan, x[1:]]), theirs.policy)
    mixed = take(join(theirs.replace(policy=broken), ours), np.array([0, 7, 2, 3, 4]))
    weights = state.assignment.weights[[4, 2, 0, 1, 3]]
    company = state.replace(tasks=mixed, assignment=state.assignment.replace(weights=weights))
    for _ in range(3):
        (state, _), (company, info) = (ALGORITHM.update(each, ENV) for each in (state, company))
    assert info.diverged == 1
    np.testing.assert_array_equal(state.offspring_returns[:, 2], company.offspring_returns[:, 1])
    pair = to_numpy((take(state.tasks, 2), take(company.tasks, 1)))
    jax.tree.map(np.testing.assert_array_equal, *pair)


def test_noise_is_shared_by_neither_tasks_nor_seeds():
    first, second = (ALGORITHM.init(jax.random.key(seed), ENV, NETWORK) for seed in (0, 1))
    copies = take(first.tasks, np.zeros(5, int))
    same = first.assignment.replace(weights=np.full((5, 2), 0.5))
    returns = [
        ALGORITHM.update(first.replace(tasks=copies.replace(key=keys), assignment=same), ENV)[
            0
        ].offspring_returns
        for keys in (first.tasks.key, second.tasks.key)
    ]
    assert len(np.unique(np.reshape(returns, (10, 2)), axis=0)) == 10


def test_choosing_and_re_evaluating_policies(trained):
    front = ALGORITHM.front(trained[0])
    assert (front.best([1, 0]), front.best([0, 1])) == (len(front) - 1, 0)
    row = front.best([1, 0], at_least={1: -10})
    assert front.returns[row, 1] >= -10 > front.returns[row + 1, 1]
    with pytest.raises(ValueError, match="no policy reaches 1 in objective 0; the best gets"):
        front.best(at_least={0: 1})
    key = jax.random.key(5)
    fresh = front.reevaluate(ENV, key, num_episodes=16)
    direct = jaxrl.evaluate(ENV, front[row], key, num_episodes=16).mean(0)
    np.testing.assert_allclose(fresh.returns[row], direct, rtol=1e-5)
    assert not np.array_equal(fresh.returns, front.returns)


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        ("cartpole", {}, "needs 2 to 8 objectives, but CartPole has 1"),
        ("lqg3", {"selection": "pfa"}, "two objectives only"),
        ("lqg2", {"selection": "ra", "warmup_iterations": 15}, "a multiple of"),
        ("lqg2", {"selection": "best"}, "selection must be one of"),
        ("lqg2", {"mending_share": 1.5}, "mending_share"),
        ("lqg2", {"polishing_share": -0.1}, "polishing_share"),
        ("lqg2", {"weight_step": 0.35}, "divides 1"),
        ("lqg3", {"weight_step": 0.001}, "weight_step makes a grid of over"),
        ("lqg2", {"origin": (0.0,)}, "origin needs 2 numbers"),
        ("lqg2", {"origin": (0.0, np.nan)}, "each of origin"),
        ("lqg2", {"ppo": PPO(weights=(1, 0))}, "leave ppo.weights unset"),
    ],
)
def test_bad_settings_are_refused(env, settings, message):
    with pytest.raises(ValueError, match=message):
        PGMORL(**settings).init(jax.random.key(0), jaxrl.make(env))


@pytest.mark.slow
@pytest.mark.parametrize(("restart", "steps"), [(True, 4), (False, 12)])
def test_a_generation_restarts_the_episodes_or_takes_them_over(restart, steps):
    short = PPO(total_steps=3 * 8, num_envs=2, num_steps=4, num_epochs=1, num_minibatches=1)
    algorithm = PGMORL(short, "gaps", 2, 1, 1.0, eval_episodes=1, restart_episodes=restart)
    state, _ = algorithm.train(jax.random.key(0), jaxrl.make("lqg2"), NETWORK)
    np.testing.assert_array_equal(state.tasks.episodes.state.step_count, steps)


@pytest.mark.slow
def test_an_accelerators_program_gives_the_same_result(monkeypatch):
    state = ALGORITHM.init(jax.random.key(0), ENV, NETWORK)
    on_cpu, _ = ALGORITHM.update(state, ENV)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    batched, _ = ALGORITHM.update(state, ENV)  # all tasks in one group, so it is traced anew
    np.testing.assert_allclose(batched.offspring_returns, on_cpu.offspring_returns, rtol=1e-4)
