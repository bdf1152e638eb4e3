"""Pictures of a robot in motion, with no OpenGL, and the command `jaxrl robot draw`."""

from jaxrl.workflows.robot.film import draw
from jaxrl.workflows.robot.job import DrawConfig, draw_run

__all__ = ["DrawConfig", "draw", "draw_run"]
