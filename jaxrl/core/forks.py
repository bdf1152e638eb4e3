"""JAX for a process that was forked after JAX had started, as Gymnasium's async workers are.

A fork copies none of XLA's threads, so a computation there waits for ever. Such a process hands
its work to a fresh interpreter, which ends when it does.
"""

import functools
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any

import jax
from jax._src.xla_bridge import backends_are_initialized

from jaxrl.core.errors import InputError
from jaxrl.core.pytree import to_numpy

_SETTINGS = "jax_enable_x64", "jax_threefry_partitionable", "jax_compilation_cache_dir"
_REFUSAL = (
    "JAX cannot run in a forked process, and the env cannot be sent to a fresh one: {}. Use "
    "jaxrl.adapters.to_gymnasium_vector, which needs no processes and is faster"
)
_UNPICKLABLE = "its classes and functions must be in a module that can be imported ({})"
_stranded = False


def is_stranded() -> bool:
    """Whether JAX cannot compute in this process."""
    return _stranded


def call_afresh(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """`function(*args, **options)` in the fresh interpreter. JAX arrays come back as NumPy's."""
    arrays: Any = (x for x in jax.tree.leaves((args, options)) if isinstance(x, jax.Array))
    if not all(array.is_ready() for array in arrays):
        raise InputError(_REFUSAL.format("its JAX arrays must be made before the fork"))
    try:
        request = pickle.dumps(functools.partial(function, *args, **options))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(_REFUSAL.format(_UNPICKLABLE.format(error))) from None
    connection = _interpreter()[0]
    connection.send_bytes(request)
    result, failure = connection.recv()
    if failure is not None:
        raise failure
    return result


@functools.cache
def _interpreter() -> tuple[Connection, subprocess.Popen]:
    ours, theirs = Pipe()
    program = f"from {__name__} import _serve; _serve({theirs.fileno()})"
    # Any accelerator belongs to the parent.
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "JAX_PLATFORMS": "cpu"}
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-c", program], env=variables, pass_fds=[theirs.fileno()]
        )
    ours.send({name: getattr(jax.config, name) for name in _SETTINGS})
    return ours, process


def _serve(descriptor: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller decides when to stop
    connection = Connection(descriptor)
    try:
        for name, value in connection.recv().items():
            jax.config.update(name, value)
        while True:
            connection.send(_answer(connection.recv_bytes()))
    except (EOFError, ConnectionError):
        pass


def _answer(request: bytes) -> tuple[Any, Exception | None]:
    try:
        work = pickle.loads(request)
    except (AttributeError, ImportError) as error:
        return None, InputError(_REFUSAL.format(_UNPICKLABLE.format(error)))
    try:
        return jax.tree.map(lambda x: to_numpy(x) if isinstance(x, jax.Array) else x, work()), None
    except Exception as error:
        return None, error


def _note_fork() -> None:
    global _stranded
    _stranded = _started_before_fork
    _interpreter.cache_clear()


def _note_start() -> None:
    global _started_before_fork
    _started_before_fork = backends_are_initialized()


_started_before_fork = False
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_note_start, after_in_child=_note_fork)
