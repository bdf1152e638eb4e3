"""One pose as a picture. Capsules have a simple outline and depth, so this is exact and quick."""

import functools
import itertools
import math
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jaxrl.drawing.scene import SIDE, Scene, Window

_MARKS = (120, 130, 145)
_SKY, _TILES, _TRAIL = (247, 249, 252), ((226, 231, 238), (205, 213, 224)), (70, 130, 200)
_LIGHT = np.array([-0.35, 0.6, 0.72], np.float32)  # from the upper left, in the camera's axes
_FINE = 2  # drawn at this many times the size and then shrunk, for smooth edges


@functools.cache
def font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)


def render(scene: Scene, step: int, window: Window) -> Image.Image:
    width, height, top, scale = window
    window = Window(_FINE * width, _FINE * height, top, _FINE * scale)
    canvas = np.array(_floor(scene, step, window))
    _cast_shadow(canvas, scene, step, window)
    _paint_robot(canvas, scene, step, window)
    return Image.fromarray(canvas).reduce(_FINE)


def _to_pixels(points: np.ndarray, scene: Scene, window: Window) -> np.ndarray:
    """`[..., 3]` in m from the focus, as column, row and nearness, all in pixels."""
    seen = points @ scene.view.axes - [0, window.top, 0]
    return seen * [1, -1, 1] * window.pixels_per_meter + [window.width / 2, 0, 0]


def _floor(scene: Scene, step: int, window: Window) -> Image.Image:
    """Tiles of 1 m. A side view numbers them, and the others show the robot's path so far."""
    image = Image.new("RGB", window[:2], _SKY if scene.view == SIDE else _TILES[0])
    pen, focus = ImageDraw.Draw(image), scene.focus[step]

    def pixels(points: np.ndarray) -> list[float]:
        return _to_pixels(points - focus, scene, window)[:, :2].ravel().tolist()

    across = window.width / window.pixels_per_meter
    along = window.height / window.pixels_per_meter / math.sin(math.radians(scene.view.elevation))
    # Only a robot flung far into the air needs over 30 m of floor, whose tiles are then too small.
    reach = min(30, across if scene.view == SIDE else math.hypot(across / 2, along))
    xs, ys = (range(math.floor(at - reach), math.ceil(at + reach)) for at in focus[:2])
    square = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
    for x, y in itertools.product(xs, (-1, 0) if scene.view == SIDE else ys):
        pen.polygon(pixels(square + np.array([x, y, 0])), _TILES[(x + y) % 2])
    if scene.view == SIDE:
        for x in xs:
            column, row = pixels(np.array([[x, -1, 0]]))
            text, small = f"{x} m", font(10 * _FINE)
            # Skip a label that the edge would cut, since "12 m" would read as "2 m".
            if 2 * min(column, window.width - column) > small.getlength(text):
                pen.text((column, row + 2 * _FINE), text, _MARKS, small, "mt")
    elif step:
        pen.line(pixels(scene.focus[: step + 1]), _TRAIL, 2 * _FINE)
    return image


def _cast_shadow(canvas: np.ndarray, scene: Scene, step: int, window: Window) -> None:
    """Straight down, so that a foot meets its shadow where it meets the floor."""
    squash = math.sin(math.radians(scene.view.elevation))
    shaded = np.zeros(canvas.shape[:2], bool)
    ends = _to_pixels(scene.ends[step] * [1, 1, 0], scene, window) * [1, 1, 0]
    for axis, radius in zip(ends, scene.radii * window.pixels_per_meter, strict=True):
        box, nearness, _ = _surface(axis, radius, shaded.shape, squash)
        shaded[box] |= np.isfinite(nearness)
    canvas[shaded] = canvas[shaded] * 0.72


def _paint_robot(canvas: np.ndarray, scene: Scene, step: int, window: Window) -> None:
    """Lit by its slope, and darker the further it is from the camera."""
    nearest = np.full(canvas.shape[:2], -np.inf, np.float32)
    ends = _to_pixels(scene.ends[step], scene, window)
    middle, size = ends[..., 2].mean(), np.ptp(ends.reshape(-1, 3), axis=0).max()
    radii = scene.radii * window.pixels_per_meter
    for axis, radius, color in zip(ends, radii, scene.colors, strict=True):
        box, nearness, normal = _surface(axis, radius, nearest.shape)
        # A limb must be clearly nearer to be drawn on top, or two that meet at a joint would
        # speckle.
        visible = nearness > nearest[box] + 0.5
        nearness, normal = nearness[visible], normal[:, visible]
        lit = np.maximum(_LIGHT * [1, -1, 1] @ normal, 0)
        rim = np.minimum(1, 0.45 + 1.5 * normal[2])
        shade = (0.5 + 0.62 * lit) * rim * (1 + 0.6 * (nearness - middle) / size)
        painted = shade[:, None] * color + 0.18 * lit[:, None] ** 24
        canvas[box][visible], nearest[box][visible] = 255 * painted.clip(0, 1), nearness


def _surface(
    axis: np.ndarray, radius: float, shape: tuple[int, ...], squash: float = 1.0
) -> tuple[tuple[slice, ...], np.ndarray, np.ndarray]:
    """A capsule's box of pixels, with its nearness (-inf beside it) and normal `[3, ...]` there.

    A capsule is a sphere swept along `axis`, `[2, 3]`. At each pixel the sphere that comes nearest
    is the one abreast of it, moved along by the axis's slope. `squash` flattens the outline.
    """
    reach = np.array([radius, radius * squash]) + 1
    corners = np.array([axis[:, :2].min(0) - reach, axis[:, :2].max(0) + reach])
    (left, top), (right, bottom) = corners.clip(0, shape[::-1]).astype(int)
    start, end = (axis / [1, squash, 1]).astype(np.float32)
    x = np.arange(left, right, dtype=np.float32) + 0.5 - start[0]
    y = (np.arange(top, bottom, dtype=np.float32)[:, None] + 0.5) / squash - start[1]
    (dx, dy, dz), radius = end - start, float(radius)
    flat = max(math.hypot(dx, dy), 1e-3)
    along, aside = (x * dx + y * dy) / flat, (x * dy - y * dx) / flat
    bulge = np.sqrt(np.maximum(radius**2 - aside**2, 0))
    share = ((along + bulge * dz / math.hypot(flat, dz)) / flat).clip(0, 1)
    x, y = x - share * dx, y - share * dy
    inside = radius**2 - x**2 - y**2
    z = np.sqrt(np.maximum(inside, 0))
    nearness = np.where(inside > 0, start[2] + share * dz + z, -np.inf)
    return np.s_[top:bottom, left:right], nearness, np.stack([x, y, z]) / radius
