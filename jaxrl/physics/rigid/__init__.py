"""Physics in plain JAX: MuJoCo's equations, specialised to one model when the step is traced."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from jaxrl.physics.fields import CARRIED, Fields, Scales
from jaxrl.physics.rigid import batching, collision, derived
from jaxrl.physics.rigid.robot import Robot, robot_of
from jaxrl.physics.rigid.stepping import Evaluation, Form, Stepper
from jaxrl.physics.rigid.support import refuse_if


def advance(
    model: Any,
    fields: Fields,
    control: Array,
    substeps: int,
    wanted: ArrayLike,
    scales: Scales | None = None,
) -> Fields:
    """`fields` after `substeps` time steps. Raises `InputError` for a model that needs more."""
    for name in fields:
        refuse_if(name not in CARRIED + derived.NAMES, f"the field {name}")
    robot = check_model(model, in_space=any(name in derived.IN_SPACE for name in fields))
    sizes = model.nbody, model.nu, model.ngeom
    spread = Scales(*map(jnp.broadcast_to, scales or Scales(), [(size,) for size in sizes]))
    reals = jax.tree.map(lambda x: jnp.asarray(x).astype(float), (fields, control, spread))
    return batching.call(_advance_lanes, (robot, substeps), *reals, jnp.asarray(wanted, bool))


def check_model(model: Any, in_space: bool = False) -> Robot:
    """Raises `InputError`, naming the feature, for a model that this engine cannot simulate."""
    robot = robot_of(model, in_space)
    collision.geom_pairs(robot)
    return robot


def _advance_lanes(
    static: tuple[Robot, int],
    form: Form,
    fields: Fields,
    control: Array,
    scales: Scales,
    wanted: Array,
) -> Fields:
    robot, substeps = static

    def advanced() -> Fields:
        stepper = Stepper(robot, form, control, scales, wanted)
        qpos, qvel, qacc = (fields[name] for name in CARRIED)
        last = Evaluation(qpos, qvel, qacc, jnp.zeros(wanted.shape))
        if substeps:
            qpos, qvel, last = stepper.run(last, substeps)
        results = dict(zip(CARRIED, (qpos, qvel, last.qacc), strict=True))
        others = derived.Derived(stepper, last)
        return {x: results[x] if x in results else getattr(others, x) for x in fields}

    return jax.lax.cond(wanted.any(), advanced, lambda: fields) if form == "packed" else advanced()
