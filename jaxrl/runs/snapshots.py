"""The copies that a run keeps of its inputs: named arrays in an npz file, which holds no code."""

import contextlib
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.runs.folder import Run


def write(run: Run, name: str, arrays: Mapping[str, Any], compress: bool = False) -> None:
    save = np.savez_compressed if compress else np.savez
    save(run.path / name, allow_pickle=False, **arrays)


@contextlib.contextmanager
def read(run: Run, name: str) -> Iterator[dict[str, np.ndarray]]:
    """The arrays. One that the block misses, or cannot use, counts as damage to the file."""
    try:
        with np.load(run.path / name, allow_pickle=False) as saved:
            yield dict(saved)
    except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{run.path / name} is missing or damaged") from None
