"""A copy of `metrics.csv` as TensorBoard scalars, in the run's `tensorboard/`."""

import contextlib
import math
import time
from collections.abc import Iterator
from typing import Any

from jaxrl.core.extras import require
from jaxrl.runs.callbacks import listening
from jaxrl.runs.folder import Row, Run


def load_library() -> Any:
    return require("tensorboardX", "tensorboard")


@contextlib.contextmanager
def mirroring(run: Run) -> Iterator[None]:
    """Within this block, each row goes to an event file too, with its number as the step."""
    library, folder = load_library(), run.path.resolve() / "tensorboard"
    event = library.proto.event_pb2.Event
    # `SummaryWriter` writes from a thread, which would die unseen on a full disk.
    writer: Any = None

    def add(update: int, row: Row) -> None:
        values = [{"tag": tag, "simple_value": x} for tag, x in row.items() if not math.isnan(x)]
        scalars = event(wall_time=time.time(), step=update, summary={"value": values})
        writer.write(scalars.SerializeToString())

    def on_row(source: Run, update: int, row: Row) -> None:
        nonlocal writer
        if source != run:  # one that the user's own callback started
            return
        if writer is None:
            # A crash leaves points beyond the checkpoint, so each resume makes the copy afresh.
            folder.mkdir(exist_ok=True)
            for old in folder.glob("events.out.tfevents.*.jaxrl"):
                old.unlink()
            path = folder / f"events.out.tfevents.{time.time_ns()}.jaxrl"
            writer = stack.enter_context(contextlib.closing(library.RecordWriter(str(path))))
            header = event(wall_time=time.time(), file_version="brain.Event:2")
            writer.write(header.SerializeToString())
            for number, earlier in enumerate(run.metrics[: update - 1], start=1):
                add(number, earlier)
        add(update, row)
        writer.flush()

    with contextlib.ExitStack() as stack, listening(on_row):
        yield
