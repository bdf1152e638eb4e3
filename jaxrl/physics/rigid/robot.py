"""A model's constants, in the form in which the step uses them.

A *link* is what one hinge, or the free joint, turns: the bodies that are welded there. Places are
measured from the root's anchor, and the frame of every link is the world's when the robot is at
rest. A robot that stays in a plane has two coordinates for a place, and one for a turn.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from jaxrl.core.extras import require
from jaxrl.physics.fields import data_at_rest
from jaxrl.physics.rigid.support import check_supported

# For each plane that a robot may keep to, its two axes and the normal that they span.
_PLANES = np.array([[[1, 0, 0], [0, 0, 1], [0, -1, 0]], np.eye(3)])


class Softness(NamedTuple):
    """How constraints give way. See `constraints.respond`."""

    low: Any
    high: Any
    width: Any
    stiffness: Any
    damping: Any
    inverse_mass: Any


class Robot:
    """The tree of links, and how the degrees of freedom move them.

    Attributes:
        basis, turn_basis: Rows that take the world's vectors, and its turns, to the robot's.
        link_of: For each body but the world, whose entry is -1.
        parent: For each link, or -1.
        moves: `[links, dofs]`, whether that degree of freedom moves that link.
        anchor: `[links, 3]`, the point about which each turns, at rest.
    """

    def __init__(self, model: Any, in_space: bool) -> None:
        check_supported(model)
        kind = require("mujoco", "mujoco").mjtJoint
        self.model, self.rest = model, data_at_rest(model)
        self.free = bool(model.jnt_type[0] == kind.mjJNT_FREE)
        slides = int((model.jnt_type == kind.mjJNT_SLIDE).sum())
        self.num_slides = 3 if self.free else slides
        self.num_links = model.njnt - slides

        # The last degree of freedom of each link's joint is among the last of the model, in order.
        self.first = model.nv - self.num_links
        ancestors = np.eye(model.nv, dtype=bool)
        for dof, parent in enumerate(model.dof_parentid):
            ancestors[dof] |= ancestors[parent] & (parent >= 0)
        self.ancestors, self.moves = ancestors, ancestors[self.first :]
        self.parent = np.maximum(model.dof_parentid[self.first :] - self.first, -1)
        welded = model.body_weldid
        self.link_of = (model.body_dofadr + model.body_dofnum - 1)[welded] - self.first
        self.link_of[0] = -1
        self.dof_link = np.maximum(np.arange(model.nv) - self.first, 0)
        self.origin = self.rest.xanchor[slides]
        self.anchor = self.rest.xanchor[slides:] - self.origin

        axes = self.rest.xaxis
        if self.free:
            axes = np.concatenate([np.eye(3), self.rest.xmat[1].reshape(3, 3).T, axes[1:]])
        sliding = np.arange(model.nv)[:, None] < self.num_slides
        self.slide_axes, self.turn_axes = axes * sliding, axes * ~sliding
        planes = [plane for plane in _PLANES if not in_space and self._keeps_to(plane[2])]
        self.basis: np.ndarray = planes[0][:2] if planes else np.eye(3)
        self.turn_basis: np.ndarray = planes[0][2:] if planes else np.eye(3)

        self.motor_dofs = np.eye(model.nv)[:, model.jnt_dofadr[model.actuator_trnid[:, 0]]]
        self.gears = model.actuator_gear[:, 0] * model.actuator_gainprm[:, 0]

    @property
    def planar(self) -> bool:
        return len(self.basis) == 2

    def directions(self, links: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """`[count, links, axes]`: what each link's axes add to `vectors`, fixed in `links`."""
        return np.eye(self.num_links)[links, :, None] * (vectors @ self.basis.T)[:, None]

    def arms(self, links: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The same for points, which are given at rest in the world, by way of each anchor."""
        offsets = self.anchor - self.anchor[self.parent] * (self.parent >= 0)[:, None]
        reach = self.directions(np.maximum(self.parent, 0), offsets)
        to_anchor = np.tensordot(self.moves[links, self.first :], reach, 1)
        return to_anchor + self.directions(links, points - self.origin - self.anchor[links])

    def softness(self, solref: np.ndarray, solimp: np.ndarray, inverse_mass: Any) -> Softness:
        low, high = np.clip(solimp[:, :2], 1e-4, 0.9999).T
        time = np.maximum(solref[:, 0], 2 * self.model.opt.timestep)
        stiffness, damping = 1 / (high * time * solref[:, 1]) ** 2, 2 / (high * time)
        return Softness(low, high, solimp[:, 2], stiffness, damping, inverse_mass)

    def _keeps_to(self, normal: np.ndarray) -> bool:
        """Whether motion and contact all lie in one plane, which is upright if there is contact."""
        model = self.model
        solid = (model.geom_contype | model.geom_conaffinity) > 0
        moving = solid & (model.geom_bodyid > 0)
        across = [
            self.slide_axes @ normal,
            np.cross(self.turn_axes, normal),
            (self.rest.geom_xpos[moving] - self.origin) @ normal,
            self.rest.geom_xmat[moving][:, 2::3] @ normal,
            normal[2] * moving,
        ]
        return all(abs(values).max(initial=0) < 1e-12 for values in across)


@functools.cache
def robot_of(model: Any, in_space: bool = False) -> Robot:
    """Raises `InputError` for a model that the engine cannot simulate."""
    return Robot(model, in_space)
