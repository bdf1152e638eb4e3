import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl.algorithms.policy import forward
from jaxrl.algorithms.ppo import PPO
from jaxrl.envs import saoe
from jaxrl.networks import QlibRecurrent
from jaxrl.networks.ragged import ragged_scan

MARKET = saoe.synthetic_market(num_instruments=1, num_dates=9, num_ticks=12)


def cell(weights, carry, row):
    return jnp.tanh(carry @ weights + row)


def plain_scan(cell, weights, carry, inputs, start, counts):
    def step(carry, row):
        carry = jnp.where((row >= start)[:, None], cell(weights, carry, inputs[row]), carry)
        return carry, carry

    _, carries = jax.lax.scan(step, carry, jnp.arange(len(inputs)))
    return jnp.concatenate([carry[None], carries])[counts, jnp.arange(len(carry))]


@pytest.mark.parametrize("batch", [5, 131], ids=["a lane each", "shared lanes"])
def test_the_ragged_scan_and_its_gradient_equal_a_plain_scan(batch, float64):
    random = np.random.default_rng(0)
    reals = [random.normal(size=shape) for shape in ((3, 3), (batch, 3), (7, batch, 3))]
    start, counts = random.integers(1, 4, batch), random.integers(0, 7, (3, batch))

    def both(scan):
        def function(*reals):
            reads, pull_back = jax.vjp(lambda *reals: scan(cell, *reals, start, counts), *reals)
            return reads, pull_back(jnp.cos(reads))

        return jax.jit(function)(*reals)

    chex.assert_trees_all_close(both(ragged_scan), both(plain_scan), atol=1e-12)


@pytest.mark.slow
def test_one_pass_over_an_episode_equals_acting_step_by_step_and_learns():
    orders = saoe.Order(np.arange(1, 9), 1e4, np.arange(8) % 2, np.arange(8), 11)
    env = jaxrl.make(
        "saoe",
        market=MARKET,
        ticks_per_step=3,
        observation=saoe.FullHistory(),
        orders=orders,
        impact=saoe.Impact(temporary=1e5),
    )
    ppo = PPO(
        total_steps=30_000,
        num_envs=70,
        num_steps=None,
        num_minibatches=1,
        learning_rate=0.01,
        gamma=1.0,
    )
    state = ppo.init(jax.random.key(0), env, QlibRecurrent("lstm", 8, 8))
    returns = []
    for update in range(ppo.num_updates(env)):
        state, data = ppo.collect(state, env)
        if update == 20:
            at_once = jax.jit(forward)(state.policy, data.view, data.memory)[0].log_prob(
                data.action
            )
            live = np.asarray(~data.view.done)
            np.testing.assert_allclose(at_once[live], data.log_prob[live], atol=1e-5)
        state, info = ppo.update(state, data)
        returns.append(info.episode_return)
    # Spreading an order out costs less, by far more than the noise.
    assert np.mean(returns[-5:]) > np.mean(returns[:5]) + 4 * np.std(returns[-5:])


@pytest.mark.parametrize("setting", [{"num_steps": 4}, {"normalize_observations": True}])
def test_settings_that_would_mislead_it_are_refused(setting):
    env = jaxrl.make("saoe", market=MARKET, observation=saoe.FullHistory())
    with pytest.raises(ValueError, match=f"QlibRecurrent needs PPO's {next(iter(setting))}"):
        PPO(**{"num_steps": None} | setting).init(jax.random.key(0), env, QlibRecurrent())
