"""Who may write in a folder: one process at a time, and never over a run or a user's file."""

import contextlib
import errno
import itertools
import os
import shutil
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path

import filelock

from jaxrl.core.errors import InputError
from jaxrl.runs.failures import FolderError
from jaxrl.runs.folder import STARTING, Run, resume_command

_NO_LOCKS = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EINVAL
_FILES = ("metrics.csv", "checkpoint", "summary.json")


def check_vacant(out: str | os.PathLike[str] | None, files: Collection[str]) -> None:
    """Raise `InputError` if `out` holds a run or any of `files`."""
    if out is not None:
        _check_vacant(run := Run(Path(out)), files)
        if run.path.exists() and not run.path.is_dir():
            raise InputError(f"{run.path} is a file; --out must name a folder")


def vacant_folder(out: str | os.PathLike[str] | None, name: str, files: Collection[str]) -> Run:
    """A folder that holds neither a run nor any of `files`; by default a new `runs/<name>-<n>`."""
    check_vacant(out, files)
    try:
        run = _new_folder(name) if out is None else Run(Path(out))
        run.path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FolderError(f"{error}; choose another --out") from error
    return run


@contextlib.contextmanager
def locked(run: Run) -> Iterator[None]:
    """Keep other processes out. The system frees the lock when its process ends, even by a kill."""
    path = run.path / ".lock"
    lock = filelock.FileLock(path, timeout=0, fallback_to_soft=False)  # a kill would leave that
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(
            f"{run.path} is in use by another process; wait for it to end, or stop it"
        ) from None
    except (NotImplementedError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in _NO_LOCKS:
            raise
        warnings.warn(
            f"the file system of {run.path} has no locks, so nothing keeps a second process out",
            stacklevel=2,
        )
    try:
        yield
    finally:
        lock.release()
        if run.finished:  # any sooner, and two processes could each lock a file of this name
            path.unlink(missing_ok=True)


@contextlib.contextmanager
def starting(run: Run, files: Collection[str]) -> Iterator[None]:
    """For writing some of `files` and then `config.json`, under the lock.

    What a start that failed or was killed leaves behind does not stand in the way of the next.
    """
    _check_vacant(run, files)
    _remove_leftovers(run, files)
    (run.path / STARTING).write_text("\n".join(files), encoding="utf-8")
    try:
        yield
    finally:
        if not (run.path / "config.json").exists():
            _remove_leftovers(run, files)
        (run.path / STARTING).unlink()


def _new_folder(name: str) -> Run:
    Path("runs").mkdir(exist_ok=True)
    numbers = itertools.count(1)
    while True:
        path = Path("runs") / f"{name}-{next(numbers)}"
        with contextlib.suppress(FileExistsError):  # of runs that start together, one makes it
            path.mkdir()
            return Run(path)


def _check_vacant(run: Run, files: Collection[str]) -> None:
    if (run.path / "config.json").exists():
        advice = "" if run.finished else f", or go on with: {resume_command(run)}"
        raise InputError(f"{run.path} already holds a run; choose another --out{advice}")
    ours = _leftovers(run, files)
    if taken := [f for f in (*_FILES, *files) if (run.path / f).exists() and f not in ours]:
        raise InputError(f"{run.path} already holds {', '.join(taken)}; choose another --out")


def _leftovers(run: Run, files: Collection[str]) -> list[str]:
    """Those of `files` that an unfinished start wrote: none existed when it listed them."""
    marker = run.path / STARTING
    listed = marker.read_text(encoding="utf-8").split("\n") if marker.exists() else []
    return [file for file in files if file in listed and (run.path / file).exists()]


def _remove_leftovers(run: Run, files: Collection[str]) -> None:
    for path in (run.path / file for file in _leftovers(run, files)):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
