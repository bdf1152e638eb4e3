"""The fields of MuJoCo's `MjData` that pass in and out of a back end."""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array

from jaxrl.core.extras import require

Fields = dict[str, Array]

# With the solver's last answer among them, a step depends on nothing that it is not given.
CARRIED = ("qpos", "qvel", "qacc_warmstart")


class Scales(NamedTuple):
    """Factors on the model's own numbers: one for all, or one for each body, motor or geom."""

    mass: Any = 1.0  # of `body_mass` and `body_inertia`
    gear: Any = 1.0
    friction: Any = 1.0


@functools.cache
def data_at_rest(model: Any) -> Any:
    """The `mujoco.MjData` of `model` in its first pose, with everything derived from that."""
    mujoco = require("mujoco", "mujoco")
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    data.qacc_warmstart = 0
    return data


def fields_at_rest(model: Any, derived: tuple[str, ...]) -> Fields:
    return {
        name: jnp.array(getattr(data_at_rest(model), name), float) for name in CARRIED + derived
    }
