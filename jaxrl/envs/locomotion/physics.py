"""The two physics back ends. Each is a pure function from some of MuJoCo's fields to the same.

With `substeps=0` they leave the pose as it is, and work out what follows from it.
"""

import copy
import functools
import threading
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jaxtyping import Array, ArrayLike

from jaxrl.core.extras import require
from jaxrl.core.host import usable_cores
from jaxrl.envs.locomotion.models import data_at_rest, load_model

Fields = dict[str, Array]

# With the solver's last answer among them, a step depends on nothing that it is not given.
CARRIED = ("qpos", "qvel", "qacc_warmstart")
_SIMULATIONS_PER_THREAD = 16  # fewer do not repay waking a thread


def advance_mjx(
    robot: str, fields: Fields, control: Array, substeps: int, wanted: ArrayLike
) -> Fields:
    """By MJX, in XLA alone. It works whether or not the result is `wanted`."""
    mjx = require("mujoco.mjx", "mujoco")
    with jax.ensure_compile_time_eval():
        model = copy.copy(load_model(robot))
        model.opt.solver = require("mujoco", "mujoco").mjtSolver.mjSOL_NEWTON  # MJX has no PGS
        model, data = mjx.put_model(model, impl="jax"), mjx.make_data(model, impl="jax")

    def read(data: Any) -> Fields:
        return {
            name: getattr(data._impl if hasattr(data._impl, name) else data, name)
            for name in fields
        }

    def load(fields: Fields) -> Any:
        return data.replace(ctrl=control, **{name: fields[name] for name in CARRIED})

    with jax.default_matmul_precision("highest"):
        if substeps == 0:
            placed = mjx.com_pos(model, mjx.kinematics(model, load(fields)))
            return read(mjx.com_vel(model, placed))
        return jax.lax.fori_loop(0, substeps, lambda _, x: read(mjx.step(model, load(x))), fields)


def advance_c(
    robot: str, fields: Fields, control: Array, substeps: int, wanted: ArrayLike
) -> Fields:
    """By C MuJoCo on the host: one call for a whole `vmap`, which skips what is not `wanted`."""
    names = (*CARRIED, *(name for name in fields if name not in CARRIED))
    sizes = [fields[name].size for name in names]
    row = jnp.hstack([*(fields[name] for name in CARRIED), control, wanted])
    result = jax.ShapeDtypeStruct((sum(sizes),), row.dtype)
    simulate = functools.partial(_simulate, robot, names, substeps)
    if jax.default_backend() == "cpu":
        # Working on XLA's own buffers, this takes a twentieth of the time of `pure_callback`.
        def fill(_: Any, out: Any, rows: Any) -> None:
            np.asarray(out)[...] = simulate(rows)

        row = buffer_callback(fill, result, vmap_method="broadcast_all")(row)
    else:
        row = jax.pure_callback(simulate, result, row, vmap_method="broadcast_all")
    parts = zip(names, jnp.split(row, np.cumsum(sizes)[:-1]), strict=True)
    return {name: part.reshape(fields[name].shape) for name, part in parts}


BACK_ENDS = {"c": advance_c, "mjx": advance_mjx}


def _simulate(robot: str, names: tuple[str, ...], substeps: int, buffer: Any) -> np.ndarray:
    given = np.asarray(buffer)
    rows = given.reshape(-1, given.shape[-1])
    batch, inputs, outputs = _simulator(robot, names, len(rows), threading.get_ident())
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
    result = np.concatenate(outputs, axis=1, dtype=given.dtype)
    result[~sound] = np.nan
    return result.reshape(*given.shape[:-1], -1)


@functools.lru_cache(maxsize=256)
def _simulator(
    robot: str, names: tuple[str, ...], count: int, thread: int
) -> tuple[Any, list[np.ndarray], list[np.ndarray]]:
    """A batch of simulations for one `thread`, with live views of its inputs and outputs."""
    threads = max(1, min(usable_cores(), count // _SIMULATIONS_PER_THREAD))
    batch = require("mujoco.batch", "mujoco").Batch(load_model(robot), count, threads)
    inputs = [batch.bind(name) for name in (*CARRIED, "ctrl")]
    return batch, inputs, [batch.bind(name).reshape(count, -1) for name in names]


def fields_at_rest(robot: str, derived: tuple[str, ...]) -> Fields:
    return {
        name: jnp.array(getattr(data_at_rest(robot), name), float) for name in CARRIED + derived
    }
