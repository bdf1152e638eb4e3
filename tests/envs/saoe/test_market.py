import jax
import numpy as np
import pytest

from jaxrl.envs import saoe
from jaxrl.envs.saoe.orders import draw_order

MARKET = saoe.synthetic_market(num_instruments=2, num_dates=20, num_ticks=8)


def test_the_past_is_that_of_the_same_instrument_in_any_row_order():
    market = saoe.Market.from_arrays(
        price=[[10, 11], [50, 50], [8, 10], [12, np.nan]],
        volume=[[3, 5], [900, 900], [1, 3], [7, 7]],
        date=np.array(["2024-01-03", "2024-01-02", "2024-01-02", "2024-01-04"], "M8[ns]"),
        instrument=["b", "a", "b", "b"],
    )
    assert market.instrument_names == ("a", "b")
    assert market.date.tolist() == [20240103, 20240102, 20240102, 20240104]
    assert market.previous.tolist() == [2, -1, -1, 0]
    assert market.usual_volume.tolist() == [[1, 3], [0, 0], [0, 0], [2, 4]]
    expected = [np.log(1.25), 0, 0, np.sqrt(np.mean(np.log([1.25, 1.1]) ** 2))]
    np.testing.assert_allclose(market.volatility, expected, rtol=1e-6)
    np.testing.assert_allclose(market.change[0], [0, 0.1], atol=1e-6)
    assert (market.price[3, 1], market.volume[3, 1], market.suspended[3, 1]) == (12, 0, True)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"price": [1, 2], "volume": [1, 2]}, r"\[days, ticks\]"),
        ({"price": [[1, 2], [1]]}, "give num_ticks"),
        ({"price": [[1, -2]]}, "day 0, tick 1: the price is negative"),
        ({"volume": [[np.nan, 1]]}, "day 0, tick 0: the volume is NaN"),
        ({"num_ticks": 3}, "num_ticks must be from 1 to 2"),
        ({"features": [[[1], [np.inf]]]}, "tick 1: features are not finite"),
        ({"date": 1718703000000}, "date must be dates"),
        ({"volatility": np.nan}, "volatility must be a number"),
        ({"change": [1, 2, 3]}, "change must be numbers of shape"),
        (dict.fromkeys(("price", "volume"), np.broadcast_to(1, (10**6, 240))), "exceed the limit"),
    ],
)
def test_bad_arrays_are_refused(arrays, message):
    with pytest.raises(ValueError, match=message):
        saoe.Market.from_arrays(**{"price": [[1, 2]], "volume": [[1, 2]]} | arrays)


def test_padding_changes_no_feature():
    price, volume = (
        np.pad(each[:20], ((0, 0), (0, 5)))
        for each in jax.device_get((MARKET.price, MARKET.volume))
    )
    padded = saoe.Market.from_arrays(price, volume, num_ticks=8)
    np.testing.assert_array_equal(padded.features[:, :8], MARKET.features[:20])


def test_the_synthetic_market_is_seeded_and_says_what_it_is():
    again, other = (
        saoe.synthetic_market(s, num_instruments=2, num_dates=20, num_ticks=8) for s in (0, 1)
    )
    assert np.array_equal(again.price, MARKET.price) and not np.array_equal(
        other.price, MARKET.price
    )
    assert MARKET.synthetic and "synthetic" in repr(MARKET)


def test_generated_orders_know_nothing_of_their_own_day():
    volume = np.array(MARKET.volume)[:20]
    busy = volume * np.r_[np.ones(19), 100][:, None]
    usual, changed = (
        saoe.generate_orders(saoe.Market.from_arrays(MARKET.price[:20], v)) for v in (volume, busy)
    )
    assert np.array_equal(usual.amount, changed.amount)
    assert usual.day.tolist() == np.repeat(np.arange(1, 20), 2).tolist()
    assert usual.direction.tolist() == [saoe.SELL, saoe.BUY] * 19


def test_a_window_in_clock_times_sets_ticks_and_size():
    orders = jax.device_get(
        saoe.generate_orders(MARKET, size=(0.1, 0.1), window=("10:20", "12:00"))
    )
    assert {*orders.start_tick} == {1} and {*orders.end_tick} == {4}
    assert orders.amount[0] == pytest.approx(0.1 * np.asarray(MARKET.volume)[0, 1:4].sum())


def test_reset_draws_from_all_days_with_a_past():
    drawn = jax.jit(jax.vmap(draw_order, (0, None)))(
        jax.random.split(jax.random.key(0), 1000), MARKET
    )
    assert set(drawn.day.tolist()) == set(range(40)) - {0, 20}
    assert 0.4 < np.mean(drawn.direction) < 0.6


def test_splits_follow_each_other_in_time():
    orders = saoe.generate_orders(MARKET)
    dates = [np.asarray(MARKET.date)[part.day] for part in saoe.split_by_date(orders, MARKET)]
    assert [len(set(part)) for part in dates] == [12, 3, 4]
    assert dates[0].max() < dates[1].min() and dates[1].max() < dates[2].min()
    assert sum(map(len, dates)) == len(orders.day)
    with pytest.raises(ValueError, match=r"2 dates, .* leaves none for training"):
        saoe.split_by_date(jax.device_get(orders)[:4], MARKET)
