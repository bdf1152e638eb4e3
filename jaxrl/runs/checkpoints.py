"""Checkpoints: `checkpoint/<chunks done>/`, each an orbax tree of plain arrays by dotted name.

Names, not classes, tie a checkpoint to the code. So loading runs nothing from the files, works on
any device, and can pick out one part, such as the policy.
"""

import shutil
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp

from jaxrl.core.pytree import Tree, is_key, to_numpy
from jaxrl.runs.folder import Run

_KEPT = 2


def saved_chunks(run: Run) -> list[int]:
    """The chunk counts of the complete checkpoints, oldest first."""
    return sorted(int(path.name) for path in run.path.glob("checkpoint/*") if path.name.isdecimal())


def save(run: Run, chunk: int, state: Any) -> None:
    """Write a checkpoint, and only then remove older ones."""
    if chunk in saved_chunks(run):
        return
    for unfinished in run.path.glob("checkpoint/*-tmp"):
        shutil.rmtree(unfinished)
    arrays = {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(to_numpy(state))}
    with ocp.StandardCheckpointer() as checkpointer:
        # orbax refuses empty arrays.
        checkpointer.save(_location(run, chunk), {name: x for name, x in arrays.items() if x.size})
    for old in saved_chunks(run)[:-_KEPT]:
        shutil.rmtree(_location(run, old))


def restore(run: Run, like: Tree, part: str = "") -> tuple[int, Tree]:
    """The newest checkpoint's chunk count and state, or the field `part` of that state.

    `like` gives the structure, shapes and dtypes, and may come from `jax.eval_shape`. In it, a
    NumPy array with no rows stands for a table on the host, which may have any number of them.
    """
    if not saved_chunks(run):
        raise ValueError(
            f"{run.path} has no checkpoint yet; start it with: jaxrl resume {run.path}"
        )
    chunk = saved_chunks(run)[-1]
    location = _location(run, chunk)
    try:
        with ocp.StandardCheckpointer() as checkpointer:
            arrays = checkpointer.restore(location)
    except Exception as error:  # orbax and its storage layers raise many kinds
        raise ValueError(
            f"{location} cannot be read ({type(error).__name__}); "
            "remove it to fall back on the checkpoint before"
        ) from error
    prefix = f"{part}." if part else ""
    wanted = {prefix + _name(path): leaf for path, leaf in jax.tree.leaves_with_path(like)}
    tables = {name: x for name, x in wanted.items() if isinstance(x, np.ndarray) and not x.size}
    arrays = tables | arrays
    if unmatched := sorted(wanted.keys() ^ {name for name in arrays if name.startswith(prefix)}):
        raise ValueError(f"{location} does not fit this network and env: see {unmatched[0]}")
    leaves = []
    for name, leaf in wanted.items():
        library = np if name in tables else jnp
        array = library.asarray(arrays[name], None if is_key(leaf) else leaf.dtype)
        leaves.append(jax.random.wrap_key_data(array) if is_key(leaf) else array)
        shape = (*array.shape[:1], *leaf.shape[1:]) if name in tables else leaf.shape
        if leaves[-1].shape != shape:
            raise ValueError(f"{location}: {name} has shape {array.shape}, not {leaf.shape}")
    return chunk, jax.tree.unflatten(jax.tree.structure(like), leaves)


def _location(run: Run, chunk: int) -> Path:
    return run.path.resolve() / "checkpoint" / str(chunk)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
