"""`jaxrl dqn train`: Double DQN on any env with one discrete action."""

import dataclasses

import flax.linen as nn

from jaxrl.algorithms.dqn import DQN
from jaxrl.runs import Run
from jaxrl.runs.devices import scalable
from jaxrl.runs.given import Given
from jaxrl.workflows.any_learner import LearnerConfig, LearnerWorkflow
from jaxrl.workflows.training import NetworkConfig

__all__ = ["TrainConfig", "train"]

_DQN = scalable(DQN())


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig(LearnerConfig):
    """Train Double DQN on any env with one discrete action, and compare it with random play."""

    dqn: DQN = _DQN
    network: NetworkConfig = NetworkConfig()


def train(config: TrainConfig, network: nn.Module | None = None) -> Run:
    """Train, evaluate and fill a run folder. `network` takes the place of `config.network`."""
    return WORKFLOW.start(config, network)


class _Workflow(LearnerWorkflow[TrainConfig]):
    command = "dqn train"
    config_type = TrainConfig

    def parts(self, config: TrainConfig, given: Given) -> tuple[DQN, nn.Module]:
        return config.dqn, config.network.build()


WORKFLOW = _Workflow()
