"""`jaxrl rice train`: all regions learn at once, with one shared policy."""

import dataclasses
from pathlib import Path
from typing import Any, Literal

import flax.linen as nn
from jaxtyping import PRNGKeyArray

from jaxrl import envs
from jaxrl.algorithms.ppo import PPO, Policy
from jaxrl.envs.rice import Rice, load_calibration, save_calibration
from jaxrl.runs import Run
from jaxrl.workflows.rice import outcomes, report
from jaxrl.workflows.training import NetworkConfig, PPOWorkflow, Setup, TrainingConfig

_CALIBRATION = "calibration.csv"


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig(TrainingConfig):
    """Train all regions of RICE-N, and compare them with random play and the best constant policy.

    Attributes:
        negotiation: Let regions agree on mitigation floors before each period.
        calibration: A folder of RICE-N's YAML files, or a CSV; by default the standard 27 regions.
        levels: Choices for each rate.
        observation: The same features either way; split stores the shared ones once, for speed.
    """

    negotiation: bool = False
    calibration: Path | None = None
    levels: int = 10
    observation: Literal["split", "original"] = "split"
    ppo: PPO = PPO(
        total_steps=40_000,
        num_envs=4,
        num_steps=None,
        num_epochs=1,
        num_minibatches=2,
        learning_rate=5e-3,
        lam=0.98,
    )
    network: NetworkConfig = NetworkConfig(hidden=(32, 32))


def train(config: TrainConfig, network: nn.Module | None = None) -> Run:
    """Train, evaluate and fill a run folder. `network` takes the place of `config.network`."""
    return WORKFLOW.start(config, network)


class _Workflow(PPOWorkflow[TrainConfig]):
    command = "rice train"
    files = (_CALIBRATION, *report.FILES)
    config_type = TrainConfig

    def make_env(self, config: TrainConfig, run: Run | None) -> Rice:
        return envs.make(
            "rice",
            calibration=load_calibration(run.path / _CALIBRATION if run else config.calibration),
            levels=config.levels,
            negotiation=config.negotiation,
            observation=config.observation,
        )

    def save_inputs(self, inputs: Setup, run: Run) -> None:
        save_calibration(inputs.env.calibration, run.path / _CALIBRATION)

    def report(
        self, run: Run, config: TrainConfig, env: Rice, policy: Policy, key: PRNGKeyArray
    ) -> dict[str, Any]:
        return report.write(run, env, outcomes.compare(env, policy, key, config.eval_episodes))


WORKFLOW = _Workflow()
