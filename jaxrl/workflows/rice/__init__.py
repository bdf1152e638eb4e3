"""The RICE-N commands."""

from jaxrl.workflows.rice.front import gradient_front
from jaxrl.workflows.rice.job import TrainConfig, train
from jaxrl.workflows.training import NetworkConfig

__all__ = ["NetworkConfig", "TrainConfig", "gradient_front", "train"]
