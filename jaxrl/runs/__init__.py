"""Runs that can be watched, stopped and resumed: the folder, its checkpoints and the loop."""

from jaxrl.runs.callbacks import on_metrics
from jaxrl.runs.folder import Run

__all__ = ["Run", "on_metrics"]
