"""Frames with their captions, laid out in an animation or in a strip."""

import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from jaxrl.drawing.render import font, render
from jaxrl.drawing.scene import SIDE, Scene, Window, window_around

_INK = (45, 52, 64)
_GAP, _HEADING = 4, 24  # pixels


def save_animation(path: Path, scenes: dict[str, Scene], steps: np.ndarray, dt: float) -> None:
    """The robots side by side, in real time. The last frame stays for half a second."""
    window = _window(scenes, steps, 150_000 if len(scenes) == 1 else 90_000, narrowest=4 / 3)
    columns = len(scenes) if len(scenes) <= 3 else math.ceil(math.sqrt(len(scenes)))

    def page(step: int) -> Image.Image:
        cells = [(label, _frame(scene, step, dt, window)) for label, scene in scenes.items()]
        return _grid(cells, columns)

    # One palette for all frames, or flat colours would flicker.
    samples = _grid([("", page(step)) for step in steps[[0, len(steps) // 2, -1]]], 1)
    palette = samples.quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=1)
    pages = (page(step).quantize(palette=palette, dither=Image.Dither.NONE) for step in steps)
    # A GIF counts in hundredths of a second, and browsers slow down a frame of only one.
    hundredths = np.diff(np.round(steps * dt * 100)).clip(2)
    durations = [*(10 * hundredths).astype(int).tolist(), 500]
    next(pages).save(path, save_all=True, append_images=pages, duration=durations, loop=0)


def save_strip(path: Path, scenes: dict[str, Scene], steps: np.ndarray, dt: float) -> None:
    """A row for each robot."""
    window = _window(scenes, steps, 45_000, narrowest=0.7)
    rows = [
        (label, _grid([("", _frame(scene, step, dt, window)) for step in steps], len(steps)))
        for label, scene in scenes.items()
    ]
    _grid(rows, 1).save(path)


def _window(scenes: dict[str, Scene], steps: np.ndarray, pixels: int, narrowest: float) -> Window:
    shown = [s._replace(ends=s.ends[steps.clip(max=len(s.ends) - 1)]) for s in scenes.values()]
    return window_around(shown, pixels, narrowest)


def _frame(scene: Scene, step: int, dt: float, window: Window) -> Image.Image:
    """A picture with the time and the distance from the start. It is pale after the episode."""
    shown = min(step, len(scene.focus) - 1)
    image = render(scene, shown, window)
    if shown < step:
        image = Image.blend(image, Image.new("RGB", image.size, "white"), 0.5)
    moved = scene.focus[shown] - scene.focus[0]
    distance = moved[0] if scene.view == SIDE else np.linalg.norm(moved)
    pen = ImageDraw.Draw(image)
    pen.text((6, 4), f"{'ended at ' * int(shown < step)}{shown * dt:.2f} s", _INK, font(12))
    pen.text((image.width - 6, 4), f"{distance:z.1f} m", _INK, font(12), "ra")
    return image


def _grid(cells: list[tuple[str, Image.Image]], columns: int) -> Image.Image:
    """Pictures of one size, each under its label if any has one."""
    heading = _HEADING * any(label for label, _ in cells)
    width, height = cells[0][1].width + _GAP, cells[0][1].height + heading + _GAP
    size = columns * width - _GAP, math.ceil(len(cells) / columns) * height - _GAP
    page = Image.new("RGB", size, "white")
    for index, (label, image) in enumerate(cells):
        left, top = index % columns * width, index // columns * height
        page.paste(image, (left, top + heading))
        if label:
            fitting = (n for n in range(14, 8, -1) if font(n).getlength(label) < width - 12)
            ImageDraw.Draw(page).text((left + 6, top + 5), label, _INK, font(next(fitting, 8)))
    return page
