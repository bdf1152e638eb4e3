"""Physics by C MuJoCo, called on the host from inside a compiled program."""

import functools
import threading
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from jaxrl.core.callbacks import call_host
from jaxrl.core.extras import require
from jaxrl.core.host import usable_cores
from jaxrl.physics.fields import CARRIED, Fields

_SIMULATIONS_PER_THREAD = 16  # fewer do not repay waking a thread


def advance(model: Any, fields: Fields, control: Array, substeps: int, wanted: ArrayLike) -> Fields:
    """`fields` after `substeps` time steps. A whole `vmap` is one call, for what is `wanted`."""
    names = (*CARRIED, *(name for name in fields if name not in CARRIED))
    sizes = [fields[name].size for name in names]
    row = jnp.hstack([*(fields[name] for name in CARRIED), control, wanted])
    result = jax.ShapeDtypeStruct((sum(sizes),), row.dtype)
    row = call_host(functools.partial(_simulate, model, names, substeps), result, row)
    parts = zip(names, jnp.split(row, np.cumsum(sizes)[:-1]), strict=True)
    return {name: part.reshape(fields[name].shape) for name, part in parts}


def _simulate(model: Any, names: tuple[str, ...], substeps: int, given: np.ndarray) -> np.ndarray:
    rows = given.reshape(-1, given.shape[-1])
    batch, inputs, outputs = _simulator(model, names, len(rows), threading.get_ident())
    start = 0
    for field in inputs:
        field[...] = rows[:, start : start + field.shape[1]]
        start += field.shape[1]
    # MuJoCo would quietly restart a simulation that it is given NaN for.
    sound = np.isfinite(rows.sum(1))
    chosen = np.flatnonzero(sound & (rows[:, -1] > 0))
    if substeps and len(chosen):
        batch.step(chosen, substeps)
    elif len(chosen):
        batch.forward(chosen)
    if "cfrc_ext" in names:
        _fill_contact_forces(batch, chosen, outputs[names.index("cfrc_ext")])
    result = np.concatenate(outputs, axis=1, dtype=given.dtype)
    result[~sound] = np.nan
    return result.reshape(*given.shape[:-1], -1)


def _fill_contact_forces(batch: Any, chosen: np.ndarray, forces: np.ndarray) -> None:
    # A force sensor would make the batch compute them, but at RK4's first stage and not its last.
    mujoco, data = require("mujoco", "mujoco"), None
    for index in chosen:
        data = batch.get_data(index, data)
        mujoco.mj_rnePostConstraint(batch.model, data)
        forces[index] = data.cfrc_ext.ravel()


@functools.lru_cache(maxsize=256)
def _simulator(
    model: Any, names: tuple[str, ...], count: int, thread: int
) -> tuple[Any, list[np.ndarray], list[np.ndarray]]:
    """A batch of simulations for one `thread`, with live views of its inputs and outputs."""
    threads = max(1, min(usable_cores(), count // _SIMULATIONS_PER_THREAD))
    batch = require("mujoco.batch", "mujoco").Batch(model, count, threads, "cfrc_ext" in names)
    inputs = [batch.bind(name) for name in (*CARRIED, "ctrl")]
    outputs = [
        np.zeros((count, model.nbody, 6)) if name == "cfrc_ext" else batch.bind(name)
        for name in names
    ]
    return batch, inputs, [output.reshape(count, -1) for output in outputs]
