"""One checkpoint on disk: written whole or not at all, and checked before it is read."""

import json
import shutil
from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as ocp

from jaxrl.core.errors import InputError
from jaxrl.core.files import sync
from jaxrl.runs.folder import file_digest

_DIGESTS = "sha256.json"
_BLOCK = 2**16


def write(location: Path, arrays: dict[str, np.ndarray]) -> None:
    """Raises `OSError` if it cannot, and leaves nothing behind."""
    draft = location.with_name("draft-tmp") / location.name
    _remove_drafts(location.parent)
    try:
        _check_room(draft.parent, sum(array.nbytes + 1024 for array in arrays.values()))
        with _checkpointer() as checkpointer:
            checkpointer.save(draft, arrays)
        files = sorted(path for path in draft.rglob("*") if path.is_file())
        digests = {file.relative_to(draft).as_posix(): file_digest(file) for file in files}
        (draft / _DIGESTS).write_text(json.dumps(digests, indent=2), encoding="utf-8")
        for file in (*files, draft / _DIGESTS):
            sync(file)
        draft.rename(location)
    except ValueError as error:  # as orbax's storage layer reports the system's errors
        raise OSError(f"{location} could not be written: {error}") from error
    finally:
        _remove_drafts(location.parent)


def read(location: Path) -> dict[str, np.ndarray]:
    """Raises an error of any kind if the checkpoint is damaged."""
    # Orbax would return arrays with flipped bits. The first release wrote no digests.
    if (location / _DIGESTS).exists():
        for name, digest in json.loads((location / _DIGESTS).read_bytes()).items():
            if file_digest(location / name) != digest:
                raise InputError(f"{location / name} is not as it was written")
    with _checkpointer() as checkpointer:
        return checkpointer.restore(location)


def _checkpointer() -> ocp.StandardCheckpointer:
    """For this process alone: by default orbax would wait for those of all other hosts."""
    own = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=own, active_processes={own})
    return ocp.StandardCheckpointer(multiprocessing_options=alone)


def _check_room(folder: Path, num_bytes: int) -> None:
    """Meet a full disk or quota here, since orbax's threads answer one with pages of tracebacks."""
    folder.mkdir(parents=True)
    with (folder / "room").open("wb") as file:
        for _ in range(num_bytes // _BLOCK + 1):
            file.write(bytes(_BLOCK))
    (folder / "room").unlink()


def _remove_drafts(folder: Path) -> None:
    for draft in folder.glob("*-tmp"):
        shutil.rmtree(draft, ignore_errors=True)
