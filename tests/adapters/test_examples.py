"""The manual's examples of training through an adapter, as written but with tiny budgets."""

import dataclasses
from pathlib import Path

import pytest

import jaxrl
from jaxrl.envs import registry
from jaxrl.workflows import pgmorl, ppo
from tests.test_docs import ROOT, blocks

TINY = {"total_steps": 96, "num_envs": 4, "num_steps": 8, "num_minibatches": 1, "num_epochs": 1}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the policy is no better than random play")
def test_the_training_examples_run(tmp_path, monkeypatch):
    for module in ("mo_gymnasium", "gymnax", "pgx"):
        pytest.importorskip(module, reason=f"needs {module}: pip install '.[dev]'")

    def tiny_ppo(config, train=ppo.train):
        return train(dataclasses.replace(config, ppo=config.ppo.replace(**TINY), eval_episodes=4))

    def tiny_pgmorl(config, train=pgmorl.train):
        algorithm = config.algorithm.replace(
            ppo=config.algorithm.ppo.replace(**TINY), warmup_iterations=2, generation_iterations=1
        )
        return train(dataclasses.replace(config, algorithm=algorithm))

    monkeypatch.setattr(ppo, "train", tiny_ppo)
    monkeypatch.setattr(pgmorl, "train", tiny_pgmorl)
    monkeypatch.setattr(registry, "_registered", {})
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs" / "adapters.md"
    setup = [block for block in blocks(page, "python") if "from_gymnasium" in block]
    exec("\n".join(["import gymnasium", *setup, *blocks(page, "py")]), {"jaxrl": jaxrl})

    finished = sorted(path.parent.name for path in Path("runs").glob("*/summary.json"))
    assert finished == [
        "pgmorl-fruit-tree-1",
        "pgmorl-pendulum-1",
        "ppo-breakout-1",
        "ppo-lake-1",
        "ppo-tic-tac-toe-1",
    ]
