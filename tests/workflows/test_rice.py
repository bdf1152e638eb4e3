import shutil

import jax
import numpy as np
import pandas as pd
import pytest

import jaxrl
from jaxrl.cli import main
from jaxrl.envs.rice import score
from jaxrl.runs import Run
from tests.probes import DATA

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A short negotiated run on a user's calibration, which is then deleted."""
    home = tmp_path_factory.mktemp("rice")
    calibration = shutil.copy(DATA / "rice" / "three_regions.csv", home)
    options = f"--calibration {calibration} --out {home / 'run'} --total-steps 24000 --hidden 8"
    assert main(f"rice train --negotiation --checkpoint-seconds 1e9 {options}".split()) == 0
    (home / "three_regions.csv").unlink()
    return Run(home / "run")


def test_the_folder_has_its_files(run):
    plots = {f"{name}.png" for name in ("learning", "temperature", "emissions", "output")}
    plots |= {"rates.png", "best_responses.png"}
    tables = {"best_responses.csv", "metrics.csv", "results.csv", "calibration.csv"}
    expected = {"config.json", "summary.json", "checkpoint", *plots, *tables}
    assert {path.name for path in run.path.iterdir()} == expected
    assert run.config["format"] == 2
    assert run.config["versions"]["jax"] == jax.__version__
    assert run.summary["env_steps"] == run.metrics[-1]["env_steps"] == 24_000


def test_the_report_sets_learning_beside_the_baselines(run):
    table = pd.read_csv(run.path / "results.csv", index_col="policy")
    returns, rises = table["mean_return"], table["temperature_rise"]
    assert returns["trained"] == pytest.approx(run.summary["mean_return"])
    assert returns["trained"] > returns["random_with_masks"] + 3 * table["return_std"].max() / 10
    assert returns["best_constant"] > returns["random"]
    assert rises["random_with_masks"] < rises["random"]
    assert table["mean_savings"]["random"] == pytest.approx(0.45, abs=0.02)
    assert returns["best_constant"] < returns["nash"] < returns["planner_no_trade"]
    # The learner sees relative rewards, but the metrics keep the env's own.
    assert run.metrics[-1]["episode_return"] == pytest.approx(returns["trained"], rel=0.03)
    gains = run.summary["best_response_gains"]
    assert gains["nash"]["max"] < 1e-3 < gains["trained"]["max"]


def test_the_saved_policy_and_env_give_the_summary(run):
    env, policy = jaxrl.load_env(run), jaxrl.load_policy(run)
    assert (env.num_players, env.negotiation, env.observation) == (3, True, "compact")
    key = jax.random.split(jax.random.key(0))[1]
    states = jaxrl.rollout(env, policy, key, num_envs=100).state
    assert (np.asarray(states.mitigation >= states.min_mitigation - 1e-6)[2::3]).all()
    assert float(score(env, states).mean_return.mean()) == pytest.approx(
        run.summary["mean_return"], rel=1e-3
    )


def test_resuming_elsewhere_gives_the_same_run(run, tmp_path):
    copy = Run(shutil.copytree(run.path, tmp_path / "moved"))
    (copy.path / "summary.json").unlink()
    shutil.rmtree(copy.path / "checkpoint" / "100")
    assert main(["resume", str(copy.path)]) == 0
    for name in ("metrics.csv", "results.csv"):
        assert (copy.path / name).read_text() == (run.path / name).read_text()


@pytest.mark.filterwarnings("ignore:the policy is no better")
def test_one_region_for_one_period_gets_a_report(tmp_path, capsys):
    header, row, *_ = (DATA / "rice" / "three_regions.csv").read_text().splitlines()
    (tmp_path / "one.csv").write_text(f"{header},xN\n{row},1")
    options = f"--calibration {tmp_path / 'one.csv'} --out {tmp_path} --total-steps 8 --hidden 2"
    assert main(f"rice train {options}".split()) == 0
    summary = Run(tmp_path).summary
    assert summary["climate_index"] is None
    assert summary["baselines"]["best_constant"]["mean_savings"] == 0  # there is no tomorrow
    assert "no climate index" in capsys.readouterr().out
