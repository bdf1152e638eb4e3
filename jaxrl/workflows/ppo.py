"""`jaxrl ppo train`: PPO on any registered env."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
from jaxtyping import Array, PRNGKeyArray

from jaxrl import envs
from jaxrl.algorithms.ppo import Policy
from jaxrl.algorithms.ppo.algorithm import objective_weights
from jaxrl.core import Env, evaluate
from jaxrl.core.errors import InputError
from jaxrl.runs import Run
from jaxrl.workflows.plots import plot_learning
from jaxrl.workflows.training import NetworkConfig, PPOWorkflow, TrainingConfig

__all__ = ["NetworkConfig", "TrainConfig", "train"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig(TrainingConfig):
    """Train PPO on any registered env, and compare the result with random play.

    Attributes:
        env: A name from jaxrl.available().
        env_options: Options for jaxrl.make, as pairs of name and value.
    """

    env: str = "cartpole"
    env_options: dict[str, int | float | bool | str] = dataclasses.field(default_factory=dict)


def train(config: TrainConfig, network: nn.Module | None = None) -> Run:
    """Train, evaluate and fill a run folder. `network` takes the place of `config.network`."""
    return WORKFLOW.start(config, network)


def make_env(name: str, options: Mapping[str, Any]) -> Env:
    """A registered env, with options that `config.json` can hold."""
    for option, value in options.items():
        if not isinstance(value, int | float | str | None):
            raise InputError(
                f"env_options[{option!r}] must be a number, text or a switch, to be saved; "
                "for more, give jaxrl.register a function that builds the env"
            )
    return envs.make(name, **options)


class _Workflow(PPOWorkflow[TrainConfig]):
    command = "ppo train"
    files = ("learning.png",)
    config_type = TrainConfig

    def folder_name(self, config: TrainConfig) -> str:
        return f"ppo-{config.env}"

    def make_env(self, config: TrainConfig, run: Run | None) -> Env:
        return make_env(config.env, config.env_options)

    def report(
        self, run: Run, config: TrainConfig, env: Env, policy: Policy, key: PRNGKeyArray
    ) -> dict[str, Any]:
        def returns(agent: Policy | None) -> Array:
            episodes = evaluate(env, agent, key, num_episodes=config.eval_episodes)
            return episodes.reshape(-1, env.num_players, env.num_objectives).mean(0)

        weights = objective_weights(config.ppo, env.num_objectives)
        trained = returns(policy)
        mean, random = (float(each.mean(0) @ weights) for each in (trained, returns(None)))
        print(
            f"Mean return over {config.eval_episodes} episodes: {mean:.4g} (random: {random:.4g})"
        )
        plot_learning(run, f"PPO on {config.env}", "episode return", {"random": random})
        return {"mean_return": mean, "random_return": random, "returns": trained}


WORKFLOW = _Workflow()
