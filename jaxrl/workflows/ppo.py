"""`jaxrl ppo train`: PPO on any env."""

import dataclasses
from typing import Any

import flax.linen as nn
import tyro

from jaxrl.algorithms.ppo import PPO
from jaxrl.runs import Run, settings
from jaxrl.runs.devices import scalable
from jaxrl.runs.given import Given
from jaxrl.workflows.any_env import make_env as make_env
from jaxrl.workflows.any_learner import LearnerConfig, LearnerWorkflow
from jaxrl.workflows.training import NetworkConfig, TrainingConfig

__all__ = ["NetworkConfig", "TrainConfig", "train"]

_ROBOT = PPO(
    total_steps=1_000_000, num_steps=256, num_epochs=10, num_minibatches=16, learning_rate=1e-3
)
# With a shorter view or less noise, some seeds only lunge and fall.
_UPRIGHT = _ROBOT.replace(gamma=0.995, initial_deviation=1.0)
_PRESETS = {
    "ant-v5": _ROBOT.replace(
        num_steps=128,
        num_epochs=5,
        learning_rate=5e-4,
        gamma=0.98,
        lam=0.9,
        initial_deviation=0.3,  # large random actions cost more than walking earns
    ),
    "halfcheetah-v5": _ROBOT,
    "hopper-v5": _UPRIGHT,
    # A stroke pays off slowly.
    "swimmer-v5": _ROBOT.replace(gamma=0.9999, lam=0.99, initial_deviation=1.0),
    "walker2d-v5": _UPRIGHT,
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig(LearnerConfig, TrainingConfig):
    """Train PPO on any env, and compare it with random play. The v5 robots have presets."""

    _preset: tyro.conf.Suppress[Any] = dataclasses.field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        settings.follow_preset(self, "ppo", lambda: scalable(_PRESETS.get(self.env, PPO())))


def train(config: TrainConfig, network: nn.Module | None = None) -> Run:
    """Train, evaluate and fill a run folder. `network` takes the place of `config.network`."""
    return WORKFLOW.start(config, network)


class _Workflow(LearnerWorkflow[TrainConfig]):
    command = "ppo train"
    config_type = TrainConfig

    def parts(self, config: TrainConfig, given: Given) -> tuple[PPO, nn.Module]:
        return config.ppo, config.network.build()


WORKFLOW = _Workflow()
