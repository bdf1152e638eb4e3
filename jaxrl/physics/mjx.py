"""Physics by MJX, in XLA alone."""

import copy
from typing import Any

import jax
from jaxtyping import Array, ArrayLike

from jaxrl.core.extras import require
from jaxrl.physics.fields import CARRIED, Fields


def advance(model: Any, fields: Fields, control: Array, substeps: int, wanted: ArrayLike) -> Fields:
    """`fields` after `substeps` time steps, whether or not they are `wanted`."""
    mjx = require("mujoco.mjx", "mujoco")
    with jax.ensure_compile_time_eval():
        model = copy.copy(model)
        model.opt.solver = require("mujoco", "mujoco").mjtSolver.mjSOL_NEWTON  # MJX has no PGS
        model, data = mjx.put_model(model, impl="jax"), mjx.make_data(model, impl="jax")

    def read(data: Any) -> Fields:
        return {
            name: getattr(data._impl if hasattr(data._impl, name) else data, name)
            for name in fields
        }

    def load(fields: Fields) -> Any:
        return data.replace(ctrl=control, **{name: fields[name] for name in CARRIED})

    def substep(_: Array, fields: Fields) -> Fields:
        moved = mjx.step(model, load(fields))
        return read(mjx.rne_postconstraint(model, moved) if "cfrc_ext" in fields else moved)

    with jax.default_matmul_precision("highest"):
        if substeps == 0:
            placed = mjx.com_pos(model, mjx.kinematics(model, load(fields)))
            return read(mjx.com_vel(model, placed))
        return jax.lax.fori_loop(0, substeps, substep, fields)
