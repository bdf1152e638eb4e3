"""Runs that can be watched, stopped and resumed: the folder, its checkpoints and the loop."""

from jaxrl.runs.folder import Run

__all__ = ["Run"]
