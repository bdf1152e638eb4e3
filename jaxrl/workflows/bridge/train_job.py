"""`jaxrl bridge train`: imitate recorded boards, if there are any, then learn by self-play."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import tyro
from jaxtyping import PRNGKeyArray

from jaxrl import envs
from jaxrl.algorithms.ascent import supervised
from jaxrl.algorithms.ppo import PPO, Policy, PPOInfo, PPOState
from jaxrl.core.checks import check_count, check_number
from jaxrl.core.errors import InputError
from jaxrl.envs.bridge import Bridge
from jaxrl.networks import BridgeNetwork
from jaxrl.runs import Run, checkpoints
from jaxrl.runs.folder import Row
from jaxrl.runs.loop import Chunk, run_chunks
from jaxrl.workflows.bridge import imitation, recorded, train_report
from jaxrl.workflows.training import Setup, ppo_chunk
from jaxrl.workflows.workflow import RunConfig, Workflow

_MATCHES_IN_SELF_PLAY = 4
_COLUMNS = (
    "update",
    "env_steps",
    *(field.name for field in dataclasses.fields(PPOInfo)),
    "imitation_loss",
    train_report.MATCH_COLUMN,
    *imitation.ACCURACIES,
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class NetworkConfig:
    """The built-in network.

    Attributes:
        hidden: The width of each of the bidder's layers.
        suit_width: The width of the layers that score the cards.
    """

    hidden: tuple[int, ...] = (128, 128)
    suit_width: int = 32


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig(RunConfig):
    """Train one policy to bid and play, and match it against random play and always passing.

    Attributes:
        files: Recorded boards to imitate before self-play: PBN, LIN or action ids.
        encoding: That of the files' text; by default it is judged from each.
        imitation_steps: Gradient steps of imitation, if there are files.
        imitation_batch_size: Calls and cards in each.
        imitation_learning_rate: The rate at the first of them. It falls to zero along a cosine.
        self_play: Go on to self-play, which drifts from the recorded bidding.
        fine_tuning: After imitation, PPO's learning rate and entropy bonus are scaled by this.
        test_fraction: The share of the recorded deals that is held out.
        eval_boards: Fresh boards in each duplicate match.
        checkpoint_seconds: The time between checkpoints.
    """

    files: tyro.conf.Positional[tuple[Path, ...]] = ()
    encoding: str | None = None
    imitation_steps: int = 2000
    imitation_batch_size: int = 256
    imitation_learning_rate: float = 5e-3
    self_play: bool = True
    fine_tuning: float = 0.1
    test_fraction: float = 0.1
    eval_boards: int = 1000
    checkpoint_seconds: float = 15.0
    ppo: PPO = PPO(
        total_steps=500_000,
        num_envs=64,
        num_steps=128,
        num_epochs=1,
        num_minibatches=8,
        learning_rate=3e-3,
        gamma=1.0,
        lam=0.9,
        entropy_coef=0.02,
    )
    network: NetworkConfig = NetworkConfig()


def train(config: TrainConfig, network: nn.Module | None = None) -> Run:
    """Train, evaluate and fill a run folder. `network` takes the place of `config.network`."""
    return WORKFLOW.start(config, network)


class _Inputs(NamedTuple):
    setup: Setup
    recorded: recorded.Recorded | None


class _Keys(NamedTuple):
    split: PRNGKeyArray
    start: PRNGKeyArray
    imitation: PRNGKeyArray
    progress: PRNGKeyArray
    final: PRNGKeyArray

    @classmethod
    def of(cls, config: TrainConfig) -> "_Keys":
        return cls(*jax.random.split(jax.random.key(config.seed), len(cls._fields)))


class _Workflow(Workflow[TrainConfig]):
    command = "bridge train"
    files = (*recorded.FILES, *train_report.FILES)
    config_type = TrainConfig

    def folder_name(self, config: TrainConfig) -> str:
        return "bridge-train"

    def prepare(self, config: TrainConfig, run: Run | None, network: nn.Module | None) -> _Inputs:
        check_count("imitation_steps", config.imitation_steps, high=10**9)
        check_count("imitation_batch_size", config.imitation_batch_size, high=10**6)
        check_count("eval_boards", config.eval_boards, low=2, high=10**6)
        for name in ("imitation_learning_rate", "fine_tuning", "checkpoint_seconds"):
            check_number(name, getattr(config, name))
        if not (config.files or config.self_play):
            raise InputError("without self-play there must be files to imitate")
        built_in = BridgeNetwork(tuple(config.network.hidden), config.network.suit_width)
        setup = Setup.of(config.ppo, _make_env(), built_in if network is None else network)
        if not config.files:
            return _Inputs(setup, None)
        if hasattr(setup.trunk, "initial_memory"):
            raise InputError("imitation draws single decisions, so the network cannot be recurrent")
        if run is not None:
            return _Inputs(setup, recorded.load(run))
        key = _Keys.of(config).split
        return _Inputs(
            setup,
            recorded.read(
                config.files, key, config.test_fraction, passed_out=True, encoding=config.encoding
            ),
        )

    def save_inputs(self, inputs: _Inputs, run: Run) -> None:
        if inputs.recorded:
            recorded.save(inputs.recorded, run)

    def load_env(self, run: Run) -> Bridge:
        return _make_env()

    def load_policy(self, run: Run, network: nn.Module | None) -> Policy:
        template = self.reopen(run, network).setup.template
        return checkpoints.restore(run, template.policy, "policy")[1]

    def work(self, run: Run, config: TrainConfig, inputs: _Inputs) -> dict[str, Any]:
        env, keys = inputs.setup.env, _Keys.of(config)
        policy = _learn(run, config, inputs)
        summary = train_report.write(run, env, policy, keys.final, config.eval_boards)
        if inputs.recorded:
            summary |= train_report.agreement(run)
        return summary | {
            "env_steps": run.metrics[-1]["env_steps"],
            "eval_boards": config.eval_boards,
        }


def _make_env() -> Bridge:
    # IMPs flatten the huge penalties of early play, which would drown every other signal.
    return envs.make("bridge", observation="features", reward="imps")


def _learn(run: Run, config: TrainConfig, inputs: _Inputs) -> Policy:
    """The chunks of imitation and then those of self-play, with a match now and then."""
    (env, trunk, template), keys = inputs.setup, _Keys.of(config)
    num_imitations, num_updates = 0, config.ppo.num_updates(env) if config.self_play else 0
    between_matches = math.ceil(config.ppo.num_updates(env) / _MATCHES_IN_SELF_PLAY)
    ppo = config.ppo
    if inputs.recorded:
        # The rate that suits a blank policy undoes what imitation taught.
        ppo = ppo.replace(
            learning_rate=config.fine_tuning * ppo.learning_rate,
            entropy_coef=config.fine_tuning * ppo.entropy_coef,
        )
        num_imitations = supervised.count_chunks(config.imitation_steps)
        decisions, unseen = map(
            imitation.Decisions.of, (inputs.recorded.train, inputs.recorded.test)
        )

    def imitate(state: PPOState, chunk: int) -> Chunk:
        state, loss = imitation.imitate(
            state,
            env,
            decisions,
            keys.imitation,
            batch_size=config.imitation_batch_size,
            learning_rate=config.imitation_learning_rate,
            chunk=chunk,
            total_steps=config.imitation_steps,
        )
        row = {"update": chunk + 1, "env_steps": 0, "imitation_loss": float(loss)}
        return Chunk(state, row, math.isfinite(loss))

    def advance(state: PPOState, rows: Sequence[Row]) -> Chunk:
        updates = len(rows) + 1 - num_imitations
        chunk = ppo_chunk(ppo, state, env, rows) if updates > 0 else imitate(state, len(rows))
        row = dict.fromkeys(_COLUMNS, math.nan) | chunk.row
        if updates == num_updates or (updates >= 0 and updates % between_matches == 0):
            row |= train_report.progress(env, chunk.state.policy, keys.progress, config.eval_boards)
        if num_imitations and updates in (0, num_updates):
            row |= imitation.agreement(chunk.state.policy, env, unseen)
        return chunk._replace(row=row)

    return run_chunks(
        run,
        template,
        advance,
        num_imitations + num_updates,
        checkpoint_seconds=config.checkpoint_seconds,
        progress=config.progress,
        shown=("imitation_loss", train_report.MATCH_COLUMN),
        start=lambda: config.ppo.init(keys.start, env, trunk),
    ).policy


WORKFLOW = _Workflow()
