"""What Gymnasium's `render` shows: an env's own picture, or else its last step in words."""

from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jaxrl.core import Env
from jaxrl.core.pytree import named_leaves

_SIZE, _MARGIN, _FONT_SIZE = (480, 320), 12, 14
_COLUMNS, _MOST_NUMBERS = 60, 48


def as_text(env: Env, state: Any) -> str:
    def numbers(array: Any) -> str:
        return np.array2string(np.asarray(array), _COLUMNS, 3, threshold=_MOST_NUMBERS)

    ending = ", terminated" if state.terminated else ", truncated" if state.truncated else ""
    lines = [
        f"{type(env).__name__}, step {state.step_count}{ending}",
        f"reward: {numbers(state.reward)}",
    ]
    for path, leaf in named_leaves(env.observe(state)).items():
        name = path or "observation"
        lines.append(f"{name}:\n{numbers(leaf)}" if leaf.ndim else f"{name}: {numbers(leaf)}")
    return "\n".join(lines)


def as_picture(env: Env, state: Any) -> np.ndarray:
    """uint8 `[height, width, 3]`."""
    if hasattr(env, "render"):
        return np.array(env.render(state))
    image, font = Image.new("RGB", _SIZE, "white"), ImageFont.load_default(_FONT_SIZE)
    ImageDraw.Draw(image).text((_MARGIN, _MARGIN), as_text(env, state), "black", font)
    return np.array(image)
