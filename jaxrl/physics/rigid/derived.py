"""The fields of `MjData` that some tasks observe, from the last evaluation of the dynamics.

As in MuJoCo, spatial vectors and inertias are here about the robot's centre of mass.
"""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxrl.core.fusion import fence
from jaxrl.physics.rigid import collision, constraints, dynamics
from jaxrl.physics.rigid.kinematics import Spatial, locate, pose_of, velocities
from jaxrl.physics.rigid.lanes import Vector, constant, mixed, total
from jaxrl.physics.rigid.stepping import Evaluation, Stepper

IN_SPACE = "xpos", "xipos", "cinert", "cvel", "cfrc_ext"
NAMES = *IN_SPACE, "qfrc_actuator", "solver_niter"


class Derived:
    """Each field is a property, `[bodies, columns, lanes]` with a row of zeros for the world."""

    def __init__(self, stepper: Stepper, last: Evaluation) -> None:
        self._stepper, self._robot, self._last = stepper, stepper.robot, last
        self._pose = pose_of(self._robot, last.qpos)
        self._links = self._robot.link_of[1:]
        self._mass = self._robot.model.body_mass[1:, None] * stepper.scales.mass[1:]

    @property
    def xpos(self) -> Array:
        return self._table(self._place(self._robot.rest.xpos) + self._pose.root)

    @property
    def xipos(self) -> Array:
        return self._table(self._centers + self._pose.root)

    @property
    def cinert(self) -> Array:
        own, scale = dynamics.body_tensors(self._robot)[1:], self._stepper.scales.mass[1:]
        order = (0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)
        tensor = {index: constant(own[:, *index]) * scale for index in order}
        rotation = mixed(np.eye(self._robot.num_links)[self._links], self._pose.rotation)
        offsets = fence(self._centers - self._center_of_mass)
        mass, moment, tensor = dynamics.inertia_about_origin(self._mass, offsets, tensor, rotation)
        return self._table([*(tensor[index] for index in order), *moment, mass])

    @property
    def cvel(self) -> Array:
        added, _ = velocities(self._robot, self._pose, self._last.qvel)
        turn, linear = mixed(self._robot.moves[self._links], added)
        return self._table([*turn, *(linear + turn.cross(self._center_of_mass))])

    @property
    def cfrc_ext(self) -> Array:
        robot, last = self._robot, self._last
        kinds = collision.contacts_of(robot, self._pose, self._stepper.friction)
        pairs = [geoms for geoms in collision.geom_pairs(robot) if len(geoms)]
        net = Spatial(Vector([0.0] * 3), Vector([0.0] * 3))
        for contacts, geoms in zip(kinds, pairs, strict=True):
            rows = constraints.rows_of(contacts, self._pose, last.qvel)
            strength = fence(-rows.weight * jnp.minimum(rows.residual(last.qacc), 0))
            edges = constraints.pushes(contacts).times(strength.reshape(-1, *contacts.gap.shape))
            forces = fence(Spatial(*(Vector(map(total, part)) for part in edges)))
            on = robot.model.geom_bodyid[geoms] == np.arange(1, robot.model.nbody)[:, None, None]
            net = net.plus(mixed(on @ np.array([-1, 1]), forces))
        return self._table([*(net.angular - self._center_of_mass.cross(net.linear)), *net.linear])

    @property
    def qfrc_actuator(self) -> Array:
        return self._stepper.motors

    @property
    def solver_niter(self) -> Array:
        """Unlike MuJoCo's, one number: the most iterations in any evaluation of the step."""
        return self._last.iterations

    @functools.cached_property
    def _centers(self) -> Vector:
        return self._place(self._robot.rest.xipos)

    @functools.cached_property
    def _center_of_mass(self) -> Vector:
        return fence(Vector(total(x * self._mass) / total(self._mass) for x in self._centers))

    def _place(self, points: np.ndarray) -> Vector:
        return locate(self._pose.rotation, self._robot.arms(self._links, points[1:]))

    def _table(self, columns: Any) -> Array:
        table = jnp.stack([jnp.broadcast_to(x, self._mass.shape) for x in columns], 1)
        return jnp.pad(table, ((1, 0), (0, 0), (0, 0)))
