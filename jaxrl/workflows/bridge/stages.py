"""What `bridge train` and `bridge bidder` share: imitation, then self-play, and their curves."""

import dataclasses
import itertools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from jaxrl.algorithms.ascent import supervised
from jaxrl.algorithms.ppo import PPO, Policy, PPOInfo
from jaxrl.analysis.bridge import imitation
from jaxrl.core import Env
from jaxrl.core.checks import check_count, check_number
from jaxrl.core.errors import InputError
from jaxrl.core.files import sync
from jaxrl.core.pytree import named_leaves, traceable_method
from jaxrl.envs.bridge import Boards, Match
from jaxrl.runs import Run, snapshots
from jaxrl.runs.chunks import Scanned
from jaxrl.runs.folder import Row
from jaxrl.runs.trainer import own_steps
from jaxrl.workflows.bridge import recorded
from jaxrl.workflows.plots import abbreviate_counts, panels
from jaxrl.workflows.training import Config, Job, PolicyWorkflow

FILES = _IMITATION, _LEARNING = "imitation.npz", "learning.png"
OPPONENTS = {
    "imitation": "its own imitation",
    "pretrained": "the pretrained bidder",
    "random": "random play",
    "passing": "always passing",
}
_RIVALS = "imitation", "pretrained"  # the opponents during training
MATCH_COLUMNS = tuple(f"{x}_against_{name}" for name in _RIVALS for x in ("imps", "margin"))

_TESTS_IN_IMITATION = 5
_REHEARSED_SHARE = 8  # a minibatch has this many steps of self-play for each recorded one


