"""Checkpoints: `checkpoint/<chunks done>/`, each an orbax tree of plain arrays by dotted name.

Names, not classes, tie a checkpoint to the code. So loading runs nothing from the files, works on
any device, and can pick out one part, such as the policy.
"""

import shutil
import warnings
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.core.pytree import Tree, is_key, named_leaves, to_numpy
from jaxrl.runs import hosts, storage
from jaxrl.runs.folder import Run, resume_command

_KEPT = 2


def saved_chunks(run: Run) -> list[int]:
    """The chunk counts of the complete checkpoints, oldest first."""
    return sorted(int(path.name) for path in run.path.glob("checkpoint/*") if path.name.isdecimal())


def save(run: Run, chunk: int, state: Any) -> None:
    """Write a checkpoint, and only then remove older ones. Raises `OSError` if it cannot."""
    if not hosts.is_first():
        return
    if chunk not in saved_chunks(run):
        arrays = named_leaves(to_numpy(state)).items()
        # orbax refuses empty arrays.
        storage.write(_location(run, chunk), {name: x for name, x in arrays if x.size})
    for old in saved_chunks(run)[:-_KEPT]:
        shutil.rmtree(_location(run, old))


def set_aside(run: Run, after: int) -> None:
    """Rename the checkpoints that `restore` passed over, so that new ones can take their place."""
    for chunk in saved_chunks(run):
        if chunk > after:
            damaged = _location(run, chunk).with_suffix(".damaged")
            shutil.rmtree(damaged, ignore_errors=True)
            _location(run, chunk).rename(damaged)


def restore(run: Run, like: Tree, part: str = "") -> tuple[int, Tree]:
    """The newest checkpoint's chunk count and state, or the field `part` of that state.

    `like` gives the structure, shapes and dtypes, and may come from `jax.eval_shape`. In it, a
    NumPy array with no rows stands for a table on the host, which may have any number of them.

    In an unfinished run, a damaged checkpoint gives way to the one before, with a warning.
    """
    chunk, arrays = _newest_sound(run)
    location = _location(run, chunk)
    prefix = f"{part}." if part else ""
    wanted = {(prefix + name).rstrip("."): leaf for name, leaf in named_leaves(like).items()}
    tables = {name: x for name, x in wanted.items() if isinstance(x, np.ndarray) and not x.size}
    arrays = {name: np.zeros(x.shape) for name, x in wanted.items() if not x.size} | arrays
    if unmatched := sorted(wanted.keys() ^ {x for x in arrays if f"{x}.".startswith(prefix)}):
        raise InputError(f"{location} does not fit this network and env: see {unmatched[0]}")
    leaves = []
    for name, leaf in wanted.items():
        library = np if name in tables else jnp
        array = library.asarray(arrays[name], None if is_key(leaf) else leaf.dtype)
        leaves.append(jax.random.wrap_key_data(array) if is_key(leaf) else array)
        shape = (*array.shape[:1], *leaf.shape[1:]) if name in tables else leaf.shape
        if leaves[-1].shape != shape:
            raise InputError(f"{location}: {name} has shape {array.shape}, not {leaf.shape}")
    return chunk, jax.tree.unflatten(jax.tree.structure(like), leaves)


def _newest_sound(run: Run) -> tuple[int, dict[str, np.ndarray]]:
    chunks = saved_chunks(run)
    if not chunks:
        raise InputError(f"{run.path} has no checkpoint yet; start it with: {resume_command(run)}")
    damage = f"{run.path / 'checkpoint' / str(chunks[-1])} is damaged"
    for chunk in reversed(chunks):
        try:
            arrays = storage.read(_location(run, chunk))
        except Exception as error:  # orbax and its storage layers raise many kinds
            cause = error
            continue
        if chunk < chunks[-1]:
            if run.finished:  # its summary would describe a policy other than the one loaded
                raise InputError(
                    f"{damage}; to make it again from the checkpoint after update {chunk}, "
                    f"remove {run.path / 'summary.json'} and run: {resume_command(run)}"
                ) from cause
            warnings.warn(f"{damage}; using the checkpoint after update {chunk}", stacklevel=2)
        return chunk, arrays
    # A command may keep a part of its last state in a subfolder of the run.
    owner = run if (run.path / "config.json").exists() else Run(run.path.parent)
    redo = "train again from the start" if owner is run else "make it again"
    summary = f" and {owner.path / 'summary.json'}" if owner.finished else ""
    raise InputError(
        f"{damage}, and no earlier one can be read; to {redo}, remove "
        f"{run.path / 'checkpoint'}{summary} and run: {resume_command(owner)}"
    ) from cause


def _location(run: Run, chunk: int) -> Path:
    return run.path.resolve() / "checkpoint" / str(chunk)
