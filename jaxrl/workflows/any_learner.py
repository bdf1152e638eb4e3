"""`jaxrl.train`: any learner in any env, compared with random play."""

import dataclasses
import os
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import flax.linen as nn
import numpy as np

from jaxrl.algorithms import Learner
from jaxrl.algorithms.pgmorl import PGMORL
from jaxrl.analysis import random_play
from jaxrl.core import Env, InputError
from jaxrl.core.checks import check_count
from jaxrl.core.rollouts import is_playable
from jaxrl.runs import Run, memory
from jaxrl.runs.given import Given
from jaxrl.runs.trainer import Trainer, weights_of
from jaxrl.workflows import pgmorl
from jaxrl.workflows.any_env import EnvConfig, EnvWorkflow, short_name
from jaxrl.workflows.plots import plot_learning
from jaxrl.workflows.training import EvaluatedConfig, Job, eval_key, train_key


@dataclasses.dataclass(frozen=True, kw_only=True)
class LearnerConfig(EnvConfig, EvaluatedConfig):
    """The settings of a run whose learner is an object."""


Config = TypeVar("Config", bound=LearnerConfig)


def train(
    env: Env | str,
    learner: Learner | PGMORL,
    network: nn.Module | None = None,
    out: str | os.PathLike[str] | None = None,
    seed: int = 0,
    **settings: Any,
) -> Run:
    """Train `learner` in `env`, in a run folder that can be resumed and loaded.

    Args:
        env: An env, or anything that `jaxrl.make` takes.
        learner: `PPO()`, `DQN()`, `PGMORL()`, or a `jaxrl.algorithms.Learner` of your own.
        network: For the learner's `init`.
        out: The run folder; by default a new one under `runs/`.
        seed: The source of all chance.
        settings: Any of `init_from`, `eval_episodes`, `env_options`, `checkpoint_seconds`,
            `progress` and `tensorboard`, as on the command line.
    """
    named, own = ({"env": env}, {}) if isinstance(env, str) else ({}, {"env": env})
    settings |= named | {"seed": seed, "out": None if out is None else Path(out)}
    if isinstance(learner, PGMORL):
        config = pgmorl.TrainConfig(algorithm=learner, **settings)
        return pgmorl.job.WORKFLOW.start(config, network, **own)
    if isinstance(learner, type) or not isinstance(learner, Learner):
        raise InputError(
            "learner must be an instance with the methods init, step and num_updates, such as "
            f"PPO(), not {learner!r}"
        )
    return WORKFLOW.start(LearnerConfig(**settings), network, learner=learner, **own)


class LearnerWorkflow(EnvWorkflow[Config]):
    files: ClassVar[tuple[str, ...]] = ("learning.png",)

    def parts(self, config: Config, given: Given) -> tuple[Any, nn.Module | None]:
        """The learner and the built-in network."""
        return given.learner, None

    def plan(self, config: Config, run: Run | None, given: Given) -> Job:
        env = self.make_env(config, run, given)
        return Job(Trainer(env, *self.parts(config, given), train_key(config)))

    def get_ready(self, config: Config, inputs: Job) -> None:
        check_count("eval_episodes", config.eval_episodes)
        memory.check_episodes(inputs.trainer.env, config.eval_episodes)
        if not is_playable(inputs.trainer.policy_template):
            raise InputError(
                "a learner's state.policy must be a jaxrl.algorithms.Policy, or a pytree that "
                "takes (observation, mask, key) when it is called or in its method act"
            )
        super().get_ready(config, inputs)

    def report(self, run: Run, config: Config, job: Job, state: Any) -> dict[str, Any]:
        env, learner, episodes = job.trainer.env, job.trainer.learner, config.eval_episodes
        weights = weights_of(learner, env)
        result = random_play.compare(env, state.policy, eval_key(config), episodes, weights)
        mean, random = float(result.trained.mean()), float(result.random.mean())
        rival = " against random play" if result.outcomes else ""
        print(f"Mean return{rival} over {episodes} episodes: {mean:.4g} (random: {random:.4g})")
        if result.outcomes:
            print(", ".join(f"{name} {share:.1%}" for name, share in result.outcomes.items()))
        title = f"{type(learner).__name__} on {short_name(config.env)}"
        plot_learning(run, title, "episode return", {} if result.outcomes else {"random": random})
        random_play.warn_unless_better(result.trained, result.random, run.metrics)
        figures = {"mean_return": mean, "random_return": random, "eval_episodes": episodes}
        return figures | result.outcomes | {"returns": np.asarray(result.returns)}


class _Workflow(LearnerWorkflow[LearnerConfig]):
    command = "train"
    config_type = LearnerConfig


WORKFLOW = _Workflow()
