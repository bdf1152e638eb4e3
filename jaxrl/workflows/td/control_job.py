"""`jaxrl td control`: Sarsa(λ) or the actor-critic, from tile features."""

import dataclasses
from typing import Any, Literal

import jax

from jaxrl.algorithms import td
from jaxrl.algorithms.td.names import LearnerName, named
from jaxrl.core.checks import check_choice, check_number
from jaxrl.runs import Run
from jaxrl.runs.given import Given
from jaxrl.runs.trainer import Trainer
from jaxrl.workflows.any_learner import LearnerConfig, LearnerWorkflow
from jaxrl.workflows.training import Job, train_key


@dataclasses.dataclass(frozen=True, kw_only=True)
class ControlConfig(LearnerConfig):
    """Learn to act from tile features, online, in any env with small observations.

    Attributes:
        env: A name from jaxrl.available(), or your own as file.py:Class or module:name.
        learner: Sarsa takes one discrete action, and the actor-critic any kind.
        predictor: The TD learner of Sarsa's action values, or of the critic.
        total_steps: The budget of env steps.
        num_steps: The steps behind each row of metrics.
        gamma: The discount.
        lam: The traces' lambda.
        step_size: The predictor's step size, or its first, times the number of active features.
        actor_step_size: The actor's, likewise.
        epsilon: Sarsa's first share of random actions, which falls to 0 halfway.
        weights: One for each objective, in raw reward units; by default, equal.
    """

    env: str = "mountaincar"
    learner: Literal["sarsa", "actor-critic"] = "sarsa"
    predictor: LearnerName = "autostep"
    total_steps: int = 300_000
    num_steps: int = 2000
    gamma: float = 0.99
    lam: float = 0.9
    step_size: float = 0.2
    actor_step_size: float = 0.03
    epsilon: float = 0.1
    weights: tuple[float, ...] | None = None
    tiles: td.Tiles = dataclasses.field(default_factory=td.Tiles)


def control(config: ControlConfig | None = None) -> Run:
    """Run `jaxrl td control`, and return its folder."""
    return WORKFLOW.start(config or ControlConfig())


class _Workflow(LearnerWorkflow[ControlConfig]):
    command = "td control"
    config_type = ControlConfig

    def plan(self, config: ControlConfig, run: Run | None, given: Given) -> Job:
        check_choice("learner", config.learner, ("sarsa", "actor-critic"))
        for name in ("step_size", "actor_step_size"):
            check_number(name, getattr(config, name), low=1e-9, high=10)
        env, key = self.make_env(config, run, given), train_key(config)
        active = jax.eval_shape(lambda: config.tiles._coder(key, env)).num_active
        predictor = named(
            config.predictor, config.step_size / active, gamma=config.gamma, lam=config.lam
        )
        shared: dict[str, Any] = {
            name: getattr(config, name) for name in ("total_steps", "num_steps", "tiles", "weights")
        }
        learner = (
            td.Sarsa(predictor=predictor, epsilon=config.epsilon, **shared)
            if config.learner == "sarsa"
            else td.ActorCritic(critic=predictor, alpha=config.actor_step_size / active, **shared)
        )
        return Job(Trainer(env, learner, None, key))


WORKFLOW = _Workflow()
