"""`jaxrl bridge bidder`: imitate recorded calls, then improve by self-play in the bidding game."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import tyro

from jaxrl import envs
from jaxrl.algorithms.ppo import PPO, Policy
from jaxrl.analysis.bridge import bidders, imitation, trick_estimates
from jaxrl.core.checks import check_count
from jaxrl.core.errors import InputError
from jaxrl.envs import bridge
from jaxrl.envs.bridge.deals import MAX_DEALS
from jaxrl.networks import BidderNetwork
from jaxrl.runs import Run
from jaxrl.runs.devices import scalable
from jaxrl.runs.folder import Row
from jaxrl.runs.given import Given
from jaxrl.runs.trainer import Trainer, Validation
from jaxrl.workflows.bridge import deal_files, recorded, stages
from jaxrl.workflows.training import Job, PolicyConfig

_TEST_DEALS = "test_deals.npz"
_SCORE = "imps_against_pretrained"
_PPO = scalable(
    PPO(
        total_steps=4_000_000,
        num_envs=512,
        num_steps=64,
        num_epochs=1,
        num_minibatches=8,
        learning_rate=2e-3,
        gamma=1.0,
        lam=0.9,
        entropy_coef=0.04,
        self_play_entropy=0.0,
        normalize_observations=False,
    )
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Layers:
    """The built-in network.

    Attributes:
        width: Of each of the bidder's layers.
        depth: How many layers it has.
        critic_width: Of the critic's first layer.
        bfloat16: Train with rounded matrix products, which recent CPUs take far faster.
    """

    width: int = 256
    depth: int = 3
    critic_width: int = 128
    bfloat16: bool = True

    def build(self) -> BidderNetwork:
        for name in ("width", "depth", "critic_width"):
            check_count(name, getattr(self, name), high=10**5)
        return BidderNetwork(**vars(self))


@dataclasses.dataclass(frozen=True, kw_only=True)
class BidderConfig(PolicyConfig):
    """Train a bidder by imitation and self-play, and match it double dummy.

    Attributes:
        files: Recorded boards whose calls are imitated: PBN, LIN or action ids.
        deals: Files with double-dummy tables, or runs of jaxrl bridge solve. By default, jaxrl's.
        encoding: That of the files' text; by default it is judged from each.
        estimated_deals: Self-play bids this many random deals, with tables from a network that
            learns those of the solved deals. With 0 it bids the solved deals themselves.
        estimator_steps: Gradient steps for that network.
        imitation_steps: Gradient steps of imitation, if there are files.
        imitation_batch_size: Calls in each.
        imitation_learning_rate: The rate at the first of them. It falls to zero along a cosine.
        imitation_weight: The weight of the imitation's loss in self-play. It keeps calls natural.
        self_play: Go on to self-play.
        fine_tuning: If there are files, PPO's learning rate and entropy bonus are scaled by this.
        test_fraction: The share of the recorded deals that is held out.
        eval_boards: The most solved deals in each match. Self-play never bids them.
        num_matches: How many times during self-play those matches are played.
    """

    files: tyro.conf.Positional[tuple[Path, ...]] = ()
    deals: tuple[Path, ...] = ()
    encoding: str | None = None
    estimated_deals: int = 50_000
    estimator_steps: int = 700
    imitation_steps: int = 4000
    imitation_batch_size: int = 512
    imitation_learning_rate: float = 2e-3
    imitation_weight: float = 0.02
    self_play: bool = True
    fine_tuning: float = 0.5
    test_fraction: float = 0.1
    eval_boards: int = 2000
    num_matches: int = 3
    network: Layers = Layers()
    ppo: PPO = _PPO


def bidder(config: BidderConfig, network: nn.Module | None = None) -> Run:
    """Train, evaluate and fill a run folder. A `network` of your own sees the 480 bits alone."""
    return WORKFLOW.start(config, network)


class _Data(NamedTuple):
    boards: recorded.Recorded | None
    played: bridge.Deals
    test: bridge.Deals
    stages: stages.Stages


class _Workflow(stages.StagedWorkflow[BidderConfig]):
    command = "bridge bidder"
    folder = "bridge-bidder"
    files = (*recorded.FILES, *stages.FILES, deal_files.SNAPSHOT, _TEST_DEALS)
    config_type = BidderConfig

    def make_env(self, config: BidderConfig, run: Run | None, given: Given) -> bridge.Bidding:
        """The game as a loaded policy sees it."""
        deals = deal_files.load(run) if run else None
        return envs.make("bridge-bidding", deals=deals, symmetries=True, reward="imps")

    def plan(self, config: BidderConfig, run: Run | None, given: Given) -> Job:
        _check(config, given.network)
        network = config.network.build()
        split_key, deal_key, imitation_key, key = jax.random.split(jax.random.key(config.seed), 4)
        boards, decisions, ppo = self.records(config, run, split_key, imitation.Calls.of)
        if run:
            played, test = deal_files.load(run), deal_files.load(run, _TEST_DEALS)
        else:
            played, test = _deals(config, deal_key)
        hindsight = isinstance(given.network or network, BidderNetwork)
        options = {"symmetries": True, "reward": "imps", "hindsight": hindsight}
        env = envs.make("bridge-bidding", deals=played, **options)
        plan = stages.Stages.of(config, ppo, env, decisions, imitation_key)

        def measure(policy: Policy, update: int) -> Row:
            row = plan.measure(policy, env, update)
            return row if update < plan.imitated else row | _play_matches(policy, plan, test)

        trainer = Trainer(
            env,
            ppo,
            network,
            key,
            plan.imitation + plan.self_play,
            Validation(plan.validated(config.num_matches), measure, _SCORE),
            labels=stages.labels("call_accuracy", *stages.MATCH_COLUMNS),
            shown=("imitation_loss", "imps_against_imitation", _SCORE),
        )
        return Job(trainer, _Data(boards, played, test, plan))

    def save_data(self, job: Job, run: Run) -> None:
        super().save_data(job, run)
        deal_files.save(job.data.played, run)
        deal_files.save(job.data.test, run, _TEST_DEALS)

    def load_policy(self, run: Run, given: Given) -> Policy:
        return bidders.without_hindsight(super().load_policy(run, given))

    def report(self, run: Run, config: BidderConfig, job: Job, state: Any) -> dict[str, Any]:
        row, num_boards = run.metrics[-1], len(job.data.test)
        summary: dict[str, Any] = {"eval_boards": num_boards}
        if job.data.boards:
            summary["call_accuracy"] = share = row["call_accuracy"]
            print(f"It repeats {share:.1%} of the recorded calls on unseen deals")
        if job.data.stages.imitated and config.self_play:
            summary |= stages.match_summary("imitation", row, num_boards, "double dummy")
        summary |= stages.match_summary("pretrained", row, num_boards, "double dummy")
        stages.plot_learning(run, "A bridge bidder")
        return summary | {"mean_return": summary[_SCORE]}


def _deals(config: BidderConfig, key: jax.Array) -> tuple[bridge.Deals, bridge.Deals]:
    """The deals that self-play bids, and those on which the matches are played."""
    solved = (
        deal_files.read_solved(config.deals, config.encoding)
        if config.deals
        else bridge.own_deals()
    )
    if not config.self_play:
        return solved, solved[: config.eval_boards]
    if not config.estimated_deals:
        if len(solved) < 4:
            raise InputError(f"self-play and its matches need 4 solved deals, not {len(solved)}")
        count = min(config.eval_boards, len(solved) // 2)
        return solved[count:], solved[:count]
    fit_key, key = jax.random.split(key)
    params = trick_estimates.fit_tricks(fit_key, solved, config.estimator_steps)
    played = trick_estimates.estimated_deals(key, params, config.estimated_deals)
    return played, solved[: config.eval_boards]


def _play_matches(policy: Policy, plan: stages.Stages, deals: bridge.Deals) -> Row:
    """The metrics of a match against the pretrained bidder, and against any imitation."""
    bfloat16 = getattr(policy.network.trunk, "bfloat16", False)
    rivals = {"imitation": plan.imitator(policy), "pretrained": bidders.pretrained(bidders.BIDDER)}
    row: Row = {}
    for name, rival in rivals.items():
        if rival:
            first, second = (bidders.without_hindsight(x, bfloat16) for x in (policy, rival))
            row |= stages.match_columns(name, bridge.bidding_match(first, second, deals))
    return row


def _check(config: BidderConfig, network: nn.Module | None) -> None:
    stages.check(config, network, fewest_steps=0)
    check_count("estimated_deals", config.estimated_deals, low=0, high=MAX_DEALS)
    check_count("estimator_steps", config.estimator_steps, high=10**9)
    check_count("num_matches", config.num_matches, high=10**4)
    config.ppo._validate(envs.make("bridge-bidding"), hasattr(network, "initial_memory"))


WORKFLOW = _Workflow()
