import dataclasses
import shlex
import shutil

import jax
import numpy as np
import pytest

import jaxrl
from jaxrl import cli
from jaxrl.algorithms import pgmorl
from jaxrl.envs import registry
from jaxrl.envs.classic import DeepSeaTreasure
from jaxrl.runs import on_metrics
from jaxrl.workflows.pgmorl import InterpolateConfig, TrainConfig, interpolate, job, preset, train
from jaxrl.workflows.training import NetworkConfig


class Unreferenced(DeepSeaTreasure):
    """Discrete actions, negative returns, and no origin."""

    reference_point = None


def parsed(monkeypatch, flags):
    configs = []
    monkeypatch.setattr(job.WORKFLOW, "start", configs.append)
    assert cli.main(["pgmorl", "train", *shlex.split(flags)]) == 0
    return configs[0]


def test_flags_change_the_preset_that_env_and_preset_name(monkeypatch):
    config = parsed(monkeypatch, "--gamma 0.5 --env mo-humanoid --preset paper --origin -1 -2")
    paper = preset("mo-humanoid", "paper")
    assert config.algorithm == paper.replace(origin=(-1, -2), ppo=paper.ppo.replace(gamma=0.5))
    assert parsed(monkeypatch, "--env=lqg3") == TrainConfig(env="lqg3")
    with pytest.raises(ValueError, match="not for 'lqg2'"):
        TrainConfig(preset="paper")


@pytest.mark.parametrize(
    ("env", "iterations", "tasks", "steps"),
    [
        ("mo-halfcheetah", 610, 6, 3.0e7),
        ("mo-walker2d", 610, 6, 3.0e7),
        ("mo-hopper", 976, 6, 4.8e7),
        ("mo-ant", 976, 6, 4.8e7),
        ("mo-swimmer", 244, 6, 1.2e7),
        ("mo-humanoid", 1220, 6, 1.2e8),
        ("mo-hopper3", 976, 15, 1.2e8),
    ],
)
def test_the_papers_budgets_and_its_horizon_rule(env, iterations, tasks, steps):
    paper = preset(env, "paper")
    assert paper.num_updates(None) == iterations
    assert len(paper.warmup_weights(3 if env.endswith("3") else 2)) == tasks
    assert paper.ppo.total_steps * tasks == steps
    fast = preset(env, "fast")
    assert fast.ppo.total_steps * len(fast.warmup_weights(3 if env.endswith("3") else 2)) <= steps
    assert (paper.ppo.truncation, preset(env).ppo.truncation) == ("zero", "bootstrap")


@pytest.mark.slow
def test_a_run_writes_the_originals_files_and_resumes_exactly(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(registry, "_registered", {"sea": Unreferenced})
    quick = preset("deep-sea-treasure")
    learner = quick.ppo.replace(total_steps=23 * 256, num_envs=8, num_steps=32, learning_rate=0.02)
    config = TrainConfig(
        env="sea",
        algorithm=quick.replace(ppo=learner, warmup_iterations=8, generation_iterations=4),
        network=NetworkConfig(hidden=(8,)),
        out=tmp_path / "whole",
        progress=False,
        checkpoint_seconds=1e9,
    )
    run = train(config)
    assert "Origin (chosen from the warm-up)" in capsys.readouterr().out

    def table(name):
        return np.loadtxt(run.path / name, delimiter=",", ndmin=2)

    front, env = jaxrl.load_front(run), jaxrl.load_env(run)
    np.testing.assert_allclose(front.returns, table("final/objs.txt"), atol=1e-6)
    np.testing.assert_array_equal(table("23/ep/objs.txt"), table("final/objs.txt"))
    assert len(front) > 1 and run.summary["hypervolume"] == pgmorl.hypervolume(
        front.returns, run.summary["origin"]
    )
    assert [len(table(f"{t}/elites/offsprings.txt")) for t in (8, 12, 23)] == [48, 24, 18]
    assert (
        table("12/elites/predictions.txt").shape == table("12/elites/weights.txt").shape == (6, 2)
    )
    graph = (run.path / "12/population/optgraph.txt").read_text().splitlines()
    assert (
        graph[0] == "24" and graph[1].startswith("0.000000,1.000000;") and graph[1].endswith(";-1")
    )
    assert int(graph[25]) == len(graph[26:]) == len(table("12/population/objs.txt"))
    played = jaxrl.evaluate(env, jaxrl.load_policy(run), jax.random.key(0), num_episodes=1)
    np.testing.assert_allclose(played[0], front.returns[front.best()], atol=1e-5)

    assert cli.main(["pgmorl", "interpolate", str(run.path), "--count", "20"]) == 0
    filled = pgmorl.hypervolume(table("interpolated/objs.txt"), front.origin)
    assert filled >= run.summary["hypervolume"] and (run.path / "families.png").exists()
    shutil.rmtree(run.path / "interpolated")

    # Stop in the warm-up, before there is an origin, and again in the middle of a generation.
    def cut(run, update, row):
        if update in (6, 14):
            raise RuntimeError("power cut")

    broken = tmp_path / "broken"
    with on_metrics(cut), pytest.raises(RuntimeError, match="power cut"):
        train(dataclasses.replace(config, out=broken))
    with on_metrics(cut), pytest.raises(RuntimeError, match="power cut"):
        jaxrl.resume(broken)
    assert len(jaxrl.load_front(broken)) > 0
    jaxrl.resume(broken)
    texts = [path for path in run.path.rglob("*.txt") if "checkpoint" not in path.parts]
    for path in [*texts, run.path / "metrics.csv"]:
        assert path.read_text() == (broken / path.relative_to(run.path)).read_text(), path
    jax.tree.map(np.testing.assert_array_equal, jaxrl.load_front(broken).policies, front.policies)

    flags = (run.path / "args.txt").read_text()
    assert parsed(monkeypatch, flags) == dataclasses.replace(config, out=None)


def test_interpolate_refuses_a_seed_that_would_wrap_round(tmp_path):
    with pytest.raises(jaxrl.InputError, match="seed must be a whole number from 0"):
        interpolate(InterpolateConfig(run=tmp_path, seed=2**32))
