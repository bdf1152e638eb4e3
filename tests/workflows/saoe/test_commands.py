import inspect
import shutil
import warnings

import jax
import numpy as np
import pandas as pd
import pytest

import jaxrl
from jaxrl import cli
from jaxrl.envs import saoe
from jaxrl.runs import Run
from jaxrl.workflows.commands import COMMANDS
from jaxrl.workflows.saoe import BacktestConfig, TrainConfig, backtest, data, results, training
from tests.envs.saoe.test_backtest_traces import CASES
from tests.probes import DATA

pytestmark = pytest.mark.filterwarnings("ignore:the data has no earlier day")
QLIB = DATA / "saoe" / "qlib"
REPORT = {"orders.csv", "comparison.csv", "breakdown.csv", "comparison.png", "schedules.png"}


def jaxrl_saoe(arguments):
    return cli.main(f"saoe {arguments} --no-progress".split())


def test_a_backtest_gives_qlibs_result_file(tmp_path, capsys):
    costs = "--execution exchange --limit-threshold 0.095 --half-spread 0"
    inputs = f"--data {QLIB / 'bin'} --orders {QLIB / 'orders.csv'} --window 09:30 14:55"
    assert jaxrl_saoe(f"backtest {inputs} {costs} --out {tmp_path}") == 0
    assert {path.name for path in tmp_path.iterdir()} == {"config.json", "summary.json", *REPORT}
    expected = pd.read_csv(QLIB / "backtest_result.csv")
    found = pd.read_csv(tmp_path / "orders.csv").query("strategy == 'TWAP'")
    assert list(found)[: len(expected.columns)] == list(expected)
    pd.testing.assert_frame_equal(found[list(expected)], expected, False, rtol=1e-6, atol=1e-3)
    summary = Run(tmp_path).summary
    assert summary["strategies"]["TWAP"]["pa"] == pytest.approx(expected["pa"].mean(), abs=1e-3)
    assert not summary["synthetic"] and "synthetic" not in capsys.readouterr().out.lower()


