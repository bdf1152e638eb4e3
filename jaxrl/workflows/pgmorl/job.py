"""`jaxrl pgmorl train`: a Pareto front of policies for any registered env with vector rewards."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import flax.linen as nn
import jax

from jaxrl.algorithms.pgmorl import PGMORL, Front, PGMORLState
from jaxrl.algorithms.pgmorl.bookkeeping import blank_state
from jaxrl.algorithms.ppo import Policy
from jaxrl.core import Env
from jaxrl.core.checks import check_number
from jaxrl.core.errors import InputError
from jaxrl.runs import Run, checkpoints
from jaxrl.runs.folder import Row
from jaxrl.runs.loop import Chunk, run_chunks
from jaxrl.workflows.pgmorl import presets, text_files
from jaxrl.workflows.pgmorl.problems import problem
from jaxrl.workflows.pgmorl.report import report
from jaxrl.workflows.ppo import make_env
from jaxrl.workflows.training import NetworkConfig, Setup
from jaxrl.workflows.workflow import RunConfig, Workflow

_PRESET = PGMORL()  # stands for whichever preset the other settings name


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig(RunConfig):
    """Train a Pareto front of policies. The defaults depend on --env and --preset.

    Attributes:
        env: A name from jaxrl.available(), of an env with several objectives.
        preset: Settings for about two minutes, or the paper's for its seven MuJoCo tasks.
        env_options: Options for jaxrl.make, as pairs of name and value.
        checkpoint_seconds: The time between checkpoints.
        algorithm: By default, the preset.
    """

    env: str = "lqg2"
    preset: Literal["quick", "paper"] = "quick"
    env_options: dict[str, int | float | bool | str] = dataclasses.field(default_factory=dict)
    checkpoint_seconds: float = 60.0
    algorithm: PGMORL = _PRESET
    network: NetworkConfig = NetworkConfig()

    def __post_init__(self) -> None:
        if self.algorithm is _PRESET:
            object.__setattr__(self, "algorithm", presets.preset(self.env, self.preset))


def train(config: TrainConfig, network: nn.Module | None = None) -> Run:
    """Train, report and fill a run folder. `network` takes the place of `config.network`."""
    return WORKFLOW.start(config, network)


def load_front(folder: str | os.PathLike[str], network: nn.Module | None = None) -> Front:
    """A run's front, in the order of `final/objs.txt`; if unfinished, as of its last checkpoint.

    `network` is needed only if the run was started with a network of your own.
    """
    run = Run(Path(folder))
    if (command := run.config.get("command")) != WORKFLOW.command:
        raise InputError(f"{run.path} is from jaxrl {command}, which makes no front")
    algorithm = WORKFLOW.config_of(run).algorithm
    state = _template(algorithm, WORKFLOW.reopen(run, network))
    if run.finished:
        like = {"archive": state.archive, "origin": state.origin}
        return algorithm.front(state.replace(**checkpoints.restore(_final(run), like)[1]))
    return algorithm.front(checkpoints.restore(run, state)[1])


class _Workflow(Workflow[TrainConfig]):
    command = "pgmorl train"
    files = ("args.txt", "log.txt", "final", "front.png", "learning.png", "predictions.png")
    config_type = TrainConfig
    leading_settings = ("env", "preset")

    def folder_name(self, config: TrainConfig) -> str:
        return f"pgmorl-{config.env}"

    def prepare(self, config: TrainConfig, run: Run | None, network: nn.Module | None) -> Setup:
        check_number("checkpoint_seconds", config.checkpoint_seconds)
        env = make_env(config.env, config.env_options)
        config.algorithm._validate(env)
        trunk = config.network.build() if network is None else network
        return Setup.of(config.algorithm.ppo, env, trunk)

    def load_env(self, run: Run) -> Env:
        config = self.config_of(run)
        return make_env(config.env, config.env_options)

    def load_policy(self, run: Run, network: nn.Module | None) -> Policy:
        front = load_front(run, network)
        return front[front.best()]

    def work(self, run: Run, config: TrainConfig, inputs: Setup) -> dict[str, Any]:
        algorithm, env = config.algorithm, inputs.env
        text_files.write_arguments(run, config)
        state = run_chunks(
            run,
            _template(algorithm, inputs),
            lambda state, rows: _iterate(run, algorithm, env, state, rows),
            algorithm.num_updates(env),
            checkpoint_seconds=config.checkpoint_seconds,
            progress=config.progress,
            shown=("generation", "hypervolume", "sparsity"),
            start=lambda: algorithm.init(jax.random.key(config.seed), env, inputs.trunk),
        )
        text_files.write_final(run, state.archive)
        policies = {"archive": state.archive, "origin": state.origin}
        checkpoints.save(_final(run), state.iteration, policies)
        title = f"PGMORL on {config.env}"
        return report(run, title, problem(config.env), algorithm, env, state)


def _iterate(
    run: Run, algorithm: PGMORL, env: Env, state: PGMORLState, rows: Sequence[Row]
) -> Chunk:
    _, start, _ = algorithm._generation_of(state.iteration, algorithm.num_updates(env))
    state, info = algorithm.update(state, env)
    row = {"update": state.iteration, **info._asdict()}
    row["env_steps"] += rows[-1]["env_steps"] if rows else 0
    row["generation_ended"] = int(info.generation_ended)
    if info.generation_ended:
        text_files.write_generation(run, state, start, algorithm.selection == "prediction-guided")
        text_files.write_log(run, [*rows, row])
    return Chunk(state, row, finite=info.diverged < len(state.assignment.node))


def _template(algorithm: PGMORL, setup: Setup) -> PGMORLState:
    """The shapes of a state, for which nothing is compiled."""
    size = setup.env.num_objectives
    count = len(algorithm.warmup_weights(size))
    tasks = jax.tree.map(lambda x: jax.ShapeDtypeStruct((count, *x.shape), x.dtype), setup.template)
    return blank_state(tasks, size, setup.template.key)


def _final(run: Run) -> Run:
    """Where the front's policies are kept, apart from the far larger state of the run."""
    return Run(run.path / "final")


WORKFLOW = _Workflow()
