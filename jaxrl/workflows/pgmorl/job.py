"""`jaxrl pgmorl train`: a Pareto front of policies for any env with vector rewards."""

import dataclasses
import os
from typing import Any, Literal

import flax.linen as nn
import jax
import tyro

from jaxrl.algorithms.pgmorl import PGMORL, Front
from jaxrl.runs import Run, settings
from jaxrl.runs.given import Given
from jaxrl.workflows.any_env import EnvConfig, EnvWorkflow, short_name
from jaxrl.workflows.pgmorl import presets, text_files
from jaxrl.workflows.pgmorl.report import report
from jaxrl.workflows.pgmorl.trainer import FrontTrainer
from jaxrl.workflows.training import Job, NetworkConfig


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig(EnvConfig):
    """Train a Pareto front of policies. The defaults depend on --env and --preset.

    Attributes:
        env: An env with several objectives: a name from jaxrl.available(), or your own as
            file.py:Class or module:name.
        preset: "quick" takes up to three minutes. For the paper's seven MuJoCo tasks, "fast" has
            our settings for a full front, and "paper" has the published ones.
        checkpoint_seconds: The time between checkpoints.
        algorithm: By default, the preset.
    """

    env: str = "lqg2"
    preset: Literal["quick", "fast", "paper"] = "quick"
    checkpoint_seconds: float = 60.0
    algorithm: PGMORL = PGMORL()
    network: NetworkConfig = NetworkConfig()
    _preset: tyro.conf.Suppress[Any] = dataclasses.field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        settings.follow_preset(self, "algorithm", lambda: presets.preset(self.env, self.preset))


def train(config: TrainConfig, network: nn.Module | None = None) -> Run:
    """Train, report and fill a run folder. `network` takes the place of `config.network`."""
    return WORKFLOW.start(config, network)


def load_front(
    folder: str | os.PathLike[str], network: nn.Module | None = None, *, env: Any = None
) -> Front:
    """A run's front, in the order of `final/objs.txt`; if unfinished, as of its last checkpoint.

    `network` and `env` are needed only if the run had one of your own.
    """
    run = WORKFLOW.open(folder)
    return WORKFLOW.reopen(run, Given(env, None, network)).trainer.load_front(run)


class _Workflow(EnvWorkflow[TrainConfig]):
    command = "pgmorl train"
    files = ("args.txt", "log.txt", "final", "front.png", "learning.png", "predictions.png")
    config_type = TrainConfig
    leading_settings = ("init_from", "env", "preset")

    def plan(self, config: TrainConfig, run: Run | None, given: Given) -> Job:
        env, key = self.make_env(config, run, given), jax.random.key(config.seed)
        shown = "generation", "hypervolume", "sparsity"
        return Job(FrontTrainer(env, config.algorithm, config.network.build(), key, shown=shown))

    def work(self, run: Run, config: TrainConfig, inputs: Job) -> dict[str, Any]:
        text_files.write_arguments(run, config)
        return super().work(run, config, inputs)

    def report(self, run: Run, config: TrainConfig, job: Job, state: Any) -> dict[str, Any]:
        title = f"PGMORL on {short_name(config.env)}"
        return report(run, title, config.algorithm, job.trainer.env, state)


WORKFLOW = _Workflow()
