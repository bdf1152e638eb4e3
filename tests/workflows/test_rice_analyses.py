"""`jaxrl rice optimize` and `ensemble`, and the functions behind them."""

import shutil

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import jaxrl
from jaxrl.cli import main
from jaxrl.envs import rice
from jaxrl.runs import Run
from jaxrl.workflows.rice import best_response_gains, nash_equilibrium, planner_optimum

pytestmark = pytest.mark.slow


def run_command(arguments, out):
    assert main(["rice", *arguments.split(), "--out", str(out)]) == 0
    return Run(out)


def resumed_copy(run, destination):
    """The run, finished again from the checkpoint before its last."""
    copy = Run(shutil.copytree(run.path, destination))
    (copy.path / "summary.json").unlink()
    shutil.rmtree(max((copy.path / "checkpoint").iterdir(), key=lambda path: int(path.name)))
    assert main(["resume", str(copy.path)]) == 0
    return copy


@pytest.fixture(scope="module")
def optimized(tmp_path_factory):
    return run_command("optimize --steps 150", tmp_path_factory.mktemp("optimize"))


def test_the_planner_beats_the_known_returns(optimized):
    returns = {name: row["mean_return"] for name, row in optimized.summary["policies"].items()}
    assert returns["best_constant"] == pytest.approx(6.165958, abs=1e-5)
    assert returns["nash"] < returns["planner_no_trade"] == pytest.approx(6.257, abs=1e-3)
    assert returns["planner"] == optimized.summary["mean_return"] > 6.315
    states = rice.replay(
        jaxrl.load_env(optimized), np.load(optimized.path / "plans.npz")["planner"]
    )
    assert np.mean(states.reward) * 20 == pytest.approx(returns["planner"], rel=1e-6)


def test_no_region_gains_by_leaving_the_equilibrium(optimized):
    env, plans = jaxrl.load_env(optimized), np.load(optimized.path / "plans.npz")
    np.testing.assert_allclose(nash_equilibrium(env, steps=150), plans["nash"], atol=1e-6)
    assert optimized.summary["best_response_gains"]["nash"]["max"] < 1e-4
    cooperation = planner_optimum(env, trade=False, steps=150)
    # Every region gains by leaving the planner's optimum. The least is as in float64, at 400 steps.
    assert best_response_gains(env, cooperation, steps=150).min() == pytest.approx(7.7e-5, abs=5e-6)

    # An optimiser that knows nothing of gradients, on the env itself.
    def loss(changes):
        plan = plans["nash"].copy()
        plan[:, 15, :2] += changes
        return -np.asarray(rice.replay(env, plan).reward, float)[:, 15].sum()

    assert loss(0) - minimize(loss, [0.05, 0.05], method="Nelder-Mead").fun < 1e-4


def test_the_social_cost_of_carbon_matches_a_pulse_and_the_known_figure(optimized):
    table = pd.read_csv(optimized.path / "social_cost.csv")
    assert set(table["discount_rate"]) == {0.015} and len(table) == 5 * 20 * 28
    world = table.query("region == 'World'").set_index(["policy", "year"])
    assert world.loc[("no_mitigation", 2020), "usd_per_tco2"] == pytest.approx(25.9, abs=0.05)
    # Rounding in float32 accounts for the absolute part, and the size of the pulse for the rest.
    np.testing.assert_allclose(world["usd_per_tco2_by_pulse"], world["usd_per_tco2"], 0.01, 0.3)


def test_optimize_resumes_to_the_same_result(optimized, tmp_path):
    copy = resumed_copy(optimized, tmp_path / "copy")
    for name in ("metrics.csv", "results.csv", "best_responses.csv"):
        assert (copy.path / name).read_text() == (optimized.path / name).read_text()


def test_an_ensemble_summarises_its_draws_and_resumes(tmp_path):
    options = "--draws 450 --calibration 3-regions --savings 0.25 --mitigation 0.1"
    run = run_command(f"ensemble {options} --checkpoint-seconds 0", tmp_path / "run")
    draws = pd.read_csv(run.path / "draws.csv")
    assert len(draws) == 450
    assert np.log(draws["damages_factor"]).std() == pytest.approx(0.5, rel=0.15)
    rise = run.summary["quantiles"]["temperature_rise"]
    assert rise["mean"] == pytest.approx(draws["temperature_rise"].mean(), rel=1e-5)
    assert (draws["temperature_rise"] < rise["q75"]).mean() == pytest.approx(0.75, abs=0.005)
    assert run.summary["variance_shares"]["temperature_rise"]["climate_sensitivity"] > 0.5

    env, last = jaxrl.load_env(run), draws.iloc[-1]
    growth = last["growth_factor"] * env.calibration.productivity_growth
    env = env.replace(
        temperature=rice.DiceTemperature(last["climate_sensitivity_factor"]),
        damages=rice.DiceDamages(last["damages_factor"]),
        calibration=env.calibration.replace(productivity_growth=growth),
    )
    states = jax.device_get(rice.replay(env, env.action(savings=0.25, mitigation=0.1)))
    assert states.gross_output.sum() == pytest.approx(last["gross_output"], rel=1e-5)

    copy = resumed_copy(run, tmp_path / "copy")
    for name in ("draws.csv", "quantiles.csv", "sensitivities.csv"):
        assert (copy.path / name).read_text() == (run.path / name).read_text()
