"""Pictures of a robot in motion, with no OpenGL."""

from jaxrl.drawing.film import draw

__all__ = ["draw"]
