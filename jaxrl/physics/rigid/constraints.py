"""Joint limits and contacts, as MuJoCo's soft constraints.

Each is some *rows*: a Jacobian `J`, a reference acceleration and a weight `D`. Where the residual
`r = J a - reference` is negative the row is active, and pushes back with the force `-D r`.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxrl.core.fusion import fence
from jaxrl.core.pytree import Tree
from jaxrl.physics.rigid.collision import Contacts
from jaxrl.physics.rigid.kinematics import Pose, Spatial
from jaxrl.physics.rigid.lanes import Vector, constant, contract, indexed, mix, total
from jaxrl.physics.rigid.robot import Robot, Softness

_MOST_ROWS = 8  # whose sum is written out


class Rows(NamedTuple):
    """`equations` has the columns of `[J | reference]`. `weight` is zero where nothing touches."""

    equations: Float[Array, "dofs+1 rows lanes"]
    weight: Float[Array, "rows lanes"]

    @property
    def reference(self) -> Array:
        return self.equations[-1]

    def residual(self, acceleration: Array) -> Array:
        return fence(contract(self.equations, acceleration) - self.reference)

    def added_to(self, system: Array, weight: Array) -> Array:
        """`system + J' D [J | reference]`."""
        weighted = fence(self.equations[:-1] * weight)
        if len(weight) > _MOST_ROWS:
            return system + (self.equations[:, None] * weighted).sum(2)
        return system + total(
            self.equations[:, k, None] * weighted[:, k] for k in range(len(weight))
        )

    def fold(self, function: Callable[[Tree, Any], Tree], start: Tree) -> Tree:
        return function(start, self)


class Limits(NamedTuple):
    """A row for each degree of freedom, whose Jacobian is `side` there and zero elsewhere."""

    side: Float[Array, "dofs lanes"]
    reference: Float[Array, "dofs lanes"]
    weight: Float[Array, "dofs lanes"]

    def residual(self, acceleration: Array) -> Array:
        return self.side * acceleration - self.reference

    def added_to(self, system: Array, weight: Array) -> Array:
        size = len(weight)
        diagonal, last = np.eye(size + 1, size)[..., None], np.eye(size + 1)[-1, :, None, None]
        return system + weight * (diagonal + last * self.side * self.reference)

    def fold(self, function: Callable[[Tree, Any], Tree], start: Tree) -> Tree:
        return function(start, self)


class Packed(NamedTuple):
    """Few contacts touch at once. Slot k has the rows of each lane's k-th that does."""

    slots: Rows
    used: Array

    @property
    def weight(self) -> Array:
        return self.slots.weight

    def fold(self, function: Callable[[Tree, Any], Tree], start: Tree) -> Tree:
        return jax.lax.fori_loop(0, self.used, lambda k, x: function(x, _at(self.slots, k)), start)


def respond(softness: Softness, gap: Array) -> tuple[Array, Array]:
    """The spring's part of the reference acceleration, and the weight.

    The impedance `d` rises from `low` to `high` in two parabolas, as the overlap grows to `width`:

        reference = -stiffness d gap - damping J v
        weight    = d / ((1 - d) inverse_mass)
    """
    depth = jnp.minimum(abs(gap) / softness.width, 1)
    rise = jnp.where(depth < 0.5, 2 * depth**2, 1 - 2 * (1 - depth) ** 2)
    impedance = softness.low + (softness.high - softness.low) * rise
    weight = jnp.where(gap < 0, impedance / ((1 - impedance) * softness.inverse_mass), 0)
    return -softness.stiffness * impedance * gap, weight


def limits_of(robot: Robot, pose: Pose, qvel: Array) -> Limits:
    model, joints = robot.model, robot.model.dof_jntid
    low, high = np.where(model.jnt_limited, model.jnt_range.T, [[-1e9], [1e9]])[:, joints, None]
    side = fence(jnp.where(pose.travel < (low + high) / 2, 1.0, -1.0))
    gap = jnp.minimum(pose.travel - low, high - pose.travel) - constant(model.jnt_margin[joints])
    softness = robot.softness(
        model.jnt_solref[joints], model.jnt_solimp[joints], model.dof_invweight0
    )
    softness = jax.tree.map(constant, softness)
    spring, weight = respond(softness, gap)
    return fence(Limits(side, spring - softness.damping * side * qvel, weight))