@dataclasses.dataclass
class Stages:
    """The trainer's phases for each stage, of which there is one or none.

    `test` has the recorded decisions that are held out. `run` is set once its folder exists.
    """

    imitation: list[Scanned]
    self_play: list[Scanned]
    test: Any
    run: Run | None = None

    @classmethod
    def of(cls, config: Any, ppo: PPO, env: Env, decisions: Any, key: PRNGKeyArray) -> "Stages":
        """`decisions` are those to learn from and those to test on, or None."""
        if not decisions:
            return cls([], [own_steps(ppo, env)], None)
        train, test = decisions
        first, second = [], own_steps(ppo, env)
        if config.imitation_steps:
            schedule = config.imitation_learning_rate, config.imitation_steps
            step: Any = imitation.Imitation(train, key, *schedule, config.imitation_batch_size)
            chunks = supervised.count_chunks(config.imitation_steps)
            first.append(Scanned(traceable_method(step, "__call__"), chunks, shard=ppo.shard))
        if config.imitation_weight:
            size = ppo.num_envs * (ppo.num_steps or env.max_steps) // ppo.num_minibatches
            rows = max(size // _REHEARSED_SHARE, 1)
            step = imitation.Rehearsal(ppo, train, config.imitation_weight, rows)
            second = dataclasses.replace(second, step=traceable_method(step, "__call__"))
        return cls(first, [second] if config.self_play else [], test)

    @property
    def imitated(self) -> int:
        """The update with which the imitation ends."""
        return sum(phase.num_updates for phase in self.imitation)

    @property
    def last(self) -> int:
        return self.imitated + sum(phase.num_updates for phase in self.self_play)

    def validated(self, num_matches: int) -> list[int]:
        """The updates after which the policy is measured: some in each stage, and its last."""
        spans = (0, self.imitated, _TESTS_IN_IMITATION), (self.imitated, self.last, num_matches)
        steps = (range(start, end, math.ceil((end - start) / n) or 1) for start, end, n in spans)
        return sorted({*itertools.chain(*steps), self.last} - {0})

    def measure(self, policy: Policy, env: Env, update: int) -> Row:
        """The agreement with the records. The policy is saved if the imitation has just ended."""
        if update == self.imitated and self.run:
            snapshots.write(self.run, _IMITATION, named_leaves(policy.params))
            sync(self.run.path / _IMITATION)
        return {} if self.test is None else imitation.agreement(policy, env, self.test)

    def imitator(self, policy: Policy) -> Policy | None:
        """`policy` as it was before self-play, if the run has kept that."""
        if not (self.run and (self.run.path / _IMITATION).exists()):
            return None
        with snapshots.read(self.run, _IMITATION) as saved:
            leaves = [saved[name] for name in named_leaves(policy.params)]
        return policy.replace(params=jax.tree.unflatten(jax.tree.structure(policy.params), leaves))


class StagedWorkflow(PolicyWorkflow[Config]):
    """A command whose `Job.data` has `stages`, and the recorded `boards` or None."""

    def records(
        self, config: Any, run: Run | None, key: PRNGKeyArray, decisions_of: Callable[[Boards], Any]
    ) -> tuple[recorded.Recorded | None, Any, PPO]:
        """Any recorded boards, their decisions for `Stages.of`, and PPO's settings to suit."""
        ppo, scale = config.ppo, config.fine_tuning
        if not config.files:
            return None, None, ppo
        if run:
            boards = recorded.load(run)
        else:
            boards = recorded.read(config.files, key, config.test_fraction, True, config.encoding)
        # The rate that suits a blank policy would undo what imitation taught.
        ppo = ppo.replace(
            learning_rate=scale * ppo.learning_rate, entropy_coef=scale * ppo.entropy_coef
        )
        return boards, (decisions_of(boards.train), decisions_of(boards.test)), ppo

    def save_data(self, job: Job, run: Run) -> None:
        if job.data.boards:
            recorded.save(job.data.boards, run)

    def work(self, run: Run, config: Config, inputs: Job) -> dict[str, Any]:
        inputs.data.stages.run = run
        return super().work(run, config, inputs)


def check(config: Any, network: Any, fewest_steps: int) -> None:
    """Raise `InputError` if a setting that both commands have is bad."""
    check_count("imitation_steps", config.imitation_steps, low=fewest_steps, high=10**9)
    check_count("imitation_batch_size", config.imitation_batch_size, high=10**6)
    check_count("eval_boards", config.eval_boards, low=2, high=10**6)
    for name in ("imitation_learning_rate", "imitation_weight", "fine_tuning"):
        check_number(name, getattr(config, name))
    if not (config.self_play or (config.files and config.imitation_steps)):
        raise InputError("without self-play there must be files to imitate")
    if config.files and hasattr(network, "initial_memory"):
        raise InputError("imitation draws single decisions, so the network cannot be recurrent")


def labels(*columns: str) -> Row:
    """Every column of `metrics.csv`, empty."""
    names = *(field.name for field in dataclasses.fields(PPOInfo)), "imitation_loss", *columns
    return dict.fromkeys(names, math.nan)


def match_columns(opponent: str, match: Match) -> Row:
    mean, high = float(match.mean), float(match.interval[1])
    return {f"imps_against_{opponent}": mean, f"margin_against_{opponent}": high - mean}


def match_summary(opponent: str, row: Row, num_boards: int, scoring: str) -> dict[str, Any]:
    """Print a match's result from its `match_columns`, and return the summary's entries."""
    mean, margin = row[f"imps_against_{opponent}"], row[f"margin_against_{opponent}"]
    low, high = mean - margin, mean + margin
    print(
        f"Against {OPPONENTS[opponent]}: {mean:+.2f} IMPs a board ({low:+.2f} to {high:+.2f}) "
        f"over {num_boards:,} boards, {scoring}"
    )
    return {f"imps_against_{opponent}": mean, f"imps_against_{opponent}_interval": (low, high)}


def plot_learning(run: Run, title: str) -> None:
    """A panel for each phase that the run had."""
    rows = run.metrics
    taught = [row for row in rows if not row["env_steps"]]
    played = rows[max(len(taught) - 1, 0) :] if len(taught) < len(rows) else []
    with panels(run.path / _LEARNING, title, 1, bool(taught) + bool(played)) as grid:
        if taught:
            _plot_imitation(grid[0], taught)
        if played:
            _plot_matches(grid[-1], played)


def _plot_imitation(axes: Any, rows: list[Row]) -> None:
    axes.set(title="Imitation", xlabel="hundreds of gradient steps", ylabel="nats a decision")
    axes.plot(*_curve(rows, "update", "imitation_loss"), color="0.5", label="loss in training")
    shares = axes.twinx()
    shares.set(ylabel="share repeated on unseen deals")
    for color, name in zip(("C2", "C3"), imitation.ACCURACIES, strict=True):
        if (points := _curve(rows, "update", name)).size:
            shares.plot(*points, "o-", color=color, label=f"{name.partition('_')[0]}s repeated")


def _plot_matches(axes: Any, rows: list[Row]) -> None:
    axes.set(title="Self-play", xlabel="env steps", ylabel="IMPs a board, with 95% intervals")
    axes.axhline(0, color="0.6", linestyle="--")
    for name in _RIVALS:
        points = _curve(rows, "env_steps", f"imps_against_{name}", f"margin_against_{name}")
        if points.size:
            axes.errorbar(*points, fmt="o-", capsize=3, label=f"against {OPPONENTS[name]}")
    abbreviate_counts(axes)


def _curve(rows: list[Row], *names: str) -> np.ndarray:
    table = np.array([[row.get(name, math.nan) for name in names] for row in rows])
    return table[np.isfinite(table).all(1)].T
