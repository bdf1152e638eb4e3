"""Telling a user's code of each new row of metrics."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator

from jaxrl.core.errors import InputError
from jaxrl.runs import hosts
from jaxrl.runs.folder import Row, Run

Callback = Callable[[Run, int, Row], object]

# Each with whether it is the user's, which may stop the run.
_callbacks: contextvars.ContextVar[tuple[tuple[Callback, bool], ...]] = contextvars.ContextVar(
    "callbacks", default=()
)


@contextlib.contextmanager
def on_metrics(callback: Callback) -> Iterator[None]:
    """Within this block, any run that starts or resumes calls `callback(run, update, row)`.

    `row` is the row just added to `metrics.csv`, as Python numbers by column, and `update` counts
    the rows from 1. If `callback` raises, the run saves a checkpoint and lets the error through.
    """
    if not callable(callback):
        raise InputError(f"callback must be a function of (run, update, row), not {callback!r}")
    with listening(callback, may_stop=True):
        yield


@contextlib.contextmanager
def listening(callback: Callback, may_stop: bool = False) -> Iterator[None]:
    token = _callbacks.set(((callback, may_stop), *_callbacks.get()))
    try:
        yield
    finally:
        _callbacks.reset(token)


def can_stop() -> bool:
    return any(may_stop for _, may_stop in _callbacks.get())


def notify(run: Run, update: int, row: Row) -> None:
    for callback, _ in _callbacks.get() if hosts.is_first() else ():
        callback(run, update, dict(row))
