"""One run over several processes of `jax.distributed`. With one process, all of this does nothing.

Every process runs the whole command, but only the first has the run folder. The others have a
scratch folder each, so no command needs to ask who may write. They meet between chunks, to stop
together on Ctrl-C or an error instead of waiting for each other for ever.
"""

import contextlib
import io
import ipaddress
import os
import socket
import tempfile
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxrl.core.checks import check_count
from jaxrl.core.errors import InputError
from jaxrl.runs.folder import Run

_GOING_ON, _STOPPING, _FAILED = range(3)
_LONGEST_PATH = 4096
_BIND_ADDRESS = "JAX_COORDINATOR_BIND_ADDRESS"


class _MeetingError(InputError):
    """Raised in all processes that are still running, so none needs to be told."""


def join(coordinator: str, num_processes: int | None, process_id: int | None) -> None:
    """Start `jax.distributed`. With the `coordinator` "auto", JAX asks the cluster."""
    if coordinator == "auto":
        jax.distributed.initialize(num_processes=num_processes, process_id=process_id)
        return
    host, _, port = coordinator.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(f"--coordinator must be HOST:PORT or auto, not {coordinator!r}")
    check_count("--num-processes", num_processes)
    check_count("--process-id", process_id, low=0, high=(num_processes or 1) - 1)
    if process_id == 0 and _BIND_ADDRESS not in os.environ and _names_loopback(host):
        warnings.warn(
            f"{host} means the loopback address on this host, so no other host can reach it; give "
            f"this host's network address as --coordinator, or in {_BIND_ADDRESS}",
            stacklevel=2,
        )
    jax.distributed.initialize(
        coordinator,
        num_processes,
        process_id,
        cluster_detection_method="deactivate",
        # By default it would listen on every interface.
        coordinator_bind_address=os.environ.get(_BIND_ADDRESS, coordinator),
    )


def is_first() -> bool:
    return jax.process_index() == 0


@contextlib.contextmanager
def together() -> Iterator[Path | None]:
    """For a whole command. Gives each process but the first a scratch folder, and silences it."""
    with contextlib.ExitStack() as stack:
        try:
            if is_first():
                yield None
            else:
                stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
                yield Path(stack.enter_context(tempfile.TemporaryDirectory()), "run")
        except _MeetingError:
            raise
        except BaseException:
            _exchange(_FAILED, "", 1)  # which the others take for their next meeting
            raise
    meet("the end")


def meet(place: str) -> None:
    """Wait for all processes. All must be at the same `place`."""
    agree(place, False, 1)


def agree(place: str, stopping: bool, size: int) -> tuple[bool, int]:
    """Like `meet`. Returns whether any process is `stopping`, and the least of their sizes."""
    statuses, places, sizes = _exchange(_STOPPING if stopping else _GOING_ON, place, size)
    if _FAILED in statuses:
        raise _MeetingError(f"process {statuses.index(_FAILED)} failed; see its message")
    if len(set(places)) > 1:
        raise _MeetingError(
            "the processes differ in their settings or checkpoints; give all the same command, "
            "and to resume, the same folder"
        )
    return _STOPPING in statuses, min(sizes)


def first_run(run: Run) -> Run:
    """The `run` of the first process."""
    if jax.process_count() == 1:
        return run
    padded = np.frombuffer(os.fsencode(run.path).ljust(_LONGEST_PATH, b"\0"), np.uint8)
    path = multihost_utils.process_allgather(padded)[0]
    return Run(Path(os.fsdecode(path.tobytes().rstrip(b"\0"))))


def _names_loopback(host: str) -> bool:
    """Whether a name hides that address, as a host's own name does on Debian."""
    with contextlib.suppress(OSError, UnicodeError):  # JAX reports a name that cannot be resolved
        address = socket.gethostbyname(host)
        return host not in (address, "localhost") and ipaddress.ip_address(address).is_loopback
    return False


def _exchange(status: int, place: str, size: int) -> list[list[int]]:
    own = np.array([status, zlib.crc32(place.encode()), size], np.uint32)
    return (
        multihost_utils.process_allgather(own) if jax.process_count() > 1 else own[None]
    ).T.tolist()
