"""The one host loop over compiled chunks, with progress, metrics and checkpoints between them."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tqdm.auto import tqdm

from jaxrl.core.errors import InputError
from jaxrl.core.files import sync
from jaxrl.core.pytree import Tree
from jaxrl.runs import callbacks, checkpoints, folder, hosts
from jaxrl.runs.folder import Row, Run

CHUNK_SECONDS = 0.5  # long enough to hide the host, and short enough for a prompt stop


class DivergedError(FloatingPointError, InputError):
    """Learning gave numbers that are not finite."""


class Chunk(NamedTuple):
    """The result of one update. `finite` is False if it diverged."""

    state: Any
    row: Row
    finite: bool


class Updates(NamedTuple):
    """The result of several: a row for each sound one, and the state after those.

    If the next diverged, `finite` is False, and `state` is None where it was overwritten.
    """

    state: Any
    rows: Sequence[Row]
    finite: bool


Advance = Callable[[Any, Sequence[Row], int], Updates]


def run_chunks(
    run: Run,
    state: Tree,
    advance: Callable[[Tree, Sequence[Row]], Chunk],
    num_chunks: int,
    **options: Any,
) -> Tree:
    """`run_updates`, for work that `advance(state, rows so far)` does one row at a time."""

    def once(state: Tree, rows: Sequence[Row], _: int) -> Updates:
        chunk = advance(state, rows)
        return (
            Updates(chunk.state, [chunk.row], True) if chunk.finite else Updates(state, [], False)
        )

    return run_updates(run, state, once, num_chunks, **options)


def run_updates(
    run: Run,
    state: Tree,
    advance: Advance,
    num_updates: int,
    *,
    checkpoint_seconds: float,
    progress: bool,
    shown: Sequence[str],
    start: Callable[[], Tree] | None = None,
    place: Callable[[Tree], Tree] = lambda state: state,
    chunk_seconds: float | None = None,
) -> Tree:
    """Call `advance(state, rows so far, at most)` until `num_updates` are done.

    If the folder has a checkpoint, the loop goes on from there and `state` is only its template.
    Otherwise it begins with `start()`, which spares a resume that work, or else with `state`.
    `place` readies either for `advance`. The progress bar displays the columns `shown`. Returns the
    last state, and raises `FloatingPointError` on divergence.
    """
    template = state
    if checkpoints.saved_chunks(run):
        done, state = checkpoints.restore(run, template)
    else:
        done, state = 0, start() if start else state
    state, rows = place(state), folder.read_metrics(run, done)
    checkpoints.set_aside(run, after=done)
    folder.rewrite_metrics(run, rows)
    latest: Row = {}
    hidden = not (progress and hosts.is_first())
    bar = tqdm(total=num_updates, initial=done, unit="update", mininterval=1, disable=hidden)
    with bar, _deferred_interrupt() as interrupted:
        _save(run, done, state)
        saved_at, size = time.monotonic(), 1
        while True:
            stopping, size = hosts.agree(f"update {len(rows)}", interrupted.is_set(), size)
            if stopping or len(rows) >= num_updates:
                break
            began = time.monotonic()
            state, new_rows, finite = advance(state, rows, min(size, num_updates - len(rows)))
            wanted = min(chunk_seconds or CHUNK_SECONDS, checkpoint_seconds)
            size = _next_size(size, len(new_rows), time.monotonic() - began, wanted)
            # The rows come first, so that no checkpoint is ever ahead of the metrics.
            folder.append_metrics(run, *new_rows)
            rows += new_rows
            if not finite:
                if state is None:
                    state = _replay(run, template, place, advance, rows)
                raise _diverged(run, len(rows), state)
            try:
                for update, row in enumerate(new_rows, start=len(rows) - len(new_rows) + 1):
                    callbacks.notify(run, update, row)
                    latest |= {x: row[x] for x in shown if not math.isnan(row.get(x, math.nan))}
            except BaseException:
                _save(run, len(rows), state)
                raise
            if time.monotonic() - saved_at >= checkpoint_seconds:
                _save(run, len(rows), state)
                saved_at = time.monotonic()
            bar.set_postfix(latest, refresh=False)
            bar.update(len(new_rows))
        _save(run, len(rows), state)
    if stopping or interrupted.is_set():
        raise KeyboardInterrupt(f"stopped; go on with: {folder.resume_command(run)}")
    return state


def _next_size(size: int, done: int, seconds: float, wanted_seconds: float) -> int:
    if callbacks.can_stop():  # at any row, and the checkpoint must then be of that row
        return 1
    fitting = wanted_seconds * done / max(seconds, 1e-9)
    return max(1, min(4 * size, int(fitting)))


def _replay(run: Run, template: Any, place: Any, advance: Advance, rows: Sequence[Row]) -> Any:
    """The state after `rows`, made again from the checkpoint, so that no update need copy one."""
    done, state = checkpoints.restore(run, template)
    state = place(state)
    while state is not None and done < len(rows):
        state, new_rows, _ = advance(state, rows[:done], len(rows) - done)
        done += len(new_rows)
    return state


def _diverged(run: Run, done: int, state: Any) -> DivergedError:
    if state is not None:
        _save(run, done, state)
    kept = max(checkpoints.saved_chunks(run), default=done)
    return DivergedError(
        f"the loss or the parameters became non-finite in update {done + 1}, so the run stopped. "
        f"{run.path} keeps the last good checkpoint, after update {kept}. "
        "Try a lower learning rate, and check that rewards and observations are finite"
    )


def _save(run: Run, done: int, state: Any) -> None:
    sync(run.path / "metrics.csv")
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
