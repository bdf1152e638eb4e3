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
from jaxtyping import Array, Bool, Float, Int

from jaxrl.core.fusion import apart, fence
from jaxrl.core.pytree import Tree
from jaxrl.physics.rigid import symmetric
from jaxrl.physics.rigid.collision import Contacts
from jaxrl.physics.rigid.kinematics import Pose, Spatial
from jaxrl.physics.rigid.lanes import Vector, constant, contract, indexed, total
from jaxrl.physics.rigid.robot import Robot, Softness
from jaxrl.physics.rigid.symmetric import System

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

    def added_to(self, system: System, weight: Array) -> System:
        """`system + J' D [J | reference]`."""
        rows, columns = symmetric.entries(len(self.equations) - 1)
        if len(weight) > _MOST_ROWS:
            weighted = fence(self.equations[:-1] * weight)
            return system + (self.equations[:, None] * weighted).sum(2)[columns, rows]
        each = self.equations.swapaxes(0, 1)
        return system + total(x[rows] * (x[columns] * weight[k]) for k, x in enumerate(each))

    def fold(self, function: Callable[[Tree, Any], Tree], start: Tree) -> Tree:
        return function(start, self)


class Limits(NamedTuple):
    """A row for each degree of freedom, whose Jacobian is `side` there and zero elsewhere."""

    side: Float[Array, "dofs lanes"]
    reference: Float[Array, "dofs lanes"]
    weight: Float[Array, "dofs lanes"]

    def residual(self, acceleration: Array) -> Array:
        return self.side * acceleration - self.reference

    def added_to(self, rows: list[Array], weight: Array) -> list[Array]:
        return symmetric.shifted(rows, weight, weight * self.side * self.reference)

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
        bounds = jnp.zeros_like(self.used), self.used
        return jax.lax.fori_loop(*bounds, lambda k, x: function(x, _at(self.slots, k)), start)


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
    # A contact's number where it touches, and otherwise `size`, which stands for none.
    numbers = np.arange(size, dtype=float)[:, None]
    touching = fence(jnp.where((contacts.gap < 0) & wanted, numbers, size))

    def following(last: Any) -> Array:
        later = (jnp.where(number > last, number, size) for number in touching)
        return fence(functools.reduce(jnp.minimum, later))

    @jax.jit
    def fill(chosen: Array) -> Rows:
        index = jnp.minimum(chosen, size - 1).astype("uint32")
        picked = fence(jax.tree.map(functools.partial(_pick, index), contacts))
        return rows_of(picked._replace(gap=jnp.where(chosen < size, picked.gap, 0)), pose, qvel)

    def store(carry: tuple[Packed, Array]) -> tuple[Packed, Array]:
        (slots, used), chosen = carry
        put = functools.partial(jax.lax.dynamic_update_index_in_dim, index=used, axis=0)
        return Packed(jax.tree.map(put, slots, fill(chosen)), used + 1), following(chosen)

    first = following(-1)
    if slots is None:
        slots = jax.tree.map(lambda x: jnp.zeros((size, *x.shape)), fill.eval_shape(first))
    start = Packed(slots, jnp.zeros((), "uint32")), first
    return jax.lax.while_loop(lambda carry: carry[1].min() < size, store, start)[0]


def _pick(index: Int[Array, " lanes"], values: Any) -> Any:
    """Each lane's own contact, `[1, ..., lanes]`, from `[contacts, ..., lanes or 1]`."""
    if isinstance(values, float):
        return values
    index = jnp.broadcast_to(index, (1, *values.shape[1:-1], len(index)))
    return jnp.take_along_axis(jnp.asarray(values), index, 0, mode="promise_in_bounds")


def _at(slots: Rows, slot: Array) -> Rows:
    take = functools.partial(jax.lax.dynamic_index_in_dim, keepdims=False)
    # A loop that reads the equations through the index is not vectorised, so copy them out.
    flat = apart(take, slots.equations.reshape(len(slots.equations), -1), slot)
    return Rows(flat.reshape(slots.equations.shape[1:]), take(slots.weight, slot))
