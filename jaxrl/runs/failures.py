"""What to tell a user whose run was stopped by Ctrl-C, by the disk or by the memory."""

import contextlib
import errno
import re
from collections.abc import Iterator

from jaxrl.core.errors import InputError
from jaxrl.runs import folder, hosts, memory
from jaxrl.runs.folder import Run


class FolderError(OSError, InputError):
    """A run folder cannot be written."""


class TooLargeError(MemoryError, InputError):
    """The sizes that were asked for do not fit in the memory."""


@contextlib.contextmanager
def explained() -> Iterator[None]:
    """Turns a failed allocation, and a refusal from inside a compiled call, into `InputError`."""
    try:
        yield
    except Exception as error:
        if refusal := re.search(r"^InputError: (.*)", str(error), re.MULTILINE):
            raise InputError(refusal[1]) from error
        if isinstance(error, InputError) or not memory.is_exhausted(error):
            raise
        raise TooLargeError(f"the memory ran out. {memory.REMEDY}") from error


@contextlib.contextmanager
def saying_how_to_go_on(run: Run) -> Iterator[None]:
    def advice() -> str:
        if not hosts.is_first():
            return "do as process 0 says"
        begun = (run.path / "config.json").exists()
        return f"go on with: {folder.resume_command(run)}" if begun else "repeat the command"

    try:
        yield
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"stopped; {advice()}") from None
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if not (full or str(run.path) in str(error)):
            raise
        remedy = f"Make room for {run.path}" if full else "Mend the cause"
        failure = FolderError(f"{error}. Nothing that was saved is lost. {remedy}, then {advice()}")
        failure.errno = error.errno
        raise failure from error
