import dataclasses
import shutil

import jax
import numpy as np
import pandas as pd
import pytest

import jaxrl
from experiments import td_nexting, td_robot_log
from jaxrl.analysis.nexting.predictors import Predictors
from jaxrl.cli import main
from jaxrl.envs import wanderer
from jaxrl.readers.sensors import stream
from jaxrl.readers.sensors.log import SensorLog
from jaxrl.readers.tables.report import Report
from jaxrl.runs import Run, checkpoints
from jaxrl.workflows.td import NextingConfig, load_predictor, nexting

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
    tables |= {"times.csv", "predictions.csv", "predictions.f32", "predictor.npz"}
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
    worst = results.loc[(results["autostep_rmse"] / results["repeat_rmse"]).idxmax()]
    assert run.summary["worst_channels"][0]["autostep_ratio"] == pytest.approx(
        worst["autostep_ratio"]
    )

    table = pd.read_csv(run.path / "predictions.csv")
    assert list(table) == ["time", f"'{NAME} [5]", "other [5]"]
    assert list(table["time"][[0, BREAK, SAMPLES - 1]]) == [0, BREAK + 100, SAMPLES + 99]
    assert table["other [5]"].isna().sum() == 20
    written = (table.iloc[scored, 1] - WAVE.min()) / np.ptp(WAVE)
    assert np.sqrt(np.mean((written - returns) ** 2)) == pytest.approx(
        results["autostep_rmse"][0], 1e-3
    )


@pytest.mark.slow
@pytest.mark.parametrize(("features", "learner"), [("history", "autostep"), ("tiles", "swift")])
def test_a_live_predictor_goes_on_as_the_command_would(features, learner, tmp_path):
    # The first part holds the extremes, so both runs scale alike.
    log = pd.DataFrame({"wave": WAVE[:400], "saw": np.arange(400.0) % 7})
    log.loc[:1, "wave"] = 40, 60
    log.loc[330:344, "saw"], log.loc[360, "wave"] = np.nan, 1e6
    log.to_csv(tmp_path / "log.csv", index=False)
    config = NextingConfig(
        data=tmp_path / "log.csv", timescales=(2, 5), features=features, learner=learner
    )
    with pytest.warns(UserWarning, match="wild readings, which were left out of the range of wave"):
        whole = nexting(dataclasses.replace(config, out=tmp_path / "whole"))
    part = nexting(dataclasses.replace(config, out=tmp_path / "part", samples=320))

    predictor, live = load_predictor(part), []
    for number, row in log[320:].iterrows():
        live.append(predictor.update(row if number % 2 else list(row)).T.ravel())
        if number == 335:
            predictor.save(tmp_path / "saved")
            predictor = load_predictor(tmp_path / "saved")
    expected = pd.read_csv(whole.path / "predictions.csv", index_col="sample")[320:]
    np.testing.assert_allclose(live, expected, rtol=1e-4, atol=1e-4)
    assert np.isnan(live).sum() == 2 * 5 and whole.summary[f"{learner}_rmse"] < 1

    for readings, message in (([1], "one reading for each"), ({"wave": 1}, "lack saw")):
        with pytest.raises(jaxrl.InputError, match=message):
            predictor.update(readings)
    (tmp_path / "saved").write_bytes((tmp_path / "saved").read_bytes()[:999])
    with pytest.raises(jaxrl.InputError, match="damaged"):
        load_predictor(tmp_path / "saved")


@pytest.mark.parametrize("features", ["history", pytest.param("tiles", marks=pytest.mark.slow)])
def test_one_wild_reading_does_not_blunt_a_channel(features):
    predictors, errors = (
        Predictors.of(NextingConfig(timescales=(5,), features=features), 1, 600, 0.5),
        [],
    )
    for reading in (WAVE[250], 1e9, -1e300):
        values = np.where(np.arange(600) == 250, reading, WAVE[:600])[:, None]
        source, (rows,) = stream.cleaned(SensorLog(["wave"], values, None), "", None, 0, Report())
        assert source.channels[0].wild == (reading != WAVE[250])
        progress = predictors.advance(jax.jit(predictors.init)(), rows[:, :1], rows[:, 1] > 0, 0)[0]
        errors.append(progress.tally.rmse.ravel())
    assert errors[0][0] < 0.9 * errors[0][-1]
    # Least squares is left out: it never forgets the few returns that any gap cuts short.
    clean, *spoilt = np.delete(errors, predictors.methods.index("rls"), axis=1)
    np.testing.assert_allclose(spoilt, [clean, clean], rtol=0.1)


def test_rare_events_are_not_wild():
    rain = np.zeros((5000, 1))
    rain[100:110, 0] = np.arange(10) ** 2
    source, _ = stream.cleaned(SensorLog(["rain"], rain, None), "", None, 0, Report())
    assert source.channels == (stream.Channel("rain", 0, 81),)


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
    for name in ("metrics.csv", "results.csv", "predictions.csv", "predictions.png"):
        assert (copy.path / name).read_bytes() == (run.path / name).read_bytes()


def test_the_state_does_not_grow_with_the_stream():
    short, long = (
        jax.eval_shape(Predictors.of(NextingConfig(), 3, n, 0.5).init) for n in (5000, 10**8)
    )
    assert jax.tree.leaves(short) == jax.tree.leaves(long)


def test_the_robot_is_seeded_and_stays_in_its_pen():
    short, long, other = (
        np.concatenate(list(wanderer.simulate(*a))) for a in ((0, 1500), (0, 9000), (1, 1500))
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
        data=tmp_path / "log.npz",
        out=tmp_path / "run",
        timescales=(5,),
        step_size=10,
        features="tiles",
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
        ("--features history --tilings 2", "tilings is a setting of tiles"),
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


@pytest.mark.slow
def test_the_default_beats_repeating_on_a_log_that_it_was_not_tuned_on(published_data, tmp_path):
    with pytest.warns(UserWarning):
        ratios = td_nexting.ratios(published_data, "logs/beijing_pm25.csv.gz", tmp_path)
    assert (ratios["autostep_ratio"] < [1.01, 0.9, 0.9]).all()
