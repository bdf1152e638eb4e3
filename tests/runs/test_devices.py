"""The commands' default sizes grow on an accelerator, and the user's own never do."""

import jax
import pytest

from jaxrl import cli
from jaxrl.algorithms.ppo import PPO
from jaxrl.runs import devices
from jaxrl.workflows import ppo
from jaxrl.workflows.commands import COMMANDS


def sizes(line, path):
    """The envs and steps that the command would settle on."""
    subject, verb, *flags = line.split()
    workflow = COMMANDS[f"{subject} {verb}"].load()
    learner = devices.sized(cli._settings(workflow, f"{subject} {verb}", flags))
    for name in path.split("."):
        learner = getattr(learner, name)
    return learner.num_envs, learner.total_steps


@pytest.mark.parametrize(
    ("line", "path", "on_cpu", "factor"),
    [
        ("ppo train", "ppo", (16, 500_000), 16),
        ("ppo train --learning-rate 0.01", "ppo", (16, 500_000), 16),
        ("ppo train --num-envs 16", "ppo", (16, 500_000), 1),
        ("ppo train --total-steps 500000", "ppo", (16, 500_000), 1),
        ("dqn train", "dqn", (16, 300_000), 16),
        ("dqn train --batch-size 256", "dqn", (16, 300_000), 1),
        ("rice train", "ppo", (4, 20_000), 16),
        ("saoe train", "ppo", (1024, 2_000_000), 16),
        ("saoe train --learner dqn", "dqn", (256, 1_000_000), 16),
        ("bridge train", "ppo", (64, 500_000), 16),
        ("bridge bidder", "ppo", (512, 4_000_000), 16),
        ("pgmorl train", "algorithm.ppo", (32, 576_000), 16),
        ("pgmorl train --env mo-ant --preset paper", "algorithm.ppo", (4, 8_000_000), 1),
    ],
)
def test_sizes_by_device(monkeypatch, line, path, on_cpu, factor):
    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")
    assert sizes(line, path) == on_cpu
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert sizes(line, path) == tuple(factor * size for size in on_cpu)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*random play")
def test_a_run_records_its_sizes_and_its_device(tmp_path, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    small = devices.scalable(PPO(num_envs=1, num_steps=4, total_steps=8))
    run = ppo.train(ppo.TrainConfig(ppo=small, out=tmp_path, eval_episodes=2, progress=False))
    assert (run.config["settings"]["ppo"]["num_envs"], run.config["device"]["platform"]) == (
        16,
        "gpu",
    )
    assert [row["env_steps"] for row in run.metrics] == [64, 128]
