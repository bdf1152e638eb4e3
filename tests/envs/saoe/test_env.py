"""Exact answers and properties of the env, beyond what qlib recorded."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxrl
from jaxrl.envs import saoe
from jaxrl.testing import check_env

DAYS, TICKS = 3, 10
COSTLY = {
    "vol_threshold": 0.2,
    "execution": saoe.Exchange(trade_unit=10.0, limit_threshold=0.05, impact_cost=0.1),
    "impact": saoe.Impact(1.0, 50.0, 20.0),
    "reward": saoe.NetAdvantage(risk_aversion=0.01, benchmark="vwap"),
}
SCHEDULES = saoe.Twap(), saoe.Vwap(), saoe.PercentOfVolume(), saoe.AlmgrenChriss()
seeds = st.integers(0, 2**31)


def random_bars(seed):
    random = np.random.default_rng(seed)
    price = 20 * np.exp(np.cumsum(random.normal(0, 0.01, (DAYS, TICKS)), axis=1))
    price[random.random(price.shape) < 0.15] = np.nan
    return price, random.integers(0, 5, price.shape) * 300.0


def env_of(price, volume, **options):
    market = saoe.Market.from_arrays(np.atleast_2d(price), np.atleast_2d(volume))
    return jaxrl.make(
        "saoe", **{"market": market, "ticks_per_step": 4, "action": saoe.Volume()} | options
    )


@jax.jit
def play(env, order, actions):
    """The last state, and the rewards."""

    def step(state, action):
        state = env.step(state, action)
        return state, state.reward

    return jax.lax.scan(step, env.start(order), jnp.asarray(actions))


@st.composite
def orders(draw):
    start = draw(st.integers(0, TICKS - 1))
    fields = st.integers(0, DAYS - 1), st.floats(1, 1e7), st.integers(0, 1)
    return saoe.Order(*map(draw, fields), start, draw(st.integers(start + 1, TICKS)))


@jax.jit
def all_that_decides(env, order, steps):
    """Every observation and baseline's plan after some steps."""
    state = jax.lax.fori_loop(
        0, steps, lambda _, s: env.step(s, order.amount / 4), env.start(order)
    )
    seen = saoe.Compact()(env, state), saoe.FullHistory()(env, state)
    return state.cur_tick, seen, [schedule.plan(env, state) for schedule in SCHEDULES]


@given(seeds, seeds, orders(), st.integers(0, 3))
def test_changing_the_future_never_changes_an_observation(seed, other_seed, order, steps):
    bars, others = random_bars(seed), random_bars(other_seed)
    now, *before = all_that_decides(env_of(*bars, **COSTLY), order, steps)
    future = np.arange(DAYS * TICKS).reshape(DAYS, TICKS) >= order.day * TICKS + now
    changed = [np.where(future, 3 * other, own) for own, other in zip(bars, others, strict=True)]
    _, *after = all_that_decides(env_of(*changed, **COSTLY), order, steps)
    chex.assert_trees_all_equal(before, after)


def test_the_past_does_change_an_observation():
    order = saoe.Order(2, 100.0, saoe.SELL, 0, TICKS)
    one, other = (all_that_decides(env_of(*random_bars(s), **COSTLY), order, 1)[1] for s in (0, 1))
    assert not np.allclose(one[0], other[0])
    assert not np.allclose(one[1]["data_processed"], other[1]["data_processed"])


@given(seeds, orders(), st.lists(st.floats(width=32), min_size=3, max_size=3))
def test_any_actions_keep_the_books(seed, order, actions):
    env = env_of(*random_bars(seed), **COSTLY)
    state, rewards = play(env, order, actions)
    ticks, steps, final = jax.device_get(
        (env.tick_metrics(state), env.step_metrics(state), env.metrics(state))
    )
    assert state.terminated and np.isfinite(rewards).all()
    assert final.deal_amount + final.position == pytest.approx(order.amount, rel=2e-6, abs=0.1)
    assert (ticks.deal_amount <= 0.2 * ticks.market_volume + 0.1).all()
    assert (ticks.deal_amount % 10 == 0).all() and (ticks.deal_amount >= 0).all()
    assert not ticks.deal_amount[np.asarray(env.market.suspended)[order.day]].any()
    for name in ("deal_amount", "trade_value", "trade_cost", "slippage", "market_volume"):
        totals = [getattr(record, name).sum() for record in (ticks, steps)]
        assert totals == pytest.approx([float(getattr(final, name))] * 2, rel=1e-5), name


def test_costs_and_advantages_by_hand():
    price, volume = [10.0, 11.0, 12.0, 15.0], [100.0, 100.0, 200.0, 400.0]
    env = env_of(price, volume, ticks_per_step=2, impact=saoe.Impact(5.0, 100.0, 80.0))
    state, rewards = play(env, saoe.Order(0, 100.0, saoe.BUY), [80.0, 20.0])
    final = env.metrics(state)
    paid = 40 * 10 + 40 * 11 + 10 * 12 + 10 * 15
    rates = [5 + 40 + 0, 5 + 40 + 4, 5 + 5 + 8, 5 + 2.5 + 9]
    slippage = np.dot([400, 440, 120, 150], rates) / 1e4
    assert (final.trade_price, final.slippage) == pytest.approx((paid / 100, slippage))
    for found, benchmark in ((final.pa, 12), (final.pa_vwap, 13.125), (final.pa_arrival, 10)):
        assert found == pytest.approx(1e4 * (1 - paid / 100 / benchmark))
    assert final.pa_net == pytest.approx(1e4 * (1 - (paid + slippage) / 1200))
    assert rewards.sum() == pytest.approx(final.pa_net)


