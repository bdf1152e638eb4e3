import shutil

import jax
import numpy as np
import pandas as pd
import pytest

import jaxrl
from experiments import td_robot_log
from jaxrl.cli import main
from jaxrl.runs import Run, checkpoints
from jaxrl.workflows.td import NextingConfig, nexting, robot
from jaxrl.workflows.td.predictors import Predictors

SAMPLES, BREAK, HOLE, DELAY = 2000, 1500, slice(1200, 1230), 31
WAVE = 50 + 10 * np.sin(np.arange(SAMPLES) / 4)
NAME = "=sin($x^$)"  # neither a formula nor mathematics


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A run on a log with every kind of gap, which is then deleted."""
    home, steps = tmp_path_factory.mktemp("nexting"), np.arange(SAMPLES)
    other = np.cos(steps / 4)
    other[HOLE] = np.nan
    log = {"time": steps + 100 * (steps >= BREAK), NAME: WAVE, "other": other, "still": 3}
    pd.DataFrame(log).to_csv(home / "log.csv", index=False)
    options = {"timescales": (5,), "checkpoint_seconds": 1e9, "step_size": 0.3}
    with pytest.warns(UserWarning) as notes:
        run = nexting(NextingConfig(data=home / "log.csv", out=home / "run", **options))
    (note,) = (str(note.message) for note in notes)  # a log gets one report
    assert "constant channels: still" in note and "missing in other: 10 bridged" in note
    assert "breaks in time, across which nothing is learnt or scored: 1" in note
    (home / "log.csv").unlink()
    return run


@pytest.mark.slow
def test_the_folder_has_its_files(run):
    plots = {"predictions.png", "learning.png", "errors.png"}
    tables = {"metrics.csv", "results.csv", "channels.csv", "stream.json", "stream.f32"}
    expected = {"config.json", "summary.json", "checkpoint", *plots, *tables}
    assert {path.name for path in run.path.iterdir()} == expected
    assert run.metrics[-1]["samples"] == run.summary["samples"] == SAMPLES
    with pytest.raises(ValueError, match="trains no policy"):
        jaxrl.load_policy(run)


@pytest.mark.slow
def test_gaps_and_constant_channels_are_reported(run):
    expected = {
        "constant_channels": ["still"],
        "held_readings": 10,
        "missing_readings": 20,
        "breaks": 1,
    }
    assert {name: run.summary[name] for name in expected} == expected
    channels = pd.read_csv(run.path / "channels.csv", index_col="channel")["status"]
    assert channels.to_dict() == {
        f"'{NAME}": "predicted",
        "other": "predicted",
        "still": "constant",
    }
    assert list(pd.read_csv(run.path / "results.csv")["skipped_updates"]) == [1, 1 + 21]


@pytest.mark.slow
def test_errors_are_against_the_returns_that_followed(run):
    wave = (WAVE - WAVE.min()) / np.ptp(WAVE)
    scored = np.r_[SAMPLES // 2 : BREAK - DELAY, BREAK : SAMPLES - DELAY]
    returns = wave[scored[:, None] + 1 + np.arange(DELAY)] @ (0.2 * 0.8 ** np.arange(DELAY))
    results = pd.read_csv(run.path / "results.csv")
    assert list(results["scored_samples"]) == [len(scored), len(scored) - 20 - DELAY]
    assert results["repeat_rmse"][0] == pytest.approx(
        np.sqrt(np.mean((wave[scored] - returns) ** 2)), 1e-5
    )
    assert (results[["autostep_rmse", "td_rmse"]].max(axis=1) < results["repeat_rmse"] / 3).all()
    assert run.summary["autostep_rmse"] == pytest.approx(results["autostep_rmse"].mean())


@pytest.mark.slow
def test_a_run_that_was_stopped_resumes_exactly(run, tmp_path, monkeypatch):
    copy, save = Run(shutil.copytree(run.path, tmp_path / "moved")), checkpoints.save
    (copy.path / "summary.json").unlink()
    shutil.rmtree(copy.path / "checkpoint" / str(len(run.metrics)))
    settings = (copy.path / "config.json").read_text()

    def crash_at_a_checkpoint(run, chunk, state):
        if chunk == 15:
            save(run, chunk, state)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        (copy.path / "config.json").write_text(settings.replace("1000000000.0", "0"))
        patch.setattr(checkpoints, "save", crash_at_a_checkpoint)
        assert main(["resume", str(copy.path)]) == 130
    (copy.path / "config.json").write_text(settings)
    assert main(["resume", str(copy.path)]) == 0
    for name in ("metrics.csv", "results.csv", "predictions.png"):
        assert (copy.path / name).read_bytes() == (run.path / name).read_bytes()


def test_the_state_does_not_grow_with_the_stream():
    short, long = (jax.eval_shape(Predictors.of(NextingConfig(), 3, n).init) for n in (5000, 10**8))
    assert jax.tree.leaves(short) == jax.tree.leaves(long)


def test_the_robot_is_seeded_and_stays_in_its_pen():
    short, long, other = (
        np.concatenate(list(robot.simulate(*a))) for a in ((0, 1500), (0, 9000), (1, 1500))
    )
    np.testing.assert_array_equal(short, long[:1500])
    assert not np.allclose(short, other)
    assert (long[:, :4] > 0).mean() > 0.99 and (long.std(0) > 0.03).all()


@pytest.mark.slow
def test_learning_the_readings_beats_repeating_them_on_the_simulated_robot(tmp_path):
    channels = "--channels distance_front distance_right current --plot CURRENT"
    options = f"--samples 5000 --timescales 10 40 --cumulant reading {channels} --out {tmp_path}"
    assert main(f"td nexting {options}".split()) == 0
    for row in Run(tmp_path).summary["by_timescale"]:
        assert max(row["autostep_rmse"], row["td_rmse"]) < row["repeat_rmse"]


@pytest.mark.slow
def test_divergence_and_unscored_channels_are_reported(tmp_path):
    np.savez(tmp_path / "log.npz", wave=WAVE, rare=np.where(np.arange(SAMPLES) % 50, np.nan, WAVE))
    config = NextingConfig(
        data=tmp_path / "log.npz", out=tmp_path / "run", timescales=(5,), step_size=10
    )
    with pytest.warns(UserWarning) as notes:
        run = nexting(config)
    text = "\n".join(str(note.message) for note in notes)
    assert "long enough to score rare" in text and "\nTD(λ) diverged on 1 of 2" in text
    assert run.summary["autostep_rmse"] < 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--data missing.csv", "missing.csv: No such file"),
        ("--data missing.npz", "missing.npz: No such file"),
        ("--samples 500", "500 samples are too few"),
        ("--timescales 0.5", "each timescale must be a number from 1"),
        ("--timescales 5 5", "timescales must differ"),
        ("--plot sonar", "no varying channel 'sonar'"),
        ("--resolution 100000", "exceed the limit of 50,000,000 weights"),
        ("--lam 2", "lam must be a number from 0"),
        ("--time-column t", "give one with --data"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(
    options, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert main(f"td nexting {options}".split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("jaxrl: error: ") and message in line
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_robot_log_gives_rlparks_errors(published_data, float64):
    expected = {
        "Autostep, init_alpha=0.1": [0.0829, 0.1188, 0.1597],
        "Autostep, init_alpha=0.1/k": [0.0540, 0.0784, 0.1133],
        "TD, alpha=0.1/k": [0.0541, 0.0788, 0.1138],
        "TD, alpha=0.3/k": [0.0460, 0.0722, 0.1038],
        "current reading": [0.0309, 0.0684, 0.1206],
        "best constant": [0.2178, 0.2086, 0.1811],
    }
    errors, _ = td_robot_log.compare(published_data)
    np.testing.assert_allclose(errors.loc[list(expected)], list(expected.values()), atol=5e-5)
