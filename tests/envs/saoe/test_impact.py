"""The models of impact against exact answers, and their recovery from fills."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl.analysis.saoe import impact, spread
from jaxrl.envs import saoe
from jaxrl.envs.saoe.recorded import Fills, fills_of, replay
from tests.envs.saoe.test_env import env_of, play


def cost_of(model, bars, ticks_per_step=1):
    """In money, as a function of each step's shares, in a flat market whose day has 1,000."""
    env = env_of(
        np.full(bars, 1e4), np.full(bars, 1000 / bars), ticks_per_step=ticks_per_step, impact=model
    )

    def cost(shares):
        state, _ = play(env, saoe.Order(0, shares.sum(), saoe.BUY), shares)
        return env.metrics(state).slippage

    return jax.jit(cost)


def test_obizhaeva_and_wangs_schedule_is_the_cheapest(float64):
    bars, half_life, amount = 41, 8.0, 100.0
    cost = cost_of(saoe.TransientImpact(transient=1000.0, half_life=half_life), bars)
    # The optimum is two equal blocks, and between them just what the book recovers.
    kept = 0.5 ** (1 / half_life)
    block = amount / ((bars - 2) * (1 - kept) + 2)
    best = np.array([block, *[block * (1 - kept)] * (bars - 2), block])
    assert cost(best) == pytest.approx(amount * block * (1 + kept) / 2, 1e-12)
    # Its cost in continuous time.
    assert cost(best) == pytest.approx(amount**2 / (np.log(2) * (bars - 1) / half_life + 2), 1e-3)

    for move in (np.eye(bars)[1:] - np.eye(bars)[:-1]) / 10:
        assert cost(best + move) == pytest.approx(float(cost(best - move)), 1e-12)
        assert cost(best + move) > cost(best)


def test_a_push_fades_by_bars_whatever_the_step(float64):
    model, steps = saoe.TransientImpact(1.0, 20.0, 30.0, 500.0, 3.0), np.array([8.0, 0.0, 20.0])
    by_bar = cost_of(model, 12)(np.repeat(steps / 4, 4))
    assert cost_of(model, 12, 4)(steps) == pytest.approx(float(by_bar), 1e-12)


def test_square_root_impact_has_a_gradient_at_no_fill():
    cost = cost_of(saoe.SquareRootImpact(temporary=10.0), 4)
    shares = jnp.array([10.0, 0.0, 40.0, 2.5])
    assert cost(shares) == pytest.approx(10 * (10 * 0.2 + 40 * 0.4 + 2.5 * 0.1), 1e-5)
    assert np.isfinite(jax.grad(cost)(shares)).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "planted"),
    [
        ("linear", saoe.Impact(1.5, 80.0, 120.0)),
        ("square-root", saoe.SquareRootImpact(0.8, 25.0, 60.0)),
        ("transient", saoe.TransientImpact(1.0, 40.0, 50.0, 600.0, 6.0)),
    ],
)
def test_planted_costs_are_recovered_from_noisy_fills(name, planted):
    market = saoe.synthetic_market(num_dates=100, num_ticks=48)
    env = jaxrl.make("saoe", market=market, ticks_per_step=48)
    orders, random = saoe.generate_orders(market), np.random.default_rng(0)
    shares = np.asarray(orders.amount)[:, None] * random.dirichlet([0.5] * 48, len(orders.day))
    free = Fills(orders, shares, 0 * shares, 0 * shares)
    fills = fills_of(env.replace(impact=planted), replay(env, free).state)
    noise = random.normal(0, 2e-4, shares.shape) * shares * np.asarray(market.price)[orders.day]

    best = impact.fit_impact(env, fills.replace(slippage=fills.slippage + noise))[0]
    assert best.model == name and best.error == pytest.approx(2, 0.05)
    for setting, found in best.settings.items():
        margin = found.high - found.mean
        assert margin < 0.2 * found.mean
        assert found.mean == pytest.approx(getattr(planted, setting), abs=1.5 * margin)  # 3 sigma


def test_a_planted_bounce_gives_the_spread():
    random = np.random.default_rng(0)
    middle = 50 * np.exp(random.normal(0, 4e-4, (200, 390)).cumsum(1))
    closes = middle * (1 + 3e-4 * random.choice([-1, 1], middle.shape))
    found = spread.implied(saoe.Market.from_arrays(closes, np.ones_like(closes)))
    assert found.high - found.low < 0.3 and found.mean == pytest.approx(3, abs=0.15)
    assert spread.quoted([99, 98, 101, 0], [101, 102, 100, 5], [1, 2, 2, 3]).mean == 150
