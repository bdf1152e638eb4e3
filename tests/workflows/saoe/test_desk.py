"""A desk's round: costs from its fills, a study with its own parts, and a live day."""

import dataclasses
import shutil

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import jaxrl
from jaxrl import InputError
from jaxrl.envs import saoe
from jaxrl.runs import Run
from jaxrl.workflows import saoe as workflow
from tests.workflows.saoe.test_commands import jaxrl_saoe

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.* recommends ")]
DAYS, BARS, SEEN = pd.bdate_range("2024-01-01", periods=44), 23, 40


def make_bars():
    random = np.random.default_rng(0)
    times = [day + pd.Timedelta(minutes=570 + n) for day in DAYS for n in range(BARS)]
    close = 20 * np.exp(random.normal(0, 0.002, len(times)).cumsum())
    volume = random.integers(500, 2000, len(times)) * np.tile(np.arange(BARS) + 3, len(DAYS))
    return pd.DataFrame({"time": times, "symbol": "A", "close": close.round(3), "volume": volume})


FRAME = make_bars()


class Thrift(saoe.Reward):
    def __call__(self, env, state):
        return saoe.NetAdvantage()(env, state) - 1


class LastMove(saoe.Observation):
    ahead: int = 0

    def __call__(self, env, state):
        prices = env.market.price[state.order.day]
        return 100 * jnp.log(prices[jnp.maximum(state.cur_tick - 1 + self.ahead, 0)] / prices[0])


class Toll(saoe.Impact):
    def slippage(self, env, state, bars, fills, dealt_before):
        return fills * bars.price * 7e-4


class Tiny(nn.Module):
    @nn.compact
    def __call__(self, observation):
        features = nn.tanh(nn.Dense(8)(observation))
        return features, features


