"""`jaxrl bridge train`: imitate recorded boards, if there are any, then learn by self-play."""

import dataclasses
import math
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import tyro
from jaxtyping import PRNGKeyArray

from jaxrl import envs
from jaxrl.algorithms.ascent import supervised
from jaxrl.algorithms.ppo import PPO, Policy, PPOInfo
from jaxrl.core.checks import check_count, check_number
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import traceable_method
from jaxrl.envs.bridge import Bridge
from jaxrl.networks import BridgeNetwork
from jaxrl.runs import Run
from jaxrl.runs.chunks import Scanned
from jaxrl.runs.folder import Row
from jaxrl.runs.given import Given
from jaxrl.runs.trainer import Trainer, Validation, own_steps
from jaxrl.workflows.bridge import imitation, recorded, train_report
from jaxrl.workflows.training import Job, PolicyConfig, PolicyWorkflow

_MATCHES_IN_SELF_PLAY = 4
_COLUMNS = (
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
class TrainConfig(PolicyConfig):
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
        self_play_entropy=0.0,
        normalize_observations=False,
    )
    network: NetworkConfig = NetworkConfig()


def train(config: TrainConfig, network: nn.Module | None = None) -> Run:
    """Train, evaluate and fill a run folder. `network` takes the place of `config.network`."""
    return WORKFLOW.start(config, network)


class _Keys(NamedTuple):
    split: PRNGKeyArray
    start: PRNGKeyArray
    imitation: PRNGKeyArray
    progress: PRNGKeyArray
    final: PRNGKeyArray

    @classmethod
    def of(cls, config: TrainConfig) -> "_Keys":
        return cls(*jax.random.split(jax.random.key(config.seed), len(cls._fields)))


class _Workflow(PolicyWorkflow[TrainConfig]):
    command = "bridge train"
    files = (*recorded.FILES, *train_report.FILES)
    config_type = TrainConfig

    def folder_name(self, config: TrainConfig) -> str:
        return "bridge-train"

    def make_env(self, config: TrainConfig, run: Run | None, given: Given) -> Bridge:
        # IMPs flatten the huge penalties of early play, which would drown every other signal.
        return envs.make("bridge", observation="features", reward="imps")

    def plan(self, config: TrainConfig, run: Run | None, given: Given) -> Job:
        _check(config, given.network)
        env, keys, ppo = self.make_env(config, run, given), _Keys.of(config), config.ppo
        ppo._validate(env, recurrent=False)
        boards, phases = None, []
        if config.files:
            reading = config.files, keys.split, config.test_fraction, True, config.encoding
            boards = recorded.load(run) if run else recorded.read(*reading)
            step = imitation.Imitation(
                imitation.Decisions.of(boards.train),
                keys.imitation,
                config.imitation_learning_rate,
                config.imitation_steps,
                config.imitation_batch_size,
            )
            chunks = supervised.count_chunks(config.imitation_steps)
            phases.append(Scanned(traceable_method(step, "__call__"), chunks, shard=ppo.shard))
            # The rate that suits a blank policy undoes what imitation taught.
            ppo = ppo.replace(
                learning_rate=config.fine_tuning * ppo.learning_rate,
                entropy_coef=config.fine_tuning * ppo.entropy_coef,
            )
        imitated = sum(phase.num_updates for phase in phases)
        phases += [own_steps(ppo, env)] * config.self_play
        last = sum(phase.num_updates for phase in phases)

        def measure(policy: Policy, update: int) -> Row:
            row = train_report.progress(env, policy, keys.progress, config.eval_boards)
            if boards and update in (imitated, last):
                row |= imitation.agreement(policy, env, imitation.Decisions.of(boards.test))
            return row

        between = math.ceil(ppo.num_updates(env) / _MATCHES_IN_SELF_PLAY)
        matches = *range(imitated, last, between), last
        trainer = Trainer(
            env,
            ppo,
            BridgeNetwork(tuple(config.network.hidden), config.network.suit_width),
            keys.start,
            phases,
            Validation(matches, measure, train_report.MATCH_COLUMN),
            labels=dict.fromkeys(_COLUMNS, math.nan),
            shown=("imitation_loss", train_report.MATCH_COLUMN),
        )
        return Job(trainer, boards)

    def save_data(self, job: Job, run: Run) -> None:
        if job.data:
            recorded.save(job.data, run)

    def report(self, run: Run, config: TrainConfig, job: Job, state: Any) -> dict[str, Any]:
        env, key = self.make_env(config, run, Given()), _Keys.of(config).final
        summary = train_report.write(run, env, state.policy, key, config.eval_boards)
        summary |= train_report.agreement(run) if job.data else {}
        return summary | {"eval_boards": config.eval_boards}


def _check(config: TrainConfig, network: nn.Module | None) -> None:
    check_count("imitation_steps", config.imitation_steps, high=10**9)
    check_count("imitation_batch_size", config.imitation_batch_size, high=10**6)
    check_count("eval_boards", config.eval_boards, low=2, high=10**6)
    for name in ("imitation_learning_rate", "fine_tuning"):
        check_number(name, getattr(config, name))
    if not (config.files or config.self_play):
        raise InputError("without self-play there must be files to imitate")
    if config.files and hasattr(network, "initial_memory"):
        raise InputError("imitation draws single decisions, so the network cannot be recurrent")


WORKFLOW = _Workflow()
