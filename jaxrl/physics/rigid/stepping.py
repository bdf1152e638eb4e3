"""Time steps for all lanes: MuJoCo's semi-implicit Euler, or its fourth-order Runge-Kutta."""

import dataclasses
import functools
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from jaxrl.core.fusion import fence
from jaxrl.physics.fields import Scales
from jaxrl.physics.rigid import collision, constraints, dynamics, solver, symmetric
from jaxrl.physics.rigid.kinematics import Quaternion, pose_of
from jaxrl.physics.rigid.lanes import Vector
from jaxrl.physics.rigid.robot import Robot

# "packed" loops over the contacts that touch, which suits a CPU. "whole" takes all at once, and
# "differentiable" then also repeats the solver's last system outside its loop.
Form = Literal["packed", "whole", "differentiable"]


class Evaluation(NamedTuple):
    """The last evaluation of the dynamics, with the most iterations that the solver has taken."""

    qpos: Array
    qvel: Array
    qacc: Array
    iterations: Array
    slots: Any = None


@dataclasses.dataclass
class Stepper:
    """A robot under one control. All arrays end in the axis of lanes."""

    robot: Robot
    form: Form
    control: Array
    scales: Scales
    wanted: Bool[Array, " lanes"]

    def __post_init__(self) -> None:
        self.masses = dynamics.link_masses(self.robot, self.scales.mass)
        self.motors = dynamics.motor_forces(self.robot, self.control, self.scales)
        self.friction = collision.floor_friction(self.robot, self.scales.friction)
        self.timestep = float(self.robot.model.opt.timestep)

    def run(self, last: Evaluation, substeps: int) -> tuple[Array, Array, Evaluation]:
        """The final `qpos` and `qvel`, from those of `last`, whose `qacc` is the first guess."""
        step = self._runge_kutta if self.robot.model.opt.integrator else self._euler
        if self.form == "differentiable":
            step = jax.checkpoint(step)
        if self.form == "packed":
            last = last._replace(slots=self._empty_slots(last))
        start = last.qpos, last.qvel, last
        return jax.lax.fori_loop(0, substeps, lambda _, carry: step(*carry), start)

    def _evaluate(self, qpos: Array, qvel: Array, last: Evaluation) -> tuple[Evaluation, Array]:
        """With the equation of motion, `[M | f]`."""
        robot, pose = self.robot, pose_of(self.robot, qpos)
        smooth = dynamics.equation_of_motion(robot, self.masses, pose, qvel, self.motors)
        kinds, slots = collision.contacts_of(robot, pose, self.friction), None
        rows: list[Any]
        if self.form == "packed":
            rows = [
                constraints.packed_rows(contacts, pose, qvel, self.wanted, its_slots)
                for contacts, its_slots in zip(kinds, last.slots, strict=True)
            ]
            slots = [packed.slots for packed in rows]
        else:
            rows = [constraints.rows_of(contacts, pose, qvel) for contacts in kinds]
        rows.insert(0, constraints.limits_of(robot, pose, qvel))

        if self.form == "differentiable":
            # The active rows stay the same under a small change, so this gradient is exact.
            problem = jax.lax.stop_gradient((smooth, rows, last.qacc))
            _, trial, taken = solver.solve(*problem, self.wanted)
            qacc = solver.solution_at(smooth, rows, trial)
        else:
            qacc, _, taken = solver.solve(smooth, rows, last.qacc, self.wanted)
        return Evaluation(qpos, qvel, qacc, jnp.maximum(last.iterations, taken), slots), smooth

    def _empty_slots(self, last: Evaluation) -> Any:
        def rows(qpos: Array, qvel: Array) -> Any:
            pose = pose_of(self.robot, qpos)
            kinds = collision.contacts_of(self.robot, pose, self.friction)
            return [constraints.packed_rows(x, pose, qvel, self.wanted, None).slots for x in kinds]

        return jax.tree.map(jnp.zeros_like, jax.eval_shape(rows, last.qpos, last.qvel))

    def _euler(self, qpos: Array, qvel: Array, last: Evaluation) -> tuple[Array, Array, Evaluation]:
        """`v += dt (M + dt B)^-1 M a`, which takes the damping `B` at the new velocity.

        Since `M = (M + dt B) - dt B`, that is `v += dt (a - (M + dt B)^-1 dt B a)`.
        """
        last, smooth = self._evaluate(qpos, qvel, last)
        qacc, damping = last.qacc, self.robot.model.dof_damping
        if damping.any():
            drag, rows = self.timestep * damping[:, None], symmetric.rows_of(smooth, len(qacc))
            inertia = [row * (np.arange(len(row)) < len(row) - 1)[:, None] for row in rows]
            qacc -= symmetric.solve(symmetric.shifted(inertia, drag, drag * qacc))
        qvel = fence(qvel + self.timestep * qacc)
        return self._moved(qpos, self.timestep * qvel), qvel, last

    def _runge_kutta(
        self, qpos: Array, qvel: Array, last: Evaluation
    ) -> tuple[Array, Array, Evaluation]:
        def stage(carry: tuple[Any, ...], shares: Array) -> tuple[tuple[Any, ...], None]:
            rate, last, change_of_qpos, change_of_qvel = carry
            ahead, weight = shares
            change, velocity = fence((ahead * rate, qvel + ahead * last.qacc))
            last, _ = self._evaluate(self._moved(qpos, change), velocity, last)
            rate = _rate_of_change(change, velocity) if self.robot.free else velocity
            sums = change_of_qpos + weight * rate, change_of_qvel + weight * last.qacc
            return (rate, last, *sums), None

        tableau = self.timestep * np.array([[0, 1 / 6], [0.5, 1 / 3], [0.5, 1 / 3], [1, 1 / 6]])
        zeros = jnp.zeros_like(qvel)
        (_, last, *changes), _ = jax.lax.scan(stage, (qvel, last, zeros, zeros), tableau)
        return self._moved(qpos, changes[0]), qvel + changes[1], last

    def _moved(self, qpos: Array, change: Array) -> Array:
        """For a free joint, `change[3:6]` is a rotation vector in the root's own frame."""
        if not self.robot.free:
            return fence(qpos + change)
        turn = Vector(change[3:6])
        angle = fence(jnp.sqrt(turn.dot(turn) + 1e-24))
        cos, sinc = fence((jnp.cos(angle / 2), jnp.sin(angle / 2) / angle))
        real, imaginary = Quaternion.of(qpos[3:7]).normalized().times(Quaternion(cos, turn * sinc))
        parts = qpos[:3] + change[:3], jnp.stack([real, *imaginary]), qpos[7:] + change[6:]
        return fence(jnp.concatenate(parts))


def _rate_of_change(change: Array, qvel: Array) -> Array:
    """`qvel`, with the free joint's spin `w` as the rate of its rotation vector `r` (Bortz, 1971).

    That is `w + r x w / 2 + c r x (r x w)`, where `c = (1 - |r| cot(|r| / 2) / 2) / |r|^2`.
    """
    turn, spin = Vector(change[3:6]), Vector(qvel[3:6])
    square = turn.dot(turn)
    series = np.array([691 / 1307674368000, 1 / 47900160, 1 / 1209600, 1 / 30240, 1 / 720, 1 / 12])
    factor = functools.reduce(lambda value, term: value * square + term, series.tolist())
    across = fence(turn.cross(spin))
    rate = spin + across * 0.5 + turn.cross(across) * fence(factor)
    return jnp.concatenate([qvel[:3], jnp.stack(list(rate)), qvel[6:]])
