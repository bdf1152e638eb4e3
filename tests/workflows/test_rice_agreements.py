"""A protocol in a file of the user's own, through every command; and `jaxrl rice coalitions`."""

import shutil

import jax
import numpy as np
import pandas as pd
import pytest

import jaxrl
from jaxrl import cli
from jaxrl.cli import main
from jaxrl.networks import MLP
from jaxrl.runs import Run
from jaxrl.runs.given import Given
from jaxrl.workflows.rice import TrainConfig, job, optimize_job
from tests.probes import DATA

CLUB = """
from jaxrl.envs import rice

class Club(rice.Protocol):
    floor: float = 0.6

    def bounds(self, env, state):
        return {"mitigation": (self.floor, 1)}

LAX = Club(0.1)
"""


def command(arguments, out):
    assert main(["rice", *arguments.split(), "--no-progress", "--out", str(out)]) == 0
    return Run(out)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("agreements")
    (home / "club.py").write_text(CLUB)
    header, *rows = (DATA / "rice" / "three_regions.csv").read_text().splitlines()
    (home / "world.csv").write_text("\n".join([f"{header},xN", *(f"{row},5" for row in rows)]))
    return home


@pytest.fixture(scope="module")
def trained(home):
    model = f"--calibration {home}/world.csv --protocol {home}/club.py:Club --no-trade"
    learner = "--learner gradient --total-steps 2000 --policy-per-region --hidden 8"
    return command(f"train {model} {learner}", home / "trained")


@pytest.mark.slow
def test_gradients_reach_the_equilibrium_under_the_users_rule(trained):
    summary, nash = trained.summary, trained.summary["baselines"]["nash"]
    assert summary["env_steps"] == 2000
    assert summary["mean_mitigation"] == pytest.approx(0.6) == nash["mean_mitigation"]
    assert summary["mean_return"] == pytest.approx(nash["mean_return"], abs=2e-3)
    assert summary["best_response_gains"]["trained"]["max"] < 2e-3


@pytest.mark.slow
def test_a_run_never_imports_its_protocol_and_knows_it_again(trained, home, tmp_path, capsys):
    club, copy = f"{home}/club.py:Club", Run(shutil.copytree(trained.path, tmp_path / "copy"))
    (copy.path / "summary.json").unlink()
    for arguments, message in [
        (f"resume {copy.path}", f"Name it again with --protocol {club}"),
        (f"resume {copy.path} --protocol {home}/club.py:LAX", "floor was 0.6, and is now 0.1"),
        (f"rice train --init-from {trained.path}", "name that with --protocol too"),
        (f"rice optimize --policy {trained.path}", "Name it again"),
    ]:
        assert main(arguments.split()) == 1 and message in capsys.readouterr().err
    assert main(["resume", str(copy.path), "--protocol", club]) == 0
    assert copy.summary["mean_return"] == trained.summary["mean_return"]
    assert jaxrl.load_env(trained, env=club).protocol.floor == 0.6


@pytest.mark.slow
def test_the_analyses_obey_the_users_rule(trained, home, tmp_path):
    protocol = f"--protocol {home}/club.py:Club"
    options = f"--policy {trained.path} {protocol} --steps 150 --weights negishi"
    run = command(f"optimize {options}", tmp_path / "optimize")
    assert all(plan[..., 1].min() >= 0.6 for plan in np.load(run.path / "plans.npz").values())
    assert run.summary["best_response_gains"]["trained"]["max"] < 2e-3
    assert np.argmin(run.summary["weights"]) == 0  # the poorest region

    model = f"--calibration {home}/world.csv --no-trade --draws 100 --savings 0.2"
    ruled = command(f"ensemble {model} --mitigation 0 {protocol}", tmp_path / "ruled")
    free = command(f"ensemble {model} --mitigation 0.6", tmp_path / "free")
    pd.testing.assert_frame_equal(*(pd.read_csv(x.path / "draws.csv") for x in (ruled, free)))


@pytest.mark.slow
def test_coalitions_are_judged_in_each_world_and_the_run_resumes(home, tmp_path):
    options = f"--calibration {home}/world.csv --draws 3 --checkpoint-seconds 0"
    run = command(f"coalitions {options}", tmp_path / "run")
    table, returns = (pd.read_csv(run.path / x) for x in ("coalitions.csv", "returns.csv"))
    assert len(table) == 8 and table["temperature_rise"].idxmin() == 7
    assert set((3 * table["stable_share"]).round(6)) <= {0, 1, 2, 3}
    each = returns["return"].to_numpy().reshape(8, 3)
    left = each[[6, 5, 4], [0, 1, 2]]
    assert table["internal"][7] == (each[7] >= left).all()
    assert each[7].sum() > each[0].sum()

    copy = Run(shutil.copytree(run.path, tmp_path / "copy"))
    (copy.path / "summary.json").unlink()
    shutil.rmtree(copy.path / "checkpoint" / "4")
    assert main(["resume", str(copy.path)]) == 0
    assert (copy.path / "coalitions.csv").read_text() == (run.path / "coalitions.csv").read_text()


def test_a_central_critic_sees_the_others_and_the_actor_does_not():
    network = job.network_of(TrainConfig(central_critic=True, policy_per_region=True))
    shapes = jax.eval_shape(network.init, jax.random.key(0), np.ones((1, 1, 3, 4)))
    rng = np.random.default_rng(0)
    params = jax.tree.map(lambda x: rng.normal(0, 0.2, x.shape), shapes)
    seen = np.ones((2, 1, 3, 4))
    seen[1, 0, 2] = 0
    actor, critic = jax.device_get(jax.jit(network.apply)(params, seen))
    np.testing.assert_array_equal(actor[0, 0, :2], actor[1, 0, :2])
    assert not np.allclose(critic[0, 0, 0], critic[1, 0, 0])
    assert not np.allclose(actor[0, 0, 0], actor[0, 0, 1])  # though they see the same


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train --protocol club", "bilateral, basic-club or your own as file.py:Class"),
        ("optimize --protocol {home}/club.py:rice", "must be a subclass of rice.Protocol"),
        ("train --learner gradient --central-critic", "central_critic needs PPO"),
        ("ensemble --no-trade --tariff-revenue", "tariff_revenue needs trade"),
        ("ensemble --protocol basic-club --moves votes 1", "each name in moves must be one of"),
        ("coalitions --calibration 20-regions", "name those to judge, with --coalitions"),
        ("coalitions --coalitions Atlantis+Lemuria", "names 'Atlantis', which is no region"),
        ("coalitions --protocol bilateral", "Bilateral has moves"),
    ],
)
def test_bad_settings_are_refused(arguments, message, home, tmp_path, capsys):
    arguments = ["rice", *arguments.format(home=home).split(), "--out", str(tmp_path / "run")]
    assert main(arguments) == 1
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "rate"),
    [("", 0), ("--calibration dice-2016", 0.015), ("--calibration dice-2016 --discount-rate 0", 0)],
)
def test_only_dice_discounts_unless_told_to(flags, rate):
    config = cli._settings(optimize_job.WORKFLOW, "rice optimize", flags.split())
    assert optimize_job.WORKFLOW.settle(config, Given())[0].discount_rate == rate


def test_a_network_of_the_users_own_still_gets_the_originals_features():
    def seen(network, **settings):
        return job.WORKFLOW.settle(TrainConfig(**settings), Given(network=network))[0].observation

    assert (seen(None), seen(MLP())) == ("compact", "split")
    assert seen(MLP(), observation="compact") == "compact"
