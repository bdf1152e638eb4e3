"""Drag in a still fluid, on the box that has each body's mass and inertia."""

import numpy as np

from jaxrl.core.fusion import fence
from jaxrl.physics.rigid.kinematics import Pose, Spatial, locate
from jaxrl.physics.rigid.lanes import Vector, constant, mixed
from jaxrl.physics.rigid.robot import Robot


def fluid_forces(robot: Robot, pose: Pose, velocity: Spatial) -> Spatial:
    """`[dofs, lanes]`, the drag on all that each moves, from the `velocity` of the links.

    For sides `x, y, z` of mean `d`, a density `p` and a viscosity `b`, along the first axis:

        force  = -(3 pi d b + p y z |v| / 2) v
        torque = -(pi d^3 b + p x (y^4 + z^4) |w| / 64) w
    """
    model, option = robot.model, robot.model.opt
    bodies = np.flatnonzero(model.body_mass > 0)
    inertia = model.body_inertia[bodies]
    excess = np.maximum(inertia.sum(1, keepdims=True) - 2 * inertia, 1e-15)
    sides = np.sqrt(6 * excess / model.body_mass[bodies, None])
    x, y, z = (np.roll(sides, -k, 1).ravel() for k in range(3))
    mean = sides.mean(1).repeat(3)

    # One row for each principal axis of each body.
    links = robot.link_of[bodies].repeat(3)
    axes = robot.rest.ximat[bodies].reshape(-1, 3, 3).swapaxes(1, 2).reshape(-1, 3)
    center = locate(pose.rotation, robot.arms(links, robot.rest.xipos[bodies].repeat(3, 0)))
    along = locate(pose.rotation, robot.directions(links, axes))
    about = Vector.fixed(axes @ robot.turn_basis.T) if robot.planar else along
    push = Spatial(fence(center.cross(along)), along)
    motion = mixed(np.eye(robot.num_links)[links], velocity)
    speed, spin = fence((push.dot(motion), about.dot(motion.angular)))

    def drag(rate: np.ndarray, viscous: np.ndarray, quadratic: np.ndarray) -> np.ndarray:
        linear, square = constant(option.viscosity * viscous), constant(option.density * quadratic)
        return fence(-(linear + square * abs(rate)) * rate)

    force = push.times(drag(speed, 3 * np.pi * mean, y * z / 2))
    torque = about * drag(spin, np.pi * mean**3, x * (y**4 + z**4) / 64)
    return mixed(robot.moves[links].T, fence(force._replace(angular=force.angular + torque)))
