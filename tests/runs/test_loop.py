import json
import signal

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl.runs import Run, checkpoints, folder
from jaxrl.runs.loop import Chunk, run_chunks

START = {"total": jnp.zeros(()), "key": jax.random.key(0)}


def play(path, fail_at=None, failure=None, checkpoint_seconds=1e9):
    def advance(state, rows):
        if failure is KeyboardInterrupt and len(rows) + 1 == fail_at:
            signal.raise_signal(signal.SIGINT)
        elif failure and len(rows) == fail_at:
            raise failure
        key, draw = jax.random.split(state["key"])
        total = state["total"] + jax.random.uniform(draw)
        row = {"chunk": len(rows) + 1, "total": float(total), "rare": np.nan}
        return Chunk({"total": total, "key": key}, row, finite=len(rows) != fail_at)

    path.mkdir(exist_ok=True)
    options = {"checkpoint_seconds": checkpoint_seconds, "progress": True, "shown": ["total"]}
    return run_chunks(Run(path), START, advance, 5, **options)


@pytest.mark.parametrize(
    ("failure", "seconds", "saved"),
    [(KeyboardInterrupt, 1e9, [0, 3]), (MemoryError, 1e9, [0]), (MemoryError, 0, [2, 3])],
)
def test_a_stopped_run_goes_on_to_the_same_result(tmp_path, failure, seconds, saved):
    whole, cut = tmp_path / "whole", tmp_path / "cut"
    with pytest.raises(failure):
        play(cut, 3, failure, seconds)
    assert checkpoints.saved_chunks(Run(cut)) == saved
    with (cut / "metrics.csv").open("a") as file:
        file.write("4,1.")  # as a crash in mid-line leaves it
    (cut / "checkpoint" / "5.orbax-checkpoint-tmp").mkdir()
    assert play(cut)["total"] == play(whole)["total"]
    assert (cut / "metrics.csv").read_text() == (whole / "metrics.csv").read_text()
    assert [row["chunk"] for row in Run(cut).metrics] == [1, 2, 3, 4, 5]
    assert np.isnan(Run(cut).metrics[0]["rare"])


def test_ctrl_c_never_cuts_a_save_short(tmp_path, monkeypatch):
    save = checkpoints.save

    def interrupted_save(run, chunk, state):
        if chunk == 2 and chunk not in checkpoints.saved_chunks(run):
            signal.raise_signal(signal.SIGINT)
        save(run, chunk, state)

    monkeypatch.setattr(checkpoints, "save", interrupted_save)
    with pytest.raises(KeyboardInterrupt, match="jaxrl resume"):
        play(tmp_path, checkpoint_seconds=0)
    assert checkpoints.saved_chunks(Run(tmp_path)) == [1, 2]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_divergence_keeps_the_last_good_checkpoint(tmp_path, capsys):
    with pytest.raises(FloatingPointError, match=r"non-finite in update 3.*after update 2"):
        play(tmp_path, fail_at=2)
    run = Run(tmp_path)
    done, state = checkpoints.restore(run, START)
    assert (done, len(run.metrics), state["total"]) == (2, 2, run.metrics[-1]["total"])
    assert "2/5" in capsys.readouterr().err


def test_a_checkpoint_that_does_not_fit_is_named(tmp_path):
    run = Run(tmp_path)
    checkpoints.save(run, 1, START)
    with pytest.raises(ValueError, match=r"total has shape \(\), not \(2,\)"):
        checkpoints.restore(run, START | {"total": jnp.zeros(2)})
    with pytest.raises(ValueError, match=r"does not fit.*see extra"):
        checkpoints.restore(run, START | {"extra": jnp.zeros(2)})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps({"format": folder.FORMAT + 1}), "upgrade jaxrl"),
        ("{}", "not written by jaxrl"),
        ("{", "damaged"),
    ],
)
def test_an_unusable_config_is_explained(tmp_path, content, message):
    (tmp_path / "config.json").write_text(content)
    with pytest.raises(ValueError, match=message):
        _ = Run(tmp_path).config
