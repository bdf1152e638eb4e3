"""Orders on awkward days, days that take their past from another market, and splits by date."""

import numpy as np
import pandas as pd
import pytest

import jaxrl
from jaxrl.envs import saoe
from jaxrl.envs.saoe.history import with_history
from jaxrl.envs.saoe.splits import Fold, dates_of, walk_forward
from tests.envs.saoe.test_env import env_of


def test_percent_of_volume_leaves_no_lump_for_a_short_last_step():
    volume = np.repeat([[1000.0], [600.0]], 150, 1)
    costs = saoe.Impact(1.0, 100.0, 100.0)
    env = env_of(np.full((2, 150), 20.0), volume, ticks_per_step=30, impact=costs)
    orders = saoe.Order(np.array([1, 1]), 6000.0, saoe.BUY, 0, np.array([120, 121]))
    whole, short = saoe.backtest(env, saoe.PercentOfVolume(), orders).metrics.pa_net
    assert whole == pytest.approx(-14.6, abs=0.05) and whole < short < whole + 0.5


def test_a_day_with_no_past_is_named_or_takes_one_from_an_earlier_market():
    volume = np.repeat([1000.0, 3000.0], 2)
    earlier, new = (
        saoe.Market.from_arrays([[20.0] * 4], [volume], date=date) for date in (20240313, 20240314)
    )

    def asked(market):
        env = jaxrl.make("saoe", market=market, ticks_per_step=2)
        result = saoe.backtest(env, saoe.Vwap(), saoe.Order(np.array([0]), 4000.0, saoe.BUY))
        return result.state.history.asked[0].tolist()

    with pytest.warns(UserWarning, match="no earlier day for 1 of the orders, .* 2024-03-14"):
        assert asked(new) == [2000, 2000]
    assert asked(with_history(new, earlier)) == [1000, 3000]


def test_history_gives_what_one_file_of_all_days_gives():
    random = np.random.default_rng(0)
    days = pd.bdate_range("2024-01-01", periods=30)
    times = [day + pd.Timedelta(minutes=570 + n) for day in days for n in range(7)]
    frame = pd.DataFrame({"time": times * 2, "symbol": np.repeat(["A", "B"], len(times))})
    frame["close"] = 20 * np.exp(random.normal(0, 0.01, len(frame)).cumsum())
    frame["volume"] = random.integers(1, 900, len(frame))
    is_new = frame["time"] >= days[25]
    whole, earlier, new = (
        saoe.Market.from_frame(part, stamp="start")
        for part in (frame, frame[~is_new], frame[is_new & (frame["symbol"] == "B")])
    )
    found = with_history(new, earlier)
    for name in ("usual_volume", "volatility", "features", "change"):
        np.testing.assert_allclose(getattr(found, name), getattr(whole, name)[-5:], 1e-3, 1e-4)
    np.testing.assert_allclose(found.features_prev, whole.features[-6:-1], 1e-3, 1e-4)


def test_folds_tile_the_test_dates_and_learn_only_from_earlier_ones():
    market = saoe.synthetic_market(num_dates=30, num_ticks=4)
    orders = saoe.generate_orders(market)
    first = saoe.split_by_date(orders, market, validation_from="2020-01-20", test_from="2020-01-27")
    every = np.unique(dates_of(orders, market)).tolist()
    folds = [
        [np.unique(dates_of(part, market)).tolist() for part in fold]
        for fold in walk_forward(Fold(*first), market, 3)
    ]
    assert (folds[0][1][0], folds[0][2][0]) == (20200120, 20200127)
    assert [x for fold in folds for x in fold[2]] == every[every.index(20200127) :]
    for train, validation, test in folds:
        assert train + validation + test == every[: every.index(test[-1]) + 1]
        assert len(validation) == 5
