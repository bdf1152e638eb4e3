"""The TD commands."""

from jaxrl.workflows.td.config import NextingConfig
from jaxrl.workflows.td.control_job import ControlConfig, control
from jaxrl.workflows.td.job import nexting
from jaxrl.workflows.td.live import load_predictor

__all__ = ["ControlConfig", "NextingConfig", "control", "load_predictor", "nexting"]
