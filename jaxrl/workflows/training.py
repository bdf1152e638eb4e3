"""What every PPO command shares: its settings, and training in chunks that can be resumed."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from jaxrl.algorithms.ppo import PPO, Policy, PPOInfo, PPOState
from jaxrl.algorithms.ppo.algorithm import objective_weights
from jaxrl.core import Env, sharding
from jaxrl.core.checks import check_count, check_number
from jaxrl.networks import MLP, Recurrent
from jaxrl.runs import Run, checkpoints
from jaxrl.runs.folder import Row
from jaxrl.runs.loop import Chunk, run_chunks
from jaxrl.workflows.workflow import RunConfig, Workflow


@dataclasses.dataclass(frozen=True, kw_only=True)
class NetworkConfig:
    """A built-in network.

    Attributes:
        hidden: The width of each dense layer.
        activation: The function after each dense layer.
        shared_trunk: Whether actor and critic share their layers.
        layer_norm: Normalise before each activation.
        memory: A recurrent cell after the dense layers.
        memory_size: The width of that cell.
    """

    hidden: tuple[int, ...] = (64, 64)
    activation: Literal["tanh", "relu"] = "tanh"
    shared_trunk: bool = False
    layer_norm: bool = False
    memory: Literal["none", "gru", "lstm"] = "none"
    memory_size: int = 64

    def build(self) -> nn.Module:
        mlp = MLP(tuple(self.hidden), self.activation, self.shared_trunk, self.layer_norm)
        return mlp if self.memory == "none" else Recurrent(self.memory, self.memory_size, mlp)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainingConfig(RunConfig):
    """The settings that every PPO command has.

    Attributes:
        eval_episodes: Fresh episodes, with sampled actions, behind the final figures.
        checkpoint_seconds: The time between checkpoints.
    """

    eval_episodes: int = 100
    checkpoint_seconds: float = 15.0
    ppo: PPO = PPO()
    network: NetworkConfig = NetworkConfig()


Config = TypeVar("Config", bound=TrainingConfig)


class Setup(NamedTuple):
    """What a PPO command trains. `template` has the shapes of the learner's state."""

    env: Any
    trunk: nn.Module
    template: PPOState

    @classmethod
    def of(cls, ppo: PPO, env: Env, trunk: nn.Module) -> "Setup":
        # Tracing finds bad settings before anything is written or compiled.
        return cls(env, trunk, jax.eval_shape(lambda: ppo.init(jax.random.key(0), env, trunk)))


class PPOWorkflow(Workflow[Config]):
    """A command that trains with PPO. A subject says how to build its env and what to report."""

    @abc.abstractmethod
    def make_env(self, config: Config, run: Run | None) -> Any:
        """The env, from the inputs that `run` holds or, for a new run, from the user's own."""

    @abc.abstractmethod
    def report(
        self, run: Run, config: Config, env: Any, policy: Policy, key: PRNGKeyArray
    ) -> dict[str, Any]:
        """Evaluate, print and plot, and return the summary's entries, with `mean_return`."""

    def prepare(self, config: Config, run: Run | None, network: nn.Module | None) -> Setup:
        check_count("eval_episodes", config.eval_episodes)
        check_number("checkpoint_seconds", config.checkpoint_seconds)
        env = self.make_env(config, run)
        return Setup.of(config.ppo, env, config.network.build() if network is None else network)

    def load_env(self, run: Run) -> Any:
        return self.make_env(self.config_of(run), run)

    def load_policy(self, run: Run, network: nn.Module | None) -> Policy:
        return checkpoints.restore(run, self.reopen(run, network).template.policy, "policy")[1]

    def work(self, run: Run, config: Config, inputs: Setup) -> dict[str, Any]:
        train_key, eval_key = jax.random.split(jax.random.key(config.seed))
        policy = train_ppo(run, config, inputs, train_key)
        summary = self.report(run, config, inputs.env, policy, eval_key)
        steps = run.metrics[-1]["env_steps"]
        return summary | {"env_steps": steps, "eval_episodes": config.eval_episodes}


def train_ppo(run: Run, config: TrainingConfig, setup: Setup, key: PRNGKeyArray) -> Policy:
    """Train to the end of the budget, from the newest checkpoint if there is one."""
    return run_chunks(
        run,
        setup.template,
        lambda state, rows: ppo_chunk(config.ppo, state, setup.env, rows),
        config.ppo.num_updates(setup.env),
        checkpoint_seconds=config.checkpoint_seconds,
        progress=config.progress,
        shown=("episode_return",),
        start=lambda: config.ppo.init(key, setup.env, setup.trunk),
    ).policy


def ppo_chunk(ppo: PPO, state: PPOState, env: Env, rows: Sequence[Row]) -> Chunk:
    """One update, and the row of metrics that follows `rows`."""
    result = _update(ppo, state, env)
    state, info, finite = sharding.gathered(result) if ppo.shard else result
    return Chunk(state, _metrics_row(jax.device_get(info), rows), bool(finite))


@jax.jit
def _update(ppo: PPO, state: PPOState, env: Env) -> tuple[PPOState, PPOInfo, Array]:
    state, info = ppo.step(state, env)
    checked = jax.tree.leaves((info.loss, state.policy, state.return_moments))
    finite = jnp.isfinite(jnp.concatenate([leaf.ravel() for leaf in checked])).all()
    by_objective = info.episode_return.reshape(env.num_players, env.num_objectives).mean(0)
    weighted = by_objective @ objective_weights(ppo, env.num_objectives)
    return state, info.replace(episode_return=weighted), finite


def _metrics_row(info: PPOInfo, rows: Sequence[Row]) -> Row:
    values = {name: value.item() for name, value in vars(info).items()}
    steps = values.pop("env_steps") + (rows[-1]["env_steps"] if rows else 0)
    return {"update": len(rows) + 1, "env_steps": steps, **values}
