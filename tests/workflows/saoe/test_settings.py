"""What single flags do to the market and the env, with no report written."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

from jaxrl import InputError, cli
from jaxrl.envs import saoe
from jaxrl.envs.saoe import features
from jaxrl.runs.given import Given
from jaxrl.workflows.commands import COMMANDS
from jaxrl.workflows.saoe import BacktestConfig, CalibrateConfig, calibrate, data
from tests.workflows.saoe.test_commands import QLIB

pytestmark = pytest.mark.filterwarnings("ignore:.*(ignored the column|no earlier day|no factor)")


def prepared(arguments):
    """The env and the orders of `jaxrl saoe backtest`."""
    workflow = COMMANDS["saoe backtest"].load()
    config, given = workflow.settle(
        cli._settings(workflow, "saoe backtest", arguments.split()), Given()
    )
    job = workflow.prepare(config, None, given)
    return job.env, job.orders


def write_bars(path, symbols="A", **columns):
    """Two days of four bars for each symbol, by default at a price of 10."""
    days = [pd.date_range(f"2024-03-{day} 09:30", periods=4, freq="min") for day in (11, 12)]
    rows = pd.MultiIndex.from_product([[*symbols], np.concatenate(days)], names=["symbol", "time"])
    pd.DataFrame({"close": 10.0, "volume": 1e6} | columns, rows).to_csv(path)
    return path


@pytest.mark.parametrize("apart", [False, True])
def test_extra_features_follow_the_standard_ones(tmp_path, apart):
    close, signal = 10 + np.arange(8) % 3, np.arange(8) / 4
    plain = write_bars(tmp_path / "plain.csv", close=close)
    wide = write_bars(tmp_path / "wide.csv", close=close, signal=signal)
    files = f"--data {plain} --feature-data {wide}" if apart else f"--data {wide}"
    market = prepared(f"{files} --extra-features signal")[0].market
    assert market.feature_names == (*features.NAMES, "signal")
    np.testing.assert_array_equal(market.features[..., :5], saoe.load_bars(plain).features)
    np.testing.assert_array_equal(market.features[..., 5].ravel(), signal)


@pytest.mark.filterwarnings("ignore:.*other files")
def test_feature_data_gives_its_features_to_the_days_that_it_shares():
    market = prepared(f"--data {QLIB / 'bin'} --feature-data {QLIB / 'handler'}")[0].market
    expected = pd.read_csv(QLIB / "handler/feature_expected.csv")
    today = ["$high", "$low", "$open", "$close", "$volume"]  # as qlib feeds its networks
    for found, names in (market.features, today), (market.features_prev, [f"{x}_1" for x in today]):
        np.testing.assert_allclose(found.reshape(-1, 5), expected[names], 1e-6)
    store = saoe.load_bars(QLIB / "bin")
    np.testing.assert_array_equal(market.price, store.price[np.isin(store.date, market.date)])


@pytest.mark.parametrize(
    ("account", "side", "dealt"),
    [("--cash 15000", "buy", [1000, 500]), ("--cash 1 --holdings 1200", "sell", [1000, 200])],
)
def test_an_account_lasts_from_day_to_day(tmp_path, account, side, dealt):
    # Only the last instrument has features, so the market keeps fewer days than it has names.
    bars, seen = write_bars(tmp_path / "bars.csv", "ABC"), write_bars(tmp_path / "seen.csv", "C")
    orders = {"date": ["2024-03-11", "2024-03-12"], "symbol": "C", "amount": 1000, "side": side}
    pd.DataFrame(orders).to_csv(tmp_path / "orders.csv", index=False)
    files = f"--data {bars} --feature-data {seen} --orders {tmp_path / 'orders.csv'}"
    free = "--execution exchange --open-cost 0 --close-cost 0 --min-cost 0"
    env, orders = prepared(f"{files} {free} {account}")
    assert saoe.backtest(env, saoe.Twap(), orders).metrics.deal_amount.tolist() == dealt


def test_columns_with_no_quote_leave_the_spread_to_the_bars(tmp_path):
    bars = write_bars(tmp_path / "bars.csv", close=[10, 10.01] * 4, bid=0, ask=0)
    run = calibrate(CalibrateConfig(data=bars, out=tmp_path / "run"))
    assert run.summary["costs"] == pytest.approx({"half_spread": 1e4 * np.log(1.001)}, 1e-3)


@pytest.mark.parametrize(
    ("kind", "prefix"),
    [(BacktestConfig, "order"), (CalibrateConfig, "fill"), (CalibrateConfig, "quote")],
)
def test_every_table_has_the_file_options_of_the_bars(kind, prefix):
    fields = {field.name: (field.type, field.default) for field in dataclasses.fields(kind)}
    for name in data.FILE_OPTIONS:
        assert fields[f"{prefix}_{name}"] == fields[name]


def test_settings_for_the_learner_that_is_not_used_are_refused():
    workflow = COMMANDS["saoe train"].load()
    flags = cli._settings(workflow, "saoe train", ["--learner", "dqn", "--gamma", "0.9"])
    assert workflow.settle(flags, Given())[0].dqn.gamma == 0.9
    with pytest.raises(InputError, match="so ppo would be ignored"):
        workflow.settle(dataclasses.replace(flags, ppo=flags.ppo.replace(gamma=0.9)), Given())
