"""The PGMORL commands, their presets, and the loader of a run's front."""

from jaxrl.workflows.pgmorl.interpolate_job import InterpolateConfig, interpolate
from jaxrl.workflows.pgmorl.job import TrainConfig, load_front, train
from jaxrl.workflows.pgmorl.presets import preset

__all__ = ["InterpolateConfig", "TrainConfig", "interpolate", "load_front", "preset", "train"]
