"""Run folders that a release saved open whole, and go on to the numbers that it gave."""

import jax
import numpy as np
import pytest

import jaxrl
from jaxrl.runs import checkpoints, on_metrics, storage
from jaxrl.workflows.commands import COMMANDS
from tests.runs.released import ARCHIVES, assert_same_metrics, unpack


class EnoughError(Exception):
    """Spares a test the compiling of what would come next."""


def name_of(archive):
    return f"{archive.parent.name}/{archive.name.removesuffix('.tar.xz')}"


def archives(*names):
    chosen = [path for path in ARCHIVES if not names or name_of(path).split("/")[1] in names]
    return pytest.mark.parametrize("archive", chosen, ids=name_of)


@archives()
def test_settings_and_results_can_be_read(archive, tmp_path):
    stopped, finished = unpack(archive, tmp_path)
    config = COMMANDS[stopped.config["command"]].load().config_of(stopped)
    assert config.out.name == archive.name.removesuffix(".tar.xz")
    assert finished.summary["seconds"] > 0
    assert len(finished.metrics) - 2 == len(stopped.metrics) == checkpoints.saved_chunks(stopped)[0]


@pytest.mark.slow
@archives()
def test_a_stopped_run_goes_on_as_it_would_have(archive, tmp_path):
    if "bridge-lead" in archive.name:
        pytest.importorskip("endplay", reason="needs endplay: pip install '.[dds]'")
    stopped, finished = unpack(archive, tmp_path)

    def stop_before_the_report(run, update, row):
        if update == len(finished.metrics):
            raise EnoughError

    with on_metrics(stop_before_the_report), pytest.raises(EnoughError):
        jaxrl.resume(stopped)
    assert_same_metrics(stopped, finished)


@pytest.mark.slow
@archives("ppo-train", "ppo-train-gru", "rice-train", "saoe-train", "bridge-train")
def test_a_saved_policy_loads_with_its_env(archive, tmp_path):
    _, run = unpack(archive, tmp_path)
    env, policy = jaxrl.load_env(run), jaxrl.load_policy(run)
    assert policy.observation_spaces == tuple(jax.tree.leaves(env.observation_space))
    saved = storage.read(run.path / "checkpoint" / str(len(run.metrics)))
    expected = [saved[name] for name in saved if name.startswith("policy.")]
    assert sorted(np.asarray(x).tobytes() for x in jax.tree.leaves(policy)) == sorted(
        x.tobytes() for x in expected
    )


@pytest.mark.slow
@archives("pgmorl-train")
def test_a_saved_front_loads_with_policies_that_earn_their_returns(archive, tmp_path):
    _, run = unpack(archive, tmp_path)
    front, listed = jaxrl.load_front(run), np.loadtxt(run.path / "final/objs.txt", delimiter=",")
    np.testing.assert_allclose(front.returns, listed, atol=1e-6)
    fresh = front.reevaluate(jaxrl.load_env(run), jax.random.key(0), num_episodes=1)
    np.testing.assert_allclose(fresh.returns, front.returns, rtol=1e-4)
