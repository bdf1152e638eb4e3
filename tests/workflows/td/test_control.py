import jax
import numpy as np
import pytest

import jaxrl
from jaxrl import cli
from jaxrl.algorithms import td
from jaxrl.runs import Run
from tests import probes


@pytest.mark.slow
def test_the_command_solves_the_mountain_car_and_saves_the_policy(tmp_path):
    command = ["td", "control", "--no-progress", "--total-steps", "60000", "--out"]
    assert cli.main([*command, str(tmp_path / "first")]) == 0
    run = Run(tmp_path / "first")
    assert run.summary["mean_return"] > -130 and run.summary["random_return"] == -200

    env, policy = jaxrl.load_env(run.path), jaxrl.load_policy(run.path)
    fresh = jaxrl.evaluate(env, policy, jax.random.key(1))
    assert fresh.mean() == pytest.approx(run.summary["mean_return"], abs=10)

    further = ["--init-from", str(run.path), "--epsilon", "0", "--total-steps", "4000"]
    assert cli.main([*command, str(tmp_path / "second"), *further]) == 0
    first, second = (
        np.mean([row["episode_return"] for row in each.metrics[:2]])
        for each in (run, Run(tmp_path / "second"))
    )
    assert first < -190 and second > -150


def test_sarsa_refuses_continuous_actions(tmp_path, capsys):
    assert cli.main(["td", "control", "--env", "mo-mountaincar", "--out", str(tmp_path / "r")]) == 1
    assert "use the actor-critic" in capsys.readouterr().err and not (tmp_path / "r").exists()


@pytest.mark.slow
def test_a_learner_with_its_own_coder_is_built_again_from_the_folder(tmp_path):
    coder = td.TileCoder.from_ranges([0], [3], td.Tilings(resolution=3, count=1))
    predictor = td.TD(alpha=0.1, trace=td.Replacing())
    learner = td.Sarsa(predictor=predictor, coder=coder, epsilon=0.5, total_steps=400, num_steps=50)
    run = jaxrl.train(probes.Guess(), learner, out=tmp_path, progress=False)
    policy = jaxrl.load_policy(run, env=probes.Guess())
    assert [policy.act(cue, np.arange(4) < 3) for cue in range(3)] == [0, 1, 2]