def test_the_comparison_pairs_orders_and_leaves_out_missing_prices():
    def table(reward, pa):
        same = dict.fromkeys(("pa", "pa_vwap", "pa_arrival", "pa_net"), pa)
        same["value"] = [1, 3, 1, 5]
        return pd.DataFrame({"datetime": [1, 1, 2, 2], "reward": reward, "ffr": 1.0, **same})

    rewards = np.array([50.0, 30.0, -40.0, -20.0])
    tables = {"policy": table(rewards, [1, np.nan, 3, 5]), "TWAP": table(rewards - 2, 0.0)}
    policy, twap = results.comparison_table(tables).to_dict("records")
    assert (policy["net"], policy["net_high"] - 5, policy["pa"]) == pytest.approx(
        (5, 12.7062 * 35, 3), 1e-5
    )
    assert (twap["lead_low"], twap["lead_high"]) == (2, 2)
    assert policy["net_by_value"] == pytest.approx((50 + 90 - 40 - 100) / 10)
    assert (policy["deviation"], policy["tail"]) == pytest.approx((rewards.std(ddof=1), -40))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train --data absent.csv", "absent.csv: No such file"),
        ("train --session 09:30 16:00", "--session needs --data"),
        (f"backtest --feature-data {QLIB / 'handler'}", "--feature-data needs --data"),
        ("backtest --cash 1e6", "--cash needs --execution exchange"),
        ("backtest --execution exchange --holdings 100", "--holdings needs --cash"),
        ("backtest --half-life 5", "--half-life needs --impact transient"),
        ("backtest --open-cost 0.1", "--open-cost needs --execution exchange"),
        (f"train --data {QLIB / 'handler'}", "leaves none for training"),
        (f"backtest --data {QLIB / 'bin'} --first-date 2025-01-01", "no order lies between"),
        (f"backtest --data {QLIB / 'bin'} --half-spread -1", "half_spread must be"),
        (f"backtest --policy {QLIB}", "is not a run folder"),
        (f"backtest --costs {QLIB}", "is not a run folder"),
        ("backtest --transient-impact 5", "needs --impact transient"),
        (f"train --data {QLIB / 'bin'} --test-from 2030-01-01", "none for the test"),
        (f"train --data {QLIB / 'bin'} --folds 9", "folds, which need a test date each"),
        (f"analyze --data {QLIB / 'bin'}", "give your fills with --fills"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*found no factor")
def test_bad_input_writes_nothing(tmp_path, capsys, arguments, message):
    assert jaxrl_saoe(f"{arguments} --out {tmp_path / 'run'}") == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_the_flag_in_a_refusal_settles_it(tmp_path, capsys):
    orders = tmp_path / "orders.txt"
    orders.write_text("date\tamount\tside\n2024-06-26\t113.820\tsell\n2024-06-29\t900\tbuy\n")
    arguments = f"backtest --data {QLIB / 'bin'} --orders {orders} --out {tmp_path / 'run'}"
    for flag in ("--order-decimal ,", "--order-unmatched skip"):
        assert jaxrl_saoe(arguments) == 1
        assert flag in capsys.readouterr().err
        arguments += f" {flag}"
    config = cli._settings(COMMANDS["saoe backtest"].load(), "saoe backtest", arguments.split()[1:])
    with pytest.warns(match="skipped 1 order"):
        assert data.read_orders(config, data.read_market(config, 0), 0).amount.tolist() == [113_820]


def test_every_option_of_the_readers_is_a_flag():
    bars, orders = (inspect.signature(f).parameters for f in (saoe.load_bars, saoe.load_orders))
    assert bars.keys() - {"path"} == {*data.READING}
    own = orders.keys() - {"path", "market", "window", "timezone"}
    assert {f"order_{name}" for name in own} <= vars(BacktestConfig()).keys()


def test_a_volume_unit_of_one_needs_no_data():
    assert data.given_flags(TrainConfig(volume_unit=1.0), *data.READING) == []


@pytest.mark.parametrize(("test", "sizes"), [(0.2, [2, 3, 2]), (0.3, [4, 1, 2])])
def test_qlibs_split_of_orders_holds_unless_a_share_is_given(tmp_path, test, sizes):
    orders = pd.read_csv(QLIB / "orders.csv")
    parts = {"all": orders, "train": orders[:2], "valid": orders[2:5], "test": orders[5:]}
    for name, part in parts.items():
        (tmp_path / name).mkdir()
        part.to_pickle(tmp_path / name / "SH600977.pkl.target")
    with warnings.catch_warnings(action="ignore"):
        inputs = training._read_inputs(TrainConfig(data=QLIB / "bin", orders=tmp_path, test=test))
    assert [len(part.day) for part in inputs.orders.values()] == sizes


def test_a_qlib_policy_on_qlibs_exchange(tmp_path):
    pickles = QLIB / "pickle_styled"
    config = BacktestConfig(
        policy=DATA / "saoe" / "policy" / "ppo_gru_checkpoint.pth",
        data=pickles,
        factor=1.0,  # qlib's exchange took it from the binary store
        orders=pickles / "orders",
        window=("09:30", "14:55"),
        execution="exchange",
        out=tmp_path,
    )
    with pytest.warns(UserWarning, match="with no features"):
        found = pd.read_csv(backtest(config).path / "orders.csv").set_index(
            ["strategy", "datetime"]
        )
    for case in (case for case in CASES if case["name"] == "policy"):
        for name, expected in case["result"].items():
            assert found.loc["policy", case["date"]][name] == pytest.approx(expected, 1e-6, 1e-3)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("saoe")
    settings = "--total-steps 164000 --ticks-per-step 60 --checkpoint-seconds 1e9"
    assert jaxrl_saoe(f"train {settings} --half-spread 2 --out {out}") == 0
    return Run(out)


@pytest.mark.slow
def test_it_finds_the_synthetic_momentum(run):
    assert run.summary["strategies"]["VWAP"]["lead_low"] > 0
    scores = [row["validation_lead_low"] for row in run.metrics]
    assert run.summary["chosen_update"] == np.nanargmax(scores) + 1
    assert run.summary["recommended"] == "policy"


@pytest.mark.slow
def test_a_rule_finds_it_too_and_both_lose_without_it(run):
    strategies = run.summary["strategies"]
    assert strategies["momentum rule"]["net_low"] > strategies["VWAP"]["net_high"]
    assert [lead["high"] < 0 for lead in run.summary["control"].values()] == [True, True]


@pytest.mark.slow
def test_dqn_finds_it_too_with_the_default_action(tmp_path):
    settings = "--total-steps 200000 --ticks-per-step 60"
    assert jaxrl_saoe(f"train --learner dqn {settings} --out {tmp_path}") == 0
    assert Run(tmp_path).summary["strategies"]["VWAP"]["lead_low"] > 0


@pytest.mark.slow
def test_every_output_says_synthetic(run):
    assert run.summary["synthetic"] and run.config["synthetic"] and run.metrics[0]["synthetic"]
    for name in ("orders.csv", "comparison.csv", "breakdown.csv", "folds.csv"):
        assert set(pd.read_csv(run.path / name)["data"]) == {"synthetic"}


@pytest.mark.slow
def test_the_saved_policy_is_the_chosen_one_and_saw_no_test_date(run):
    env, policy = jaxrl.load_env(run), jaxrl.load_policy(run)
    train, validation, test = saoe.split_by_date(saoe.generate_orders(env.market), env.market)
    assert np.array_equal(env.orders.day, train.day)
    for orders, name in ((validation, "validation_return"), (test, "mean_return")):
        played = jax.device_get(saoe.backtest(env, policy, orders))
        assert played.total_reward.mean() == pytest.approx(run.summary[name], 1e-5)


@pytest.mark.slow
def test_resuming_elsewhere_gives_the_same_run(run, tmp_path):
    copy = Run(shutil.copytree(run.path, tmp_path / "moved"))
    (copy.path / "summary.json").unlink()
    shutil.rmtree(copy.path / "checkpoint" / str(len(run.metrics)))
    jaxrl.resume(copy)
    for name in ("metrics.csv", "orders.csv"):
        assert (copy.path / name).read_bytes() == (run.path / name).read_bytes()


@pytest.mark.slow
def test_a_backtest_takes_the_runs_costs_unless_told_otherwise(run, tmp_path):
    same = backtest(BacktestConfig(policy=run.path, out=tmp_path / "same"))
    assert same.summary["strategies"] == run.summary["strategies"]
    cheaper = backtest(BacktestConfig(policy=run.path, half_spread=0.0, out=tmp_path / "cheaper"))
    assert cheaper.summary["mean_return"] - same.summary["mean_return"] == pytest.approx(2, 0.01)
    with pytest.warns(UserWarning, match="trained or chosen on 1 of these dates"):
        leak = backtest(
            BacktestConfig(policy=run.path, first_date="2020-10-06", out=tmp_path / "leak")
        )
    amounts = (set(pd.read_csv(each.path / "orders.csv")["amount"]) for each in (same, leak))
    assert next(amounts) < next(amounts)
    with pytest.raises(ValueError, match="other seconds in a bar: 60, not 300"):
        backtest(BacktestConfig(policy=run.path, data=QLIB / "bin"))


def test_the_breakdown_groups_by_side_size_and_instrument():
    net = [1.0, 2.0, 4.0, 8.0, 16.0, 32.0]
    same = dict.fromkeys(("pa", "pa_vwap", "pa_arrival", "pa_net", "ffr", "value"), 1.0)
    table = pd.DataFrame({"datetime": range(6), "reward": net, **same})
    table["trade_dir"], table["instrument"] = [0, 1] * 3, list("AAABBB")
    table["size"] = [0.06, 0.05, 0.04, 0.03, 0.02, 0.01]
    found = results.breakdown_table({"policy": table}).set_index("group")["net"].to_dict()
    sizes = {f"up to {size}.00% of the volume": x for size, x in ((2, 24), (4, 6), (6, 1.5))}
    assert found == pytest.approx({"sells": 7, "buys": 14, "A": 7 / 3, "B": 56 / 3} | sizes)


@pytest.mark.slow
def test_the_benchmark_is_the_price_that_net_is_measured_from(tmp_path):
    free = "--half-spread 0 --temporary-impact 0 --permanent-impact 0"
    arguments = f"backtest --data {QLIB / 'bin'} {free} --benchmark arrival --out {tmp_path}"
    assert jaxrl_saoe(arguments) == 0
    orders = pd.read_csv(tmp_path / "orders.csv")
    np.testing.assert_allclose(orders["reward"], orders["pa_arrival"], atol=1e-2)
    assert (orders["pa"] - orders["pa_arrival"]).abs().max() > 10


@pytest.mark.slow
def test_quotes_give_the_half_spread(tmp_path):
    quotes = "time,bid,ask\n2024-06-26 10:01,9.99,10.01\n2024-06-27 10:01,9.98,10.02\n"
    (tmp_path / "quotes.csv").write_text(quotes)
    files = f"--data {QLIB / 'bin'} --quotes {tmp_path / 'quotes.csv'}"
    assert jaxrl_saoe(f"calibrate {files} --out {tmp_path / 'run'}") == 0
    assert Run(tmp_path / "run").summary["costs"] == pytest.approx({"half_spread": 15})
