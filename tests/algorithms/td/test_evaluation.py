import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl.algorithms import td
from tests.probes import Endless, Nim, Teams, TradeOff

KEY = jax.random.key(0)
slow = pytest.mark.slow


def constant(observation):
    return jnp.ones(1)


@slow
def test_a_truncated_episode_bootstraps_and_a_terminated_one_does_not():
    learner = td.TD(gamma=0.5, lam=0.5, alpha=0.1)
    for terminates, expected in ((False, 2), (True, 1)):
        env = Endless(terminates=terminates)
        played = jaxrl.rollout(env, None, KEY, num_envs=400)
        value = td.evaluate_policy(learner, env, played, constant)
        assert value(jnp.ones(1)) == pytest.approx(expected, abs=1e-4)
        comparison = value.compare(env, played)
        np.testing.assert_array_equal(comparison.valid[:, 0], [terminates, False, False])
    assert (comparison.true_return[0] == 1).all() and comparison.rmse < 1e-4


def take_one(observation, mask, key):
    return 0


@slow
@pytest.mark.parametrize("player", [0, 1])
def test_in_a_turn_based_game_a_step_runs_to_the_players_next_turn(player):
    env, gamma = Nim(), np.array([1, 0.5])
    played = jaxrl.rollout(env, take_one, KEY, num_envs=8, num_steps=200)
    horde = td.Horde(td.TD(gamma=gamma, alpha=0.3), 2)
    value = td.evaluate_policy(horde, env, played, lambda n: jax.nn.one_hot(n, 6), player=player)
    for stones in range(1, 6 - player):  # an odd pile wins; a loss comes on the other's move
        expected = (1 if stones % 2 else -1) * gamma ** ((stones - 1) // 2)
        np.testing.assert_allclose(value(stones), expected, atol=1e-4)
    comparison = value.compare(env, played)
    assert comparison.valid.sum() > 500 and (comparison.rmse < 1e-4).all()
    _, info = value.update(env, played)
    moved = comparison.valid
    np.testing.assert_allclose(info.prediction[moved], comparison.prediction[moved], atol=1e-4)


@slow
def test_a_player_and_an_objective_can_be_chosen():
    env = Teams()
    played = jaxrl.rollout(env, lambda *_: jnp.array([[0, 0], [0, 1]]), KEY, num_envs=1000)
    value = td.evaluate_policy(td.AutostepTD(), env, played, player=1)
    for cue, expected in ((-1.0, 4), (1.0, 2)):
        observation = {"shared": jnp.array([cue]), "own": jnp.array([0.0, 1.0])}
        assert value(observation) == pytest.approx(expected, abs=1e-3)

    env = TradeOff()
    played = jaxrl.rollout(env, lambda *_: jnp.zeros(1), KEY, num_envs=1000)
    value = td.evaluate_policy(td.AutostepTD(), env, played, objective=1)
    assert value(jnp.array([100.0])) == pytest.approx(-10, abs=1e-2)


@slow
def test_a_tile_coder_serves_dense_and_sparse_learners_alike():
    env, limits = jaxrl.make("cartpole"), np.array([2.4, 3, 0.21, 3])
    coder = td.TileCoder.from_ranges(-limits, limits, td.Tilings(resolution=4, count=4))
    played, fresh = (
        jaxrl.rollout(env, None, key, num_envs=8, num_steps=500) for key in jax.random.split(KEY)
    )
    dense, sparse = (
        td.evaluate_policy(kind(gamma=0.95, init_alpha=0.01), env, played, coder).compare(
            env, fresh
        )
        for kind in (td.AutostepTD, td.SparseAutostepTD)
    )
    np.testing.assert_allclose(sparse.prediction, dense.prediction, atol=1e-3)
    assert sparse.rmse < 0.8 * sparse.true_return.std(where=sparse.valid)


@slow
@pytest.mark.parametrize("name", ["cartpole", "rice", "saoe"])
def test_the_default_features_suit_the_built_in_envs(name):
    env = jaxrl.make(name)
    played = jaxrl.rollout(env, None, KEY, num_envs=20)
    comparison = td.evaluate_policy(td.AutostepTD(), env, played).compare(env, played)
    assert comparison.rmse < jnp.sqrt(jnp.mean(comparison.true_return**2, where=comparison.valid))


@pytest.mark.parametrize(
    ("learner", "options", "message"),
    [
        (td.AutostepTD(), {"player": 1}, "player must be a whole number from 0 to 0"),
        (td.AutostepTD(), {"features": jnp.sum}, "features must return a vector"),
        (td.SparseAutostepTD(), {}, "a sparse learner needs a TileCoder"),
    ],
)
def test_misuse_is_refused(learner, options, message):
    played = jaxrl.rollout(Endless(), None, KEY, num_envs=400)
    with pytest.raises(ValueError, match=message):
        td.evaluate_policy(learner, Endless(), played, **options)
