import struct
import sys
from pathlib import Path

import numpy as np
import pytest

import jaxrl
from jaxrl.runs import Run, checkpoints, folder, on_metrics
from tests.runs import walk

pytestmark = pytest.mark.usefixtures("home")


def test_a_callback_sees_each_row_once_and_can_stop_the_run():
    seen = []

    def watch(run, update, row):
        seen.append((run, update, row.pop("mean"), len(run.metrics)))
        if update == 2:
            raise LookupError

    with on_metrics(watch):
        with pytest.raises(LookupError):
            walk.WORKFLOW.start(walk.WalkConfig(out="run"))
        assert checkpoints.saved_chunks(Run("run"))[-1] == 2
        run = jaxrl.resume("run")
    walk.WORKFLOW.start(walk.WalkConfig(out="unwatched"))
    assert seen == [(run, n, row["mean"], n) for n, row in enumerate(run.metrics, start=1)]


def scalars(run):
    """`(step, tag, value)` from TensorBoard's records: a length, a check, an event, a check."""
    event = pytest.importorskip("tensorboardX.proto.event_pb2").Event
    (path,) = (run.path / "tensorboard").iterdir()
    content, found = path.read_bytes(), []
    while content:
        (size,) = struct.unpack_from("Q", content)
        record, content = event.FromString(content[12 : 12 + size]), content[16 + size :]
        found += [(record.step, value.tag, value.simple_value) for value in record.summary.value]
    return found


def test_tensorboard_has_each_number_once_even_after_a_crash(monkeypatch):
    pytest.importorskip("tensorboardX", reason="needs tensorboardX: pip install '.[tensorboard]'")
    save = checkpoints.save
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(checkpoints, "save", lambda *a: 1 / 0 if a[1] == 3 else save(*a))
        walk.WORKFLOW.start(walk.WalkConfig(out="run", tensorboard=True))
    assert scalars(Run("run"))[-1][0] == 3
    run = jaxrl.resume("run")
    rows = enumerate(folder.read_metrics(run), start=1)
    assert scalars(run) == [
        (n, t, np.float32(row[t])) for n, row in rows for t in ("update", "mean")
    ]


def test_tensorboard_without_its_extra_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "tensorboardX", None)
    assert walk.main(["random", "walk", "--tensorboard"]) == 1
    assert 'pip install ".[tensorboard]"' in capsys.readouterr().err
    assert not Path("runs").exists()
