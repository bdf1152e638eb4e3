"""Writing a file so that a failure or a power cut loses nothing that was there."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `path` in one step if the block ends well."""
    target = Path(path).expanduser()
    draft = target.with_name(f".{target.name}.tmp")
    try:
        with draft.open("wb") as file:
            yield file
        sync(draft)
        draft.replace(target)
    except OSError as error:  # the user knows the target, not the draft
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def sync(path: Path) -> None:
    """Wait until the file is on the disk, so that no later write outlives it in a power cut."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())
