"""The one host loop over compiled chunks, with progress, metrics and checkpoints between them."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tqdm.auto import tqdm

from jaxrl.core.pytree import Tree
from jaxrl.runs import callbacks, checkpoints, folder, hosts
from jaxrl.runs.folder import Row, Run


class Chunk(NamedTuple):
    """The result of one compiled piece of work. `finite` is False if it diverged."""

    state: Any
    row: Row
    finite: bool


def run_chunks(
    run: Run,
    state: Tree,
    advance: Callable[[Tree, Sequence[Row]], Chunk],
    num_chunks: int,
    *,
    checkpoint_seconds: float,
    progress: bool,
    shown: Sequence[str],
    start: Callable[[], Tree] | None = None,
) -> Tree:
    """Call `advance(state, rows so far)` until `num_chunks` are done, and return the last state.

    If the folder has a checkpoint, the loop goes on from there and `state` is only its template.
    Otherwise it begins with `start()`, which spares a resume that work, or else with `state`.
    The progress bar displays the columns `shown`. Raises `FloatingPointError` on divergence.
    """
    if checkpoints.saved_chunks(run):
        done, state = checkpoints.restore(run, state)
    else:
        done, state = 0, start() if start else state
    rows = folder.read_metrics(run, done)
    checkpoints.set_aside(run, after=done)
    folder.rewrite_metrics(run, rows)
    latest: Row = {}
    hidden = not (progress and hosts.is_first())
    bar = tqdm(total=num_chunks, initial=done, unit="update", mininterval=1, disable=hidden)
    with bar, _deferred_interrupt() as interrupted:
        _save(run, done, state)
        saved_at = time.monotonic()
        while not (stopping := hosts.meet(f"chunk {done}", interrupted.is_set())):
            if done >= num_chunks:
                break
            chunk = advance(state, rows)
            if not chunk.finite:
                _save(run, done, state)
                raise FloatingPointError(
                    f"the loss or the parameters became non-finite in update {done + 1}, so the "
                    f"run stopped. {run.path} keeps the last good checkpoint, after update {done}. "
                    "Try a lower learning rate, and check that rewards and observations are finite"
                )
            # The row comes first, so that no checkpoint is ever ahead of the metrics.
            folder.append_metrics(run, chunk.row)
            rows.append(chunk.row)
            done, state = done + 1, chunk.state
            try:
                callbacks.notify(run, done, chunk.row)
            except BaseException:
                _save(run, done, state)
                raise
            if time.monotonic() - saved_at >= checkpoint_seconds:
                _save(run, done, state)
                saved_at = time.monotonic()
            latest |= {name: chunk.row[name] for name in shown if not math.isnan(chunk.row[name])}
            bar.set_postfix(latest, refresh=False)
            bar.update()
        _save(run, done, state)
    if stopping or interrupted.is_set():
        raise KeyboardInterrupt(f"stopped; go on with: {folder.resume_command(run)}")
    return state


def _save(run: Run, done: int, state: Any) -> None:
    folder.sync(run.path / "metrics.csv")
    checkpoints.save(run, done, state)


@contextlib.contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Turns Ctrl-C into a flag, so that it cannot land inside a save. A second one acts at once."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():  # no other receives signals
        yield interrupted
        return

    # The command line treats a request to terminate as Ctrl-C.
    numbers = [signal.SIGINT]
    if signal.getsignal(signal.SIGTERM) is signal.default_int_handler:
        numbers.append(signal.SIGTERM)

    def defer(number: int, _: Any) -> None:
        interrupted.set()
        signal.signal(number, previous[number])

    previous: dict[int, Any] = {number: signal.getsignal(number) for number in numbers}
    try:
        for number in numbers:
            signal.signal(number, defer)
        yield interrupted
    finally:
        for number in numbers:
            signal.signal(number, previous[number])
