"""Where the links are, and how they move.

Motions and forces are spatial vectors (Featherstone, 2008), along the world's axes and about the
point where the root is just now. So no precision is lost however far the robot has come.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxrl.core.fusion import fence
from jaxrl.physics.rigid.lanes import Vector, constant, mix, mixed, times, total
from jaxrl.physics.rigid.robot import Robot

Rotation = tuple[Vector, ...]  # the images of the axes


class Spatial(NamedTuple):
    """A motion as angular and linear velocity, or a force as torque and force."""

    angular: Vector
    linear: Vector

    def plus(self, other: "Spatial") -> "Spatial":
        return Spatial(self.angular + other.angular, self.linear + other.linear)

    def times(self, factor: Any) -> "Spatial":
        return Spatial(self.angular * factor, self.linear * factor)

    def dot(self, other: "Spatial") -> Any:
        return total([self.angular.dot(other.angular), self.linear.dot(other.linear)])


class Quaternion(NamedTuple):
    real: Any
    imaginary: Vector

    @classmethod
    def of(cls, rows: Any) -> "Quaternion":
        return cls(rows[0], Vector(rows[1:4]))

    def times(self, other: "Quaternion") -> "Quaternion":
        (a, u), (b, v) = self, other
        return Quaternion(total([times(a, b), -u.dot(v)]), v * a + u * b + u.cross(v))

    def normalized(self) -> "Quaternion":
        scale = fence(1 / jnp.sqrt(self.real**2 + self.imaginary.dot(self.imaginary)))
        return Quaternion(self.real * scale, self.imaginary * scale)

    def rotation(self) -> Rotation:
        w, (x, y, z) = self
        return (
            Vector([1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)]),
            Vector([2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x)]),
            Vector([2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)]),
        )


class Pose(NamedTuple):
    """The robot in one configuration.

    Attributes:
        travel: `[dofs, lanes]`, each hinge's and slide's entry of `qpos`.
        root: The root's anchor in the world, in m.
        rotation: `[links, lanes]`, from each link's pose at rest.
        axes: `[dofs, lanes]`, the motion that each degree of freedom gives at unit speed.
    """

    travel: Array
    root: Vector
    rotation: Rotation
    axes: Spatial


def pose_of(robot: Robot, qpos: Array) -> Pose:
    travel, at_rest = qpos[robot.free :], robot.model.qpos0[robot.free :]
    if robot.free:
        travel = fence(jnp.concatenate([qpos[:3], qpos[4:]]))
        root, rotation = Vector(qpos[:3]), _rotation_in_space(robot, qpos)
    else:
        moved = travel - at_rest[:, None]
        slid = zip(robot.basis @ robot.origin, robot.basis @ robot.slide_axes.T, strict=True)
        root = Vector(total([float(start), mix(axis[None], moved)]) for start, axis in slid)
        if robot.planar:
            angle = fence(mix(robot.moves * (robot.turn_axes @ robot.turn_basis[0]), moved))
            cos, sin = fence((jnp.cos(angle), jnp.sin(angle)))
            rotation = Vector([cos, sin]), Vector([-sin, cos])
        else:
            rotation = _rotation_in_space(robot, qpos)

    if robot.planar:
        turn = Vector.fixed(robot.turn_axes @ robot.turn_basis.T)
    else:
        turn = locate(rotation, robot.directions(robot.dof_link, robot.turn_axes))
    anchor = locate(
        rotation, robot.arms(robot.dof_link, robot.origin + robot.anchor[robot.dof_link])
    )
    linear = Vector.fixed(robot.slide_axes @ robot.basis.T) - turn.cross(anchor)
    return Pose(travel, root, rotation, Spatial(turn, fence(linear)))


def locate(rotation: Rotation, arms: np.ndarray) -> Vector:
    """Points or directions, from their `Robot.arms` or `Robot.directions`."""
    size = range(len(rotation))
    return fence(Vector(total(mix(arms[..., k], rotation[k][i]) for k in size) for i in size))


def rotate(rotation: Rotation, vector: Vector) -> Vector:
    """A vector of each link, from its frame to the world's."""
    return Vector(Vector(row).dot(vector) for row in zip(*rotation, strict=True))


def velocities(robot: Robot, pose: Pose, qvel: Array) -> tuple[Spatial, Spatial]:
    """`[dofs, lanes]`: the motion that each adds, and that of the link which it turns."""
    added = fence(pose.axes.times(qvel))
    turns = np.arange(robot.model.nv)[:, None] >= robot.num_slides
    return added, mixed(robot.moves[robot.dof_link] * turns, added)


def _rotation_in_space(robot: Robot, qpos: Array) -> Rotation:
    count, model = robot.num_links, robot.model
    hinged = np.arange(count) >= robot.free
    half = (qpos[-count:] - model.qpos0[-count:, None]) * constant(hinged / 2)
    cos, sin = fence((jnp.cos(half), jnp.sin(half)))
    turn = Quaternion(cos, Vector.fixed(robot.turn_axes[robot.first :] * hinged[:, None]) * sin)
    # Compose each link's turn with those of its ancestors, twice as many in each round.
    above = np.where(hinged[robot.parent], robot.parent, -1)
    while (above >= 0).any():
        real, imaginary = mixed(above[:, None] == np.arange(count), turn)
        turn = fence(Quaternion(real + constant(above < 0), imaginary).times(turn))
        above = np.where(above >= 0, above[above], -1)
    if robot.free:
        undo = Quaternion.of([constant(x) for x in model.qpos0[3:7] * (1, -1, -1, -1)])
        turn = fence(fence(Quaternion.of(qpos[3:7]).normalized().times(undo)).times(turn))
    return fence(turn.rotation())
