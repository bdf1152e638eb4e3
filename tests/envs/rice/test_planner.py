import jax
import numpy as np
import pytest

import jaxrl
from jaxrl.algorithms.pgmorl import hypervolume
from jaxrl.envs import rice
from jaxrl.workflows.rice import gradient_front

KEY = jax.random.key(0)


def returns(env, action):
    state, total = env.reset(KEY), np.zeros(2)
    for _ in range(env.max_steps):
        state = env.step(state, action)
        total += np.asarray(state.reward)
    assert state.terminated
    return total


def test_the_hundred_constant_policies_give_the_competitions_score():
    env = jaxrl.make("rice-planner")
    points = np.array([returns(env, pair) for pair in np.indices((10, 10)).reshape(2, -1).T / 10])
    assert hypervolume(points, env.reference_point) == pytest.approx(0.81335, abs=1e-5)
    np.testing.assert_array_equal(returns(env, np.array([5.0, -1.0])), points[90])


@pytest.mark.slow
def test_rates_by_region_give_the_indices_of_the_game():
    options = {"calibration": rice.load_calibration("3-regions"), "carbon": rice.DFaIRCarbon()}
    planner = jaxrl.make("rice-planner", per_region=True, max_rate=1.0, **options)
    game = jaxrl.make("rice", continuous=True, **options)
    rates = np.array([[0.2, 1.0], [0.5, 0.1], [0.3, 0.6]])
    action = game.action(savings=rates[:, 0], mitigation=rates[:, 1], import_bids=0.2)
    scores = rice.score(game, rice.replay(game, action))
    expected = [scores.climate_index, scores.economic_index]
    np.testing.assert_allclose(returns(planner, rates), expected, rtol=1e-5)
    assert planner.observe(planner.reset(KEY)).shape == planner.observation_space.shape


@pytest.mark.slow
def test_the_gradient_front_is_a_front_that_beats_the_constant_policies():
    env = jaxrl.make("rice-planner")
    front = gradient_front(env, num_points=25, steps=200)
    assert (np.diff(front, axis=0) * [1, -1] > 0).all()
    assert hypervolume(front, env.reference_point) > 0.81335


def test_bad_options_are_refused():
    with pytest.raises(ValueError, match="max_rate must be a number"):
        jaxrl.make("rice-planner", max_rate=90)
    with pytest.raises(ValueError, match="rice-planner"):
        gradient_front(jaxrl.make("rice"))
