"""The gradient learner, against an exact optimum and an exact equilibrium."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl.algorithms.gradient import GradientLearner
from jaxrl.core import Box, Env, State
from jaxrl.networks import GameMLP

KEY = jax.random.key(0)


class Cournot(Env):
    """Three firms choose quantities. The first counts in cents, and the last cannot compete."""

    num_players = 3
    max_steps = 1
    observation_space = Box(shape=(3, 1))
    action_space = Box(0, 10, (3, 1))

    def _reset(self, key):
        return State()

    def _step(self, state, action):
        margin = 10 - action.sum() - jnp.array([1, 4, 8])
        return state.replace(reward=jnp.array([100, 1, 1]) * margin * action[:, 0], terminated=True)

    def _observe(self, state):
        return jnp.ones((3, 1))


@pytest.mark.slow
def test_each_player_climbs_its_own_return_to_the_equilibrium():
    env, learner = Cournot(), GradientLearner(total_steps=4000, learning_rate=0.02)
    state = learner.init(KEY, env, GameMLP((4,), per_player=True))
    for _ in range(learner.num_updates(env)):
        state, info = learner.step(state, env)
    # Firms that maximised their joint profit would sell 4.5, 0 and 0.
    np.testing.assert_allclose(state.policy.act(np.ones((3, 1)))[:, 0], [4, 1, 0], atol=0.01)
    assert info.env_steps == 8 and info.episode_return.shape == (3,)


@pytest.mark.slow
def test_it_finds_the_optimal_regulator_in_a_run_that_loads(tmp_path):
    env, weights = jaxrl.make("lqg2"), (0.8, 0.2)
    run = jaxrl.train(env, GradientLearner(weights=weights), out=tmp_path)
    best = env.optimal_returns(weights) @ weights
    assert run.summary["mean_return"] == pytest.approx(best, rel=1e-3)
    action = jaxrl.load_policy(run).act(np.full(2, 10.0))
    np.testing.assert_allclose(action, -10 * env.optimal_gains(weights), rtol=0.02)


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        ("cartpole", {}, "gradients need real actions"),
        ("lqg2", {"noise": -1.0}, "noise must be"),
        ("lqg2", {"weights": (1.0,)}, "weights needs 2 numbers"),
    ],
)
def test_what_it_cannot_learn_is_refused(env, settings, message):
    with pytest.raises(jaxrl.InputError, match=message):
        GradientLearner(**settings).init(KEY, jaxrl.make(env))
