"""`jaxrl pgmorl train`, and the front that it leaves."""

from jaxrl.workflows.pgmorl.job import TrainConfig, load_front, train
from jaxrl.workflows.pgmorl.presets import preset

__all__ = ["TrainConfig", "load_front", "preset", "train"]
