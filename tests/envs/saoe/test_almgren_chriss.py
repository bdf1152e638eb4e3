"""The example of Almgren and Chriss (2000), whose answer is known in closed form."""

import numpy as np
import pytest

import jaxrl
from experiments import saoe_almgren_chriss as example
from jaxrl.envs import saoe

HOLDINGS, OBJECTIVE = [541955.6, 289854.2, 147897.5, 62141.8, 0], 1275355.6


def test_the_baseline_is_the_optimum_and_the_reward_is_the_objective():
    env = example.make_env(0, days=2, noise=0.0)
    result = saoe.backtest(env, saoe.AlmgrenChriss(), env.orders)
    np.testing.assert_allclose(result.state.history.position[0], HOLDINGS, atol=1)
    dollars = float(result.total_reward[0]) * example.POINT * example.SHARES
    assert -dollars == pytest.approx(OBJECTIVE, 1e-6)
    assert example.objective(example.optimal_holdings()) == pytest.approx(OBJECTIVE, 1e-7)


@pytest.mark.slow
def test_ppo_comes_within_half_a_percent():
    assert example.objective(example.learnt_holdings(0)) < 1.005 * OBJECTIVE


def test_the_frontier_env_has_the_closed_form_cost_and_variance():
    env = jaxrl.make("saoe-frontier")
    cost, variance = -env.almgren_chriss_front().T
    # In dollars, for an order worth 50 million.
    objective = 5e5 * cost + example.RISK_AVERSION * 5e5**2 * variance
    assert objective.min() == pytest.approx(example.objective(example.optimal_holdings()), rel=1e-5)
    assert (cost[0], variance[0]) == pytest.approx((1.325, 4.332), rel=1e-4)
    assert (cost[-1], variance[-1]) == pytest.approx((5.125, 0), abs=1e-4)
    assert env.reference_point == pytest.approx([-1.1 * 5.125, -1.1 * 4.332])
