"""A robot's poses as seen by a camera that follows it: capsules and spheres, in metres."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxrl.core.errors import InputError
from jaxrl.core.extras import require


class View(NamedTuple):
    """An orthographic camera. Angles are in degrees; at an azimuth of 0, x points to the right."""

    azimuth: float
    elevation: float

    @property
    def axes(self) -> Float[np.ndarray, "3 3"]:
        """The world's directions of right, up and toward the viewer, as columns."""
        azimuth, elevation = np.radians(self)
        right = np.array([math.cos(azimuth), math.sin(azimuth), 0])
        up = np.array([-right[1], right[0], 0]) * math.sin(elevation) + [0, 0, math.cos(elevation)]
        return np.column_stack([right, up, np.cross(right, up)])


SIDE, TOP, OBLIQUE = View(0, 10), View(0, 90), View(22, 25)


class Scene(NamedTuple):
    """Heights are from the floor. A sphere is a capsule whose ends coincide.

    Attributes:
        focus: The point on the floor under the centre of mass, which the camera follows.
        ends: The two ends of each capsule's axis, measured from `focus`.
    """

    view: View
    focus: Float[np.ndarray, "time 3"]
    ends: Float[np.ndarray, "time geoms 2 3"]
    radii: Float[np.ndarray, " geoms"]
    colors: Float[np.ndarray, "geoms 3"]


def scene_of(model: Any, qpos: Float[np.ndarray, "time nq"]) -> Scene:
    mujoco = require("mujoco", "mujoco")
    geoms, kinds = np.flatnonzero(model.geom_bodyid), mujoco.mjtGeom
    capsule = model.geom_type[geoms] == kinds.mjGEOM_CAPSULE.value
    if not (capsule | (model.geom_type[geoms] == kinds.mjGEOM_SPHERE.value)).all():
        raise InputError("only a robot of capsules and spheres can be drawn")
    half_lengths = model.geom_size[geoms, 1] * capsule
    floor = model.geom_pos[model.geom_type == kinds.mjGEOM_PLANE.value, 2].sum()
    data, focus, ends = mujoco.MjData(model), [], []
    for pose in qpos:
        data.qpos = pose
        mujoco.mj_kinematics(model, data)
        x, y, _ = np.average(data.xipos, axis=0, weights=model.body_mass)
        centers = data.geom_xpos[geoms] - [x, y, floor]
        arms = data.geom_xmat[geoms, 2::3] * half_lengths[:, None]
        focus.append([x, y, 0])
        ends.append(np.stack([centers - arms, centers + arms], axis=1))
    # A free robot has no sliding joints. A planar one that slides vertically is seen side on.
    slides = model.jnt_axis[model.jnt_type == mujoco.mjtJoint.mjJNT_SLIDE.value]
    view = OBLIQUE if not len(slides) else SIDE if slides[:, 2].any() else TOP
    # The walker's legs pass through each other, so the left one is drawn a little behind.
    behind = [[[0, 0.12 * (view == SIDE and "left" in model.geom(g).name), 0]] for g in geoms]
    radii, colors = model.geom_size[geoms, 0], model.geom_rgba[geoms, :3]
    return Scene(view, np.array(focus), np.add(ends, behind), radii, colors)


class Window(NamedTuple):
    """A picture's size in pixels. It is centred on the focus, and reaches `top` m above it."""

    width: int
    height: int
    top: float
    pixels_per_meter: float


def window_around(scenes: Sequence[Scene], pixels: int, narrowest: float) -> Window:
    """About `pixels` in all, holding every pose, and at least `narrowest` times as wide as high."""
    ends = np.concatenate([scene.ends.reshape(-1, 3) for scene in scenes])
    seen = np.concatenate([ends, ends * [1, 1, 0]]) @ scenes[0].view.axes
    margin = scenes[0].radii.max() + 0.04 * np.ptp(seen, axis=0).max()
    width = 2 * (abs(seen[:, 0]).max() + margin)
    # Captions go above the robot, and the floor's marks below it.
    low, high = seen[:, 1].min() - margin - 0.2, seen[:, 1].max() + margin + 0.15
    height = max(high - low, width / 1.6)
    width = max(width, narrowest * height)
    scale = math.sqrt(pixels / (width * height))
    return Window(round(width * scale), round(height * scale), (low + high + height) / 2, scale)
