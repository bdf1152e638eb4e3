"""`jaxrl rice train`: all regions learn at once, with one shared policy."""

import dataclasses
from typing import Any, Literal

import flax.linen as nn

from jaxrl.algorithms.ppo import PPO
from jaxrl.analysis.random_play import warn_unless_better
from jaxrl.analysis.rice import outcomes
from jaxrl.core.checks import check_choice, check_count
from jaxrl.envs.rice import BasicClub, Rice, save_calibration
from jaxrl.runs import Run, memory
from jaxrl.runs.given import Given
from jaxrl.runs.trainer import Trainer
from jaxrl.workflows.rice import model, report
from jaxrl.workflows.training import (
    Job,
    NetworkConfig,
    PolicyWorkflow,
    TrainingConfig,
    eval_key,
    train_key,
)

_PROTOCOLS = {"bilateral": True, "basic-club": BasicClub()}


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig(model.ModelConfig, TrainingConfig):
    """Train all regions of RICE-N, and compare them with random play and the best constant policy.

    Attributes:
        negotiation: Let regions agree on mitigation floors before each period.
        protocol: How they negotiate, by default bilaterally. Giving one turns negotiation on.
        levels: Choices for each rate.
        continuous: Choose any rates from 0 to 1, not levels.
        observation: Split has the original's features, with the shared ones stored once for speed.
            Compact has a few features, all of order 1.
    """

    negotiation: bool = False
    protocol: Literal["bilateral", "basic-club"] | None = None
    levels: int = 10
    continuous: bool = False
    observation: Literal["split", "original", "compact"] = "split"
    ppo: PPO = PPO(
        total_steps=40_000,
        num_envs=4,
        num_steps=None,
        num_epochs=1,
        num_minibatches=2,
        learning_rate=5e-3,
        lam=0.98,
        normalize_observations=False,
    )
    network: NetworkConfig = NetworkConfig(hidden=(32, 32))


def train(config: TrainConfig, network: nn.Module | None = None) -> Run:
    """Train, evaluate and fill a run folder. `network` takes the place of `config.network`."""
    return WORKFLOW.start(config, network)


class _Workflow(PolicyWorkflow[TrainConfig]):
    command = "rice train"
    files = (model.CALIBRATION_FILE, *report.FILES)
    config_type = TrainConfig

    def make_env(self, config: TrainConfig, run: Run | None, given: Given) -> Rice:
        check_choice("protocol", config.protocol, (None, *_PROTOCOLS))
        return model.make_env(
            config,
            run,
            levels=config.levels,
            continuous=config.continuous,
            negotiation=_PROTOCOLS[config.protocol] if config.protocol else config.negotiation,
            observation=config.observation,
        )

    def plan(self, config: TrainConfig, run: Run | None, given: Given) -> Job:
        env = self.make_env(config, run, given)
        return Job(Trainer(env, config.ppo, config.network.build(), train_key(config)), env)

    def get_ready(self, config: TrainConfig, inputs: Job) -> None:
        check_count("eval_episodes", config.eval_episodes)
        memory.check_episodes(inputs.data, config.eval_episodes, keeps_states=True)
        super().get_ready(config, inputs)

    def save_data(self, job: Job, run: Run) -> None:
        save_calibration(job.data.calibration, run.path / model.CALIBRATION_FILE)

    def report(self, run: Run, config: TrainConfig, job: Job, state: Any) -> dict[str, Any]:
        played = outcomes.compare(job.data, state.policy, eval_key(config), config.eval_episodes)
        summary = report.write(run, job.data, played)
        returns = (played[name].scores.mean_return for name in ("trained", "random"))
        warn_unless_better(next(returns), next(returns), run.metrics)
        return summary | {"eval_episodes": config.eval_episodes}


WORKFLOW = _Workflow()