def test_filling_nothing_games_qlibs_reward_but_not_the_default():
    env, order = env_of([10.0, 12.0], [0.0, 0.0], vol_threshold=0.1), saoe.Order(0, 50.0, saoe.BUY)
    assert play(env.replace(reward=saoe.PAPenaltyReward()), order, [50.0])[1] == 10_000
    # Valued at the last price, and then charged.
    assert play(env, order, [50.0])[1] == pytest.approx(1e4 * (1 - 12 / 11) - 100)


def test_a_suspended_bar_passes_its_slice_on_and_stays_out_of_the_benchmark():
    env = env_of([10.0, np.nan, 12.0, 14.0], [900.0] * 4, execution=saoe.Exchange(min_cost=2.0))
    state, _ = play(env, saoe.Order(0, 450.0, saoe.SELL), [450.0])
    ticks = env.tick_metrics(state)
    assert ticks.deal_amount.tolist() == [100, 0, 200, 100]
    assert ticks.trade_cost == pytest.approx([2, 0, 3.6, 2.1])
    assert (state.position, state.twap_price) == (50, 12)


def test_lots_follow_the_adjustment_factor_and_quotes_the_direction():
    market = saoe.Market.from_arrays(
        [[10.0] * 2], [[1e9] * 2], factor=0.3, bid=[9.0, 0.0], ask=11.0
    )
    env = env_of([1.0], [1.0], market=market, execution=saoe.Exchange(deal_price="quote"))
    for direction, price in ((saoe.SELL, 9.5), (saoe.BUY, 11)):
        final = env.metrics(play(env, saoe.Order(0, 2e7 + 100, direction), [3e7])[0])
        assert (final.deal_amount, final.trade_price) == pytest.approx((2e7, price))


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        (saoe.Twap(), [10, 20, 20, 10]),
        (saoe.Vwap(), [5, 10, 30, 15]),
        (saoe.PercentOfVolume(0.1), [10, 30, 20, 0]),
        (saoe.AlmgrenChriss(3.0), -np.diff(60 * np.sinh([3, 2.5, 1.5, 0.5, 0]) / np.sinh(3))),
    ],
    ids=lambda each: type(each).__name__,
)
def test_schedules_over_a_window_with_short_steps(schedule, expected):
    usual = np.repeat([100.0, 300.0], 4)
    env = env_of(np.ones((2, 8)), [usual, 2 * usual], ticks_per_step=2)
    result = saoe.backtest(env, schedule, saoe.Order(np.array([1]), 60.0, saoe.SELL, 1, 7))
    np.testing.assert_allclose(result.state.history.asked[0], expected, atol=1e-4)


def test_actions_scale_a_schedule():
    env = env_of(np.ones(8), np.ones(8))
    state = env.start(saoe.Order(0, 80.0, saoe.SELL))
    assert saoe.Twap()(env, state, 0.5) == 20
    assert saoe.Twap(choices=[0, 1.5])(env, state, jnp.asarray(1)) == 60
    assert saoe.Twap(logarithmic=True)(env, state, -2.0) == 10


def test_gradients_reach_actions_and_prices():
    def total(asked, price):
        market = saoe.Market.from_arrays(price[None], np.full((1, 4), 100.0))
        env = jaxrl.make("saoe", market=market, ticks_per_step=2, action=saoe.Volume())
        return play(env, saoe.Order(0, 100.0, saoe.SELL), [asked, 200.0])[1].sum()

    to_ask, to_price = jax.jit(jax.grad(total, (0, 1)))(80.0, jnp.array([12.0, 12.0, 8.0, 8.0]))
    assert to_ask == pytest.approx(1e4 * (12 - 8) / 10 / 100)
    np.testing.assert_allclose(to_price, 1e3 * (np.repeat([0.4, 0.1], 2) - 1.12 / 4), rtol=1e-5)


@pytest.mark.slow
def test_the_contract_holds_with_every_cost():
    check_env(
        env_of(
            *random_bars(0), observation=saoe.FullHistory(), action=saoe.TwapRelative(), **COSTLY
        )
    )


@pytest.mark.parametrize(
    ("order", "message"),
    [
        (saoe.Order(3, 1.0, 0), "day 3, but needs a day from 0 to 2"),
        (saoe.Order(0.5, 1.0, 0), "day 0.5"),
        (saoe.Order(0, -1.0, 0), "amount -1.0"),
        (saoe.Order(0, np.nan, 0), "amount nan"),
        (saoe.Order(0, 1.0, -1), "direction -1"),
        (saoe.Order(0, 1.0, "buy"), "direction must be a number"),
        (saoe.Order(0, 1.0, 0, 4, 4), "end_tick 4"),
        (saoe.Order(0, 1.0, 0, 0, 11), "end_tick 11"),
        (saoe.Order(np.arange(2), 1.0, 0), "use jax.vmap"),
    ],
)
def test_an_order_outside_the_market_is_refused(order, message):
    with pytest.raises(ValueError, match=message):
        env_of(*random_bars(0)).start(order)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"market": "bars.csv"}, "saoe.load_bars"),
        ({"ticks_per_step": 0}, "ticks_per_step"),
        ({"vol_threshold": -1}, "vol_threshold"),
        ({"action": saoe.Volume}, r"such as saoe.Categorical\(\)"),
        ({"action": saoe.Categorical([0, 2])}, "each of values"),
        ({"execution": saoe.Exchange(deal_price="quote")}, "bid and ask"),
        ({"impact": saoe.Impact(-1.0)}, "half_spread"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        env_of(*random_bars(0), **options)
