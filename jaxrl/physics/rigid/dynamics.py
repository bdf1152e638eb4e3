"""The equation of motion without constraints, `M(q) a = f(q, v, control)`."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxrl.core.fusion import fence
from jaxrl.physics.fields import Scales
from jaxrl.physics.rigid.fluid import fluid_forces
from jaxrl.physics.rigid.kinematics import Pose, Spatial, locate, rotate, velocities
from jaxrl.physics.rigid.lanes import Vector, constant, indexed, mix, mixed, times, total
from jaxrl.physics.rigid.robot import Robot
from jaxrl.physics.rigid.symmetric import System


class Inertia(NamedTuple):
    """About some point: the mass, the mass times its centre, and the rotational inertia.

    `tensor` has the entries on and above the diagonal, by their indices.
    """

    mass: Any
    moment: Vector
    tensor: dict[tuple[int, int], Any]

    def times(self, motion: Spatial) -> Spatial:
        """The momentum, `(J w + h x v, m v + w x h)`."""
        turn, linear = motion
        spin = Vector(row.dot(turn) for row in _rows(self.tensor))
        return Spatial(
            spin + self.moment.cross(linear), linear * self.mass + turn.cross(self.moment)
        )


class Masses(NamedTuple):
    """For each of some rigid parts: its mass, and its centre and inertia about that, at rest."""

    mass: Array
    center: Vector
    tensor: dict[tuple[int, int], Any]


def body_tensors(robot: Robot) -> Float[np.ndarray, "bodies turns turns"]:
    """Each body's inertia about its own centre of mass, at rest."""
    axes = robot.turn_basis @ robot.rest.ximat.reshape(-1, 3, 3)
    return (axes * robot.model.body_inertia[:, None]) @ axes.swapaxes(1, 2)


def link_masses(robot: Robot, scale: Float[Array, "bodies lanes"]) -> Masses:
    """The links, with the density of each body times `scale`. Centres are from their anchors."""
    members = np.arange(robot.num_links)[:, None] == robot.link_of
    weights = members * robot.model.body_mass
    offsets = (robot.rest.xipos - robot.origin - robot.anchor[robot.link_of]) @ robot.basis.T
    mass = mix(weights, scale)
    share = fence(1 / jnp.where(mass > 0, mass, 1))
    center = fence(Vector(times(mix(weights * x, scale), share) for x in offsets.T))
    own, moved = body_tensors(robot), _of_points(robot.model.body_mass, Vector(offsets.T))
    tensor = {
        index: total([mix(members * (own[:, *index] + moved[index]), scale), -entry])
        for index, entry in _of_points(mass, center).items()
    }
    return fence(Masses(mass, center, tensor))


def inertia_about_origin(mass: Any, center: Vector, tensor: Any, rotation: Any) -> Inertia:
    """`R I R' + m (|c|^2 - c c')`, for a `tensor` at rest and a `center` in the world."""
    if len(rotation) == 3:
        rows = [Vector(row) for row in zip(*rotation, strict=True)]
        halves = fence([Vector(column.dot(row) for column in _rows(tensor)) for row in rows])
        tensor = {(i, j): halves[i].dot(rows[j]) for i, j in tensor}
    moved = {index: total([tensor[index], x]) for index, x in _of_points(mass, center).items()}
    return fence(Inertia(mass, center * mass, moved))


def motor_forces(robot: Robot, control: Array, scales: Scales) -> Float[Array, "dofs lanes"]:
    model = robot.model
    bounds = np.where(model.actuator_ctrllimited, model.actuator_ctrlrange.T, [[-np.inf], [np.inf]])
    control = jnp.clip(control, *bounds[..., None]) * scales.gear
    return fence(mix(robot.motor_dofs * robot.gears, control))


def equation_of_motion(
    robot: Robot, masses: Masses, pose: Pose, qvel: Array, motors: Array
) -> System:
    """`[M | f]`, by composite inertias and the Newton-Euler equations."""
    model, links = robot.model, np.arange(robot.num_links)
    anchor = locate(pose.rotation, robot.arms(links, robot.origin + robot.anchor))
    center = fence(anchor + rotate(pose.rotation, masses.center))
    inertia = inertia_about_origin(masses.mass, center, masses.tensor, pose.rotation)

    # With no acceleration in the joints, a link still has some, since their axes move.
    added, velocity = velocities(robot, pose, qvel)
    turn, linear = velocity
    swing = Spatial(
        turn.cross(added.angular), turn.cross(added.linear) - added.angular.cross(linear)
    )
    bias = mixed(robot.moves, fence(swing))
    bias = bias._replace(linear=bias.linear - Vector.fixed(robot.basis @ model.opt.gravity))
    velocity = indexed(velocity, np.s_[robot.first :])
    (turn, linear), (spin, momentum) = velocity, fence(inertia.times(velocity))
    needed = inertia.times(bias).plus(
        Spatial(turn.cross(spin) + linear.cross(momentum), turn.cross(momentum))
    )
    carried = mixed(robot.moves.T, fence(needed))
    if model.opt.density > 0 or model.opt.viscosity > 0:
        carried = carried.plus(fluid_forces(robot, pose, velocity).times(-1.0))

    joints = model.dof_jntid
    relaxed = model.qpos_spring[model.jnt_qposadr[joints]]
    spring = times(constant(model.jnt_stiffness[joints]), pose.travel - constant(relaxed))
    passive = total([spring, times(constant(model.dof_damping), qvel)])
    force = fence(total([motors, -passive, -pose.axes.dot(carried)]))

    # M[i, j] is the momentum of all that the lower of the two moves, along the axis of the upper.
    momenta = fence(mixed(robot.moves.T, inertia).times(pose.axes))
    pieces = []
    for k in range(model.nv):
        row = indexed(momenta, np.s_[k:]).dot(indexed(pose.axes, k)) * robot.ancestors[k:, k, None]
        pieces += [row + np.diag(model.dof_armature)[k:, k, None], force[k, None]]
    return fence(jnp.concatenate(pieces))


def _of_points(mass: Any, place: Vector) -> dict[tuple[int, int], Any]:
    """The rotational inertia of point masses."""
    if len(place) == 2:
        return {(0, 0): times(mass, place.dot(place))}
    others = [Vector(x for k, x in enumerate(place) if k != i) for i in range(3)]
    return {
        (i, j): times(mass, others[i].dot(others[i]) if i == j else -times(place[i], place[j]))
        for i in range(3)
        for j in range(i, 3)
    }


def _rows(tensor: dict[tuple[int, int], Any]) -> list[Vector]:
    size = range(max(tensor)[0] + 1)
    return [Vector(tensor[min(i, j), max(i, j)] for j in size) for i in size]
