"""How near the robot's capsules and spheres are to the floor and to each other.

A sphere is a capsule of no length. A contact lies midway between the two surfaces.
"""

import functools
import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxrl.core.extras import require
from jaxrl.core.fusion import fence
from jaxrl.physics.rigid.kinematics import Pose, locate
from jaxrl.physics.rigid.lanes import Vector, constant, mix
from jaxrl.physics.rigid.robot import Robot, Softness
from jaxrl.physics.rigid.support import refuse_if


class Contacts(NamedTuple):
    """Places of one kind where contact could be, `[contacts, lanes]`.

    Attributes:
        gap: The distance less the margin, in m. There is contact where it is negative.
        normal: From the first geom to the second.
        chain: `[contacts, dofs, 1]`: 1 for what moves only the second, -1 for only the first.
        friction: The coefficient, or None for a contact that has none.
        heading: The capsule's axis, which the friction pyramid follows.
    """

    gap: Array
    point: Vector
    normal: Vector
    chain: Any
    softness: Softness
    friction: Any = None
    heading: Vector | None = None


@functools.cache
def geom_pairs(robot: Robot) -> list[np.ndarray]:
    """The geoms `[contacts, 2]` of each kind of contact: the floor's, then those within."""
    model, kind = robot.model, require("mujoco", "mujoco").mjtGeom
    welded = model.body_weldid[model.geom_bodyid]
    above = model.body_weldid[model.body_parentid[welded]]
    floor, within = [], []
    for a, b in itertools.combinations(range(model.ngeom), 2):
        types, affinities = model.geom_contype[[a, b]], model.geom_conaffinity[[b, a]]
        adjacent = welded[a] and (above[a] == welded[b] or above[b] == welded[a])
        if not (types & affinities).any() or welded[a] == welded[b] or adjacent:
            continue
        for geom in [a, b] if welded[a] else [b]:
            shape = kind(model.geom_type[geom])
            round_ = shape in (kind.mjGEOM_SPHERE, kind.mjGEOM_CAPSULE)
            refuse_if(not round_, f"contact with a {shape.name.removeprefix('mjGEOM_').lower()}")
        dimensions = model.geom_condim[[a, b]].max()
        if welded[a]:
            refuse_if(dimensions != 1, "friction between a robot's own parts")
            within.append((a, b))
            continue
        level = model.geom_type[a] == kind.mjGEOM_PLANE and robot.rest.geom_xmat[a, 8] > 1 - 1e-12
        refuse_if(not level, "an obstacle other than a level floor")
        refuse_if(dimensions != 3, "floor contact with a condim other than 3")
        floor += [(a, b)] * (2 if model.geom_type[b] == kind.mjGEOM_CAPSULE else 1)
    return [np.array(pairs, int).reshape(-1, 2) for pairs in (floor, within)]


def floor_friction(robot: Robot, scale: Float[Array, "geoms lanes"]) -> Any:
    """The larger of the two geoms' coefficients, for each contact with the floor."""
    pairs, own = geom_pairs(robot)[0], np.diag(robot.model.geom_friction[:, 0])
    if not len(pairs):
        return None
    first, second = (mix(own[geoms], scale) for geoms in pairs.T)
    return fence(jnp.maximum(jnp.maximum(first, second), 1e-5) + 0 * scale[pairs[:, 0]])


def contacts_of(robot: Robot, pose: Pose, friction: Any) -> list[Contacts]:
    floor, within = geom_pairs(robot)
    found = [_with_floor(robot, pose, floor, friction)] if len(floor) else []
    return found + ([_within(robot, pose, within)] if len(within) else [])


def _with_floor(robot: Robot, pose: Pose, pairs: np.ndarray, friction: Array) -> Contacts:
    """A capsule meets the floor with the spheres at its ends."""
    floors, geoms = pairs.T
    links, centers, axes, radius = _capsules(robot, geoms)
    second = np.append(False, (pairs[1:] == pairs[:-1]).all(1))
    center = locate(pose.rotation, robot.arms(links, centers + axes * (1 - 2 * second[:, None])))
    level = robot.rest.geom_xpos[floors, 2]
    distance = pose.root[-1] + center[-1] - constant(radius + level)
    up = Vector.fixed(robot.basis[:, 2])
    point = center - up * (distance / 2 + constant(radius))
    heading = None if robot.planar else locate(pose.rotation, robot.directions(links, axes))
    return _contacts(robot, pairs, distance, point, up)._replace(friction=friction, heading=heading)


def _within(robot: Robot, pose: Pose, pairs: np.ndarray) -> Contacts:
    """Two capsules meet where their axes, `c + s a` for s from -1 to 1, come nearest."""
    (links, centers, axes, radius), theirs = (_capsules(robot, geoms) for geoms in pairs.T)
    own_arms = robot.arms(links, centers)
    center = locate(pose.rotation, own_arms)
    apart = locate(pose.rotation, robot.arms(theirs[0], theirs[1]) - own_arms)
    a = locate(pose.rotation, robot.directions(links, axes))
    b = locate(pose.rotation, robot.directions(theirs[0], theirs[2]))

    aa, bb = (np.maximum((x**2).sum(1), 1e-15)[:, None] for x in (axes, theirs[2]))
    ab, along_a, along_b = fence((a.dot(b), a.dot(apart), b.dot(apart)))
    skew = jnp.maximum(1 - ab * ab * (1 / (aa * bb)), 1e-12)
    s = fence(jnp.clip((along_a - ab * along_b * (1 / bb)) * (1 / aa) / skew, -1, 1))
    t = fence(jnp.clip((ab * s - along_b) * (1 / bb), -1, 1))
    s = fence(jnp.clip((along_a + ab * t) * (1 / aa), -1, 1))

    between = fence(apart + b * t - a * s)
    length = fence(jnp.sqrt(between.dot(between) + 1e-30))
    # Axes that cross in a plane are pushed apart across it, which moves nothing.
    crossed = robot.planar & (abs(s) < 1) & (abs(t) < 1) & (length < 1e-4)
    normal = between * fence(jnp.where(crossed, 0, 1 / length))
    distance = length - constant(radius + theirs[3])
    point = center + a * s + normal * (constant(radius) + distance / 2)
    return _contacts(robot, pairs, distance, point, normal)


def _capsules(robot: Robot, geoms: np.ndarray) -> tuple[np.ndarray, ...]:
    """Links, centres, half axes and radii, at rest."""
    model, rest = robot.model, robot.rest
    is_long = model.geom_type[geoms] == require("mujoco", "mujoco").mjtGeom.mjGEOM_CAPSULE
    axes = rest.geom_xmat[geoms][:, 2::3] * (model.geom_size[geoms, 1] * is_long)[:, None]
    links = robot.link_of[model.geom_bodyid[geoms]]
    return links, rest.geom_xpos[geoms], axes, model.geom_size[geoms, 0]


def _contacts(
    robot: Robot, pairs: np.ndarray, distance: Array, point: Vector, normal: Vector
) -> Contacts:
    model, bodies = robot.model, robot.model.geom_bodyid[pairs]
    moved = robot.moves[robot.link_of[bodies]] * (bodies > 0)[..., None].astype(float)
    solref, solimp = model.geom_solref[pairs].mean(1), model.geom_solimp[pairs].mean(1)
    softness = robot.softness(solref, solimp, model.body_invweight0[bodies, 0].sum(1))
    gap = fence(distance - constant(model.geom_margin[pairs].sum(1)))
    chain = (moved[:, 1] - moved[:, 0])[..., None]
    return Contacts(gap, point, normal, chain, jax.tree.map(constant, softness))
