"""What every PPO command shares: its settings, and the way from an env to a finished run folder."""

import abc
import dataclasses
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, TypeVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from jaxrl.algorithms.ppo import PPO, Policy, PPOInfo, PPOState
from jaxrl.algorithms.ppo.algorithm import objective_weights
from jaxrl.core import Env
from jaxrl.core.checks import check_count, check_number
from jaxrl.networks import MLP, Recurrent
from jaxrl.runs import Run, checkpoints, folder
from jaxrl.runs.folder import Row
from jaxrl.runs.loop import Chunk, run_chunks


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
class TrainingConfig:
    """The settings that every PPO command has.

    Attributes:
        seed: The source of all chance in training and evaluation.
        out: The run folder; by default a new one under runs/.
        eval_episodes: Fresh episodes, with sampled actions, behind the final figures.
        checkpoint_seconds: The time between checkpoints.
        progress: Show a progress bar.
    """

    seed: int = 0
    out: Path | None = None
    eval_episodes: int = 100
    checkpoint_seconds: float = 15.0
    progress: bool = True
    ppo: PPO = PPO()
    network: NetworkConfig = NetworkConfig()


Config = TypeVar("Config", bound=TrainingConfig)


class PPOWorkflow(abc.ABC, Generic[Config]):
    """A command that trains with PPO. A subject says how to build its env and what to report."""

    command: ClassVar[str]
    files: ClassVar[tuple[str, ...]]  # what it adds to the run folder
    config_type: type[Config]

    @abc.abstractmethod
    def make_env(self, config: Config, run: Run | None) -> Any:
        """The env, from the inputs that `run` holds or, for a new run, from the user's own."""

    @abc.abstractmethod
    def report(
        self, run: Run, config: Config, env: Any, policy: Policy, key: PRNGKeyArray
    ) -> dict[str, Any]:
        """Evaluate, print and plot, and return the summary's entries, with `mean_return`."""

    def folder_name(self, config: Config) -> str:
        return self.command.split()[0]

    def save_inputs(self, env: Any, run: Run) -> None:
        """Copy into the run what `make_env` read from files, which may later change."""

    def start(self, config: Config, network: nn.Module | None = None) -> Run:
        started = time.monotonic()
        check_count("seed", config.seed, low=0, high=2**32 - 1)
        check_count("eval_episodes", config.eval_episodes)
        check_number("checkpoint_seconds", config.checkpoint_seconds)
        env = self.make_env(config, None)
        trunk = config.network.build() if network is None else network
        # Tracing finds bad settings before anything is written or compiled.
        self._template(config, env, trunk)
        name = re.sub(r"[^\w-]", "_", self.folder_name(config))
        run = folder.claim_folder(config.out, name, self.files)
        self.save_inputs(env, run)
        custom = None if network is None else type(network).__name__
        folder.write_config(run, self.command, dataclasses.asdict(config), custom_network=custom)
        return self._finish(run, config, env, trunk, started)

    def resume(self, run: Run, network: nn.Module | None) -> Run:
        started = time.monotonic()
        trunk = self._trunk(run, network)
        return self._finish(run, self._config(run), self.load_env(run), trunk, started)

    def load_env(self, run: Run) -> Any:
        return self.make_env(self._config(run), run)

    def load_policy(self, run: Run, network: nn.Module | None) -> Policy:
        like = self._template(self._config(run), self.load_env(run), self._trunk(run, network))
        return checkpoints.restore(run, like.policy, "policy")[1]

    def _finish(self, run: Run, config: Config, env: Env, trunk: nn.Module, started: float) -> Run:
        def advance(state: PPOState, rows: Sequence[Row]) -> Chunk:
            state, info, finite = _update(config.ppo, state, env)
            return Chunk(state, _metrics_row(jax.device_get(info), rows), bool(finite))

        train_key, eval_key = jax.random.split(jax.random.key(config.seed))
        resuming = bool(checkpoints.saved_chunks(run))
        state = run_chunks(
            run,
            self._template(config, env, trunk)
            if resuming
            else config.ppo.init(train_key, env, trunk),
            advance,
            config.ppo.num_updates(env),
            checkpoint_seconds=config.checkpoint_seconds,
            progress=config.progress,
            shown=("episode_return",),
        )
        summary = self.report(run, config, env, state.policy, eval_key)
        summary |= {
            "env_steps": run.metrics[-1]["env_steps"],
            "eval_episodes": config.eval_episodes,
            "seconds": round(time.monotonic() - started, 1),
        }
        folder.write_summary(run, summary)
        print(f"Saved in {run.path}")
        return run

    def _template(self, config: Config, env: Env, trunk: nn.Module) -> PPOState:
        return jax.eval_shape(lambda: config.ppo.init(jax.random.key(0), env, trunk))

    def _config(self, run: Run) -> Config:
        settings = run.config["settings"]
        try:
            parts = {"ppo": PPO(**settings["ppo"]), "network": NetworkConfig(**settings["network"])}
            return self.config_type(**settings | parts)
        except (TypeError, KeyError) as error:
            raise ValueError(
                f"{run.path / 'config.json'} is damaged or from a newer jaxrl: {error}"
            ) from None

    def _trunk(self, run: Run, network: nn.Module | None) -> nn.Module:
        if network is not None:
            return network
        if custom := run.config["custom_network"]:
            raise ValueError(
                f"{run.path} was trained with a network of class {custom}; "
                "from Python, pass the same module as network="
            )
        return self._config(run).network.build()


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
