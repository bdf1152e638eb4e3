"""How a command takes Ctrl-C and a request to terminate."""

import contextlib
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator

_ECHO_SECONDS = 0.2  # a wrapper such as `timeout` passes on a signal that we get as well


@contextlib.contextmanager
def handling_signals(may_exit: bool) -> Iterator[None]:
    """SIGTERM, which schedulers send a little before they kill, acts as Ctrl-C.

    With `may_exit`, a second signal ends the process even inside a compilation or a long update,
    where Python's own handlers cannot run.
    """
    if threading.current_thread() is not threading.main_thread():  # no other receives signals
        yield
        return
    if may_exit:
        reader, writer = socket.socketpair()
        writer.setblocking(False)
        signal.set_wakeup_fd(writer.detach())
        threading.Thread(target=_exit_at_second, args=(reader,), daemon=True).start()
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _exit_at_second(signals: socket.socket) -> None:
    first = None
    while number := signals.recv(1):
        if number[0] not in (signal.SIGINT, signal.SIGTERM):
            continue
        first = first or time.monotonic()
        if time.monotonic() - first > _ECHO_SECONDS:
            print("\njaxrl: stopped at once; the last checkpoint stands", file=sys.stderr)
            os._exit(130)