def pushes(contacts: Contacts) -> Spatial:
    """`[edges, contacts, lanes]`: the force of each row at unit strength.

    With friction these are the edges of a pyramid, `normal ± friction * tangent`.
    """
    direction = indexed(contacts.normal, None)
    if contacts.friction is not None and contacts.heading is None:
        direction += Vector([np.array([1.0, -1, 0])[:, None, None] * contacts.friction, 0.0])
    elif contacts.heading is not None:
        x, y, _ = contacts.heading
        upright = x * x + y * y < 1e-20
        x = jnp.where(upright, 1, x)
        scale = fence(contacts.friction / jnp.sqrt(x * x + y * y))
        cos, sin = np.array([[1.0, -1, 0, 0], [0, 0, 1, -1]])[..., None, None]
        direction += Vector([cos * x - sin * y, sin * x + cos * y, 0.0]) * scale
    direction = fence(direction)
    return Spatial(fence(indexed(contacts.point, None).cross(direction)), direction)


def rows_of(contacts: Contacts, pose: Pose, qvel: Array) -> Rows:
    """The rows of all `contacts`, edge by edge."""
    axes = indexed(pose.axes, np.s_[:, None, None])
    jacobian = fence(axes.dot(pushes(contacts)) * contacts.chain.swapaxes(0, 1)[:, None])
    size, edges, _, lanes = jacobian.shape
    spring, weight = respond(contacts.softness, contacts.gap)
    if contacts.friction is not None:
        square = contacts.friction**2
        # In a plane, the two sideways edges are one row.
        repeats = np.array([1.0, 1, 2] if edges == 3 else [1.0] * 4)[:, None, None]
        weight = repeats * fence(weight / (2 * square * (1 + square)))
    reference = fence(spring - contacts.softness.damping * contract(jacobian, qvel))
    equations = jnp.concatenate([jacobian, reference[None]])
    return Rows(equations.reshape(size + 1, -1, lanes), weight.reshape(-1, lanes))


def packed_rows(
    contacts: Contacts, pose: Pose, qvel: Array, wanted: Bool[Array, " lanes"], slots: Rows | None
) -> Packed:
    """The rows of those that touch, written into `slots`, which are reused to spare clearing."""
    size = len(contacts.gap)
    touches = fence(((contacts.gap < 0) & wanted).astype(float))
    rank = fence(touches * mix(np.tri(size), touches))

    @jax.jit
    def fill(slot: Array) -> Rows:
        chosen = fence((rank == slot + 1).astype(float))
        picked = fence(jax.tree.map(functools.partial(_pick, chosen), contacts))
        # A lane with no more contacts has zeros, which must not be divided by.
        spare = picked.gap == 0
        softness = jax.tree.map(
            lambda x: x if isinstance(x, float) else jnp.where(spare, 0.5, x), picked.softness
        )
        friction = None if picked.friction is None else jnp.where(spare, 1, picked.friction)
        return rows_of(picked._replace(softness=softness, friction=friction), pose, qvel)

    def store(slot: Array, slots: Rows) -> Rows:
        return jax.tree.map(
            lambda x, new: jax.lax.dynamic_update_index_in_dim(x, new, slot.astype("uint32"), 0),
            slots,
            fill(slot),
        )

    count = total(touches).max().astype(int)
    if slots is None:
        slots = jax.tree.map(lambda x: jnp.zeros((size, *x.shape)), fill.eval_shape(count))
    return Packed(jax.lax.fori_loop(0, count, store, slots), count)


def _pick(chosen: Float[Array, "contacts lanes"], values: Any) -> Any:
    if isinstance(values, float):
        return values
    if isinstance(values, np.ndarray):
        flat = mix(values.reshape(len(values), -1).T, chosen)
        return flat.reshape(1, *values.shape[1:-1], -1)
    return contract(chosen, values)[None]


def _at(slots: Rows, slot: Array) -> Rows:
    return fence(
        jax.tree.map(
            lambda x: jax.lax.dynamic_index_in_dim(x, slot.astype("uint32"), keepdims=False), slots
        )
    )