OWN = {"network": Tiny(), "parts": saoe.Parts(Thrift(), LastMove(), Toll())}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("desk")
    FRAME.to_csv(folder / "all.csv", index=False)
    FRAME[: SEEN * BARS].to_csv(folder / "seen.csv", index=False)
    FRAME[SEEN * BARS :].to_csv(folder / "newer.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def config(files):
    ppo = workflow.TrainConfig.ppo.replace(total_steps=6000, num_envs=32, learning_rate=0.02)
    return workflow.TrainConfig(
        data=files / "seen.csv",
        ticks_per_step=5,
        test_from="2024-02-12",
        folds=2,
        seeds=2,
        ppo=ppo,
        checkpoint_seconds=1e9,
        progress=False,
        out=files / "run",
    )


@pytest.fixture(scope="module")
def run(config):
    return workflow.train(config, **OWN)


def test_a_study_pools_its_folds_and_seeds(run):
    orders = pd.read_csv(run.path / "orders.csv")
    policy, followed = (orders[orders["strategy"] == x] for x in ("policy", "recommendation"))
    dates = policy.groupby(["fold", "seed"])["datetime"].agg(["min", "max"]).to_numpy().tolist()
    assert dates == 2 * [["2024-02-12", "2024-02-16"]] + 2 * [["2024-02-19", "2024-02-23"]]
    assert policy.groupby(["fold", "seed"])["reward"].mean().nunique() == 4
    pooled = run.summary["strategies"]["policy"]
    assert (pooled["dates"], pooled["net"]) == pytest.approx((10, policy["reward"].mean()), 1e-5)

    folds = pd.read_csv(run.path / "folds.csv")
    expected = folds["best_schedule"].where(folds["validation_lead_low"] <= 0, "policy")
    assert folds["recommended"].tolist() == expected.tolist() and set(expected) != {"policy"}
    chosen = orders.merge(folds[["fold", "seed", "recommended"]]).query("strategy == recommended")
    assert followed["reward"].mean() == pytest.approx(chosen["reward"].mean())


def test_own_parts_are_used_and_resume(run, tmp_path):
    strategies = run.summary["strategies"]
    assert strategies["policy"]["cost"] == pytest.approx(7, 1e-2)
    assert strategies["TWAP"]["net"] == pytest.approx(-7 - 5, 1e-3)  # a toll, and five steps

    copy = Run(shutil.copytree(run.path, tmp_path / "moved"))
    (copy.path / "summary.json").unlink()
    shutil.rmtree(copy.path / "checkpoint" / str(len(run.metrics)))
    with pytest.raises(InputError, match="Parts"):
        jaxrl.resume(copy, network=OWN["network"])
    jaxrl.resume(copy, env=OWN["parts"], network=OWN["network"])
    for name in ("metrics.csv", "orders.csv"):
        assert (copy.path / name).read_bytes() == (run.path / name).read_bytes()


def test_a_feature_that_looks_ahead_is_refused(config, tmp_path):
    with pytest.raises(InputError, match="would see the future"):
        parts = saoe.Parts(features=LastMove(ahead=1))
        workflow.train(dataclasses.replace(config, out=tmp_path / "run"), parts=parts)


def test_newer_bars_take_the_runs_history(run, files):
    def played(name, **options):
        config = workflow.BacktestConfig(policy=run.path, data=files / f"{name}.csv", **options)
        config = dataclasses.replace(config, orders=files / "orders.csv", out=files / name)
        return pd.read_csv(workflow.backtest(config, **OWN).path / "orders.csv")["reward"]

    orders = pd.DataFrame({"date": DAYS[SEEN:], "amount": 9000, "side": "buy"})
    orders.to_csv(files / "orders.csv", index=False)
    np.testing.assert_allclose(played("newer"), played("all"), atol=1e-2)


@pytest.fixture(scope="module")
def whole(run):
    loading = {"env": OWN["parts"], "network": OWN["network"]}
    env = jaxrl.load_env(run, env=OWN["parts"]).replace(market=saoe.Market.from_frame(FRAME))
    return env, jaxrl.load_policy(run, **loading)


@settings(max_examples=12)
@example(day=SEEN, side="buy", amount=9000, window=[0, BARS])  # with no bar yet
@given(
    day=st.integers(SEEN - 3, len(DAYS) - 1),
    side=st.sampled_from(["sell", "buy"]),
    amount=st.integers(100, 50_000),
    window=st.lists(st.integers(0, BARS), min_size=2, max_size=2, unique=True).map(sorted),
)
def test_bar_by_bar_it_makes_the_backtests_decisions(run, whole, day, side, amount, window):
    env, policy = whole
    order = saoe.Order(np.array([day]), float(amount), int(side == "buy"), *window)
    state = jax.tree.map(lambda leaf: leaf[0], saoe.backtest(env, policy, order).state)
    expected = np.asarray(jax.jit(saoe.Saoe.tick_metrics)(env, state).deal_amount)

    times = tuple(f"09:{30 + tick}" for tick in window)
    live, fills = workflow.LiveOrder(DAYS[day], side, amount, window=times), []
    for tick in range(*window):
        now = FRAME["time"][day * BARS + tick]
        bars = FRAME[min(day, SEEN) * BARS : day * BARS + tick]
        decision = workflow.next_quantity(run.path, live, bars, fills, now=now, **OWN)
        fills.append((now, decision.quantity / (decision.until - now).seconds * 60))
    np.testing.assert_allclose([x for _, x in fills], expected[slice(*window)], 0, 1e-4 * amount)


def test_total_steps_are_those_really_taken(files, tmp_path):
    settings = "--action categorical --ticks-per-step 2 --num-envs 32 --total-steps 10000"
    assert jaxrl_saoe(f"train --data {files / 'seen.csv'} {settings} --out {tmp_path}") == 0
    assert Run(tmp_path).metrics[-1]["env_steps"] == pytest.approx(10_000, abs=32 * 12 / 2)


@pytest.mark.filterwarnings("ignore:.*ignored the columns")
def test_exported_fills_give_back_their_costs_and_their_report(files, tmp_path):
    bars = f"--data {files / 'all.csv'} --ticks-per-step 5"
    costs = "--impact square-root --half-spread 0.6 --temporary-impact 30 --permanent-impact 70"
    fills = f"--fills {tmp_path / 'simulated/fills/vwap.csv'}"
    for command, name in (
        (f"backtest {costs} --export-fills", "simulated"),
        (f"calibrate {fills}", "costs"),
        (f"analyze {fills} --costs {tmp_path / 'costs'}", "real"),
    ):
        assert jaxrl_saoe(f"{command} {bars} --out {tmp_path / name}") == 0
    found = Run(tmp_path / "costs").summary["costs"]
    assert found.pop("impact") == "square-root"
    planted = {"half_spread": 0.6, "temporary_impact": 30, "permanent_impact": 70}
    assert found == pytest.approx(planted, 1e-3)
    simulated, real = (Run(tmp_path / x).summary["strategies"] for x in ("simulated", "real"))
    for name in ("net", "net_by_value", "deviation", "tail", "cost", "pa_arrival"):
        assert real["your fills"][name] == pytest.approx(simulated["VWAP"][name], abs=1e-2)
        assert real["TWAP"][name] == pytest.approx(simulated["TWAP"][name], abs=1e-2)
