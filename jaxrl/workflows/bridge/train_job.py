"""`jaxrl bridge train`: imitate recorded boards, if there are any, then learn by self-play."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import tyro
from jaxtyping import PRNGKeyArray

from jaxrl import envs
from jaxrl.algorithms.ppo import PPO, Policy
from jaxrl.analysis.bridge import imitation
from jaxrl.envs.bridge import Bridge
from jaxrl.networks import BridgeNetwork
from jaxrl.runs import Run
from jaxrl.runs.devices import scalable
from jaxrl.runs.folder import Row
from jaxrl.runs.given import Given
from jaxrl.runs.trainer import Trainer, Validation
from jaxrl.workflows.bridge import recorded, stages, train_report
from jaxrl.workflows.training import Job, PolicyConfig

_MATCHES_IN_SELF_PLAY = 4
_PPO = scalable(
    PPO(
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
    """Train one policy to bid and play, and match it against other players and bidders.

    Attributes:
        files: Recorded boards to imitate before self-play: PBN, LIN or action ids.
        encoding: That of the files' text; by default it is judged from each.
        imitation_steps: Gradient steps of imitation, if there are files.
        imitation_batch_size: Calls and cards in each.
        imitation_learning_rate: The rate at the first of them. It falls to zero along a cosine.
        imitation_weight: The weight of the imitation's loss in self-play. It limits forgetting.
        self_play: Go on to self-play.
        keep_best: End with the imitation, unless self-play beats it significantly in a match.
        fine_tuning: After imitation, PPO's learning rate and entropy bonus are scaled by this.
        test_fraction: The share of the recorded deals that is held out.
        eval_boards: Fresh boards in each duplicate match.
    """

    files: tyro.conf.Positional[tuple[Path, ...]] = ()
    encoding: str | None = None
    imitation_steps: int = 2000
    imitation_batch_size: int = 256
    imitation_learning_rate: float = 5e-3
    imitation_weight: float = 1.0
    self_play: bool = True
    keep_best: bool = True
    fine_tuning: float = 0.1
    test_fraction: float = 0.1
    eval_boards: int = 1000
    ppo: PPO = _PPO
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


class _Data(NamedTuple):
    boards: recorded.Recorded | None
    stages: stages.Stages


class _Workflow(stages.StagedWorkflow[TrainConfig]):
    command = "bridge train"
    folder = "bridge-train"
    files = (*recorded.FILES, *stages.FILES, *train_report.FILES)
    config_type = TrainConfig

    def make_env(self, config: TrainConfig, run: Run | None, given: Given) -> Bridge:
        # IMPs flatten the huge penalties of early play, which would drown every other signal.
        return envs.make("bridge", observation="features", reward="imps")

    def plan(self, config: TrainConfig, run: Run | None, given: Given) -> Job:
        stages.check(config, given.network, fewest_steps=1)
        env, keys = self.make_env(config, run, given), _Keys.of(config)
        config.ppo._validate(env, recurrent=False)
        boards, decisions, ppo = self.records(config, run, keys.split, imitation.Decisions.of)
        plan = stages.Stages.of(config, ppo, env, decisions, keys.imitation)
        keep_best = config.keep_best and bool(config.files) and config.self_play

        def measure(policy: Policy, update: int) -> Row:
            # In self-play, only a policy that may become the result is tested on the records.
            skipped = plan.imitated < update < plan.last and not keep_best
            row = {} if skipped else plan.measure(policy, env, update)
            if update < plan.imitated:
                return row
            teams = policy, plan.imitator(policy)
            return row | train_report.progress(env, *teams, keys.progress, config.eval_boards)

        score = train_report.LEAD_COLUMN if keep_best else train_report.MATCH_COLUMN
        trainer = Trainer(
            env,
            ppo,
            BridgeNetwork(tuple(config.network.hidden), config.network.suit_width),
            keys.start,
            plan.imitation + plan.self_play,
            Validation(plan.validated(_MATCHES_IN_SELF_PLAY), measure, score, keep_best),
            labels=stages.labels(*train_report.COLUMNS),
            shown=("imitation_loss", train_report.MATCH_COLUMN),
        )
        return Job(trainer, _Data(boards, plan))

    def report(self, run: Run, config: TrainConfig, job: Job, state: Any) -> dict[str, Any]:
        env, key = self.make_env(config, run, Given()), _Keys.of(config).final
        # The updates that gave the imitation and the result. Only `keep_best` has `state.update`.
        imitated, kept = job.data.stages.imitated, int(getattr(state, "update", len(run.metrics)))
        imitator = job.data.stages.imitator(state.policy) if kept > imitated else None
        summary = train_report.write(run, env, state.policy, imitator, key, config.eval_boards)
        summary |= train_report.agreement(run, imitated, kept) if job.data.boards else {}
        return summary | {"eval_boards": config.eval_boards}


WORKFLOW = _Workflow()
