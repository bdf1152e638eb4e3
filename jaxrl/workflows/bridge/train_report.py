"""A trained bridge policy in duplicate matches. It always takes its likeliest action there."""

import math
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from jaxrl.algorithms.ppo import Policy
from jaxrl.analysis.random_play import warn_unless_better
from jaxrl.envs import bridge
from jaxrl.runs import Run
from jaxrl.runs.folder import Row
from jaxrl.workflows.bridge.imitation import ACCURACIES
from jaxrl.workflows.plots import abbreviate_counts, plot

FILES = _LEARNING, _MATCHES = "learning.png", "matches.png"
MATCH_COLUMN = "imps_against_passing"

_OPPONENTS = {"random": None, "passing": bridge.always_pass}
_LABELS = {"random": "random play", "passing": "always passing"}


def progress(env: bridge.Bridge, policy: Policy, key: PRNGKeyArray, num_boards: int) -> Row:
    return {MATCH_COLUMN: float(_match(env, policy, "passing", key, num_boards).mean)}


def write(
    run: Run, env: bridge.Bridge, policy: Policy, key: PRNGKeyArray, num_boards: int
) -> dict[str, Any]:
    """Print, plot, and return the summary's entries."""
    matches = {name: _match(env, policy, name, key, num_boards) for name in _OPPONENTS}
    summary: dict[str, Any] = {}
    print(f"IMPs per board over {num_boards:,} duplicate boards (95% intervals):")
    with plot(run.path / _MATCHES, "Duplicate matches", "IMPs won on a board", "boards") as axes:
        for name, match in matches.items():
            mean, (low, high) = float(match.mean), map(float, match.interval)
            summary |= {f"imps_against_{name}": mean, f"imps_against_{name}_interval": (low, high)}
            print(f"  against {_LABELS[name]}: {mean:+.2f} ({low:+.2f} to {high:+.2f})")
            label = f"against {_LABELS[name]}: {mean:+.2f}"
            axes.hist(match.imps, bins=49, range=(-24.5, 24.5), alpha=0.6, label=label)
    _plot_learning(run)
    warn_unless_better(matches["random"].imps, 0, run.metrics)
    return summary | {"mean_return": summary[MATCH_COLUMN]}


def agreement(run: Run) -> dict[str, float]:
    """Print how often the policy does as the players did, and return the summary's entries."""
    rows = [row for row in run.metrics if not math.isnan(row["call_accuracy"])]
    for stage, row in zip(("imitation", "self-play"), rows, strict=False):
        calls, cards = (row[name] for name in ACCURACIES)
        and_cards = "" if math.isnan(cards) else f" and {cards:.1%} of the cards"
        print(f"After {stage} it repeats {calls:.1%} of the calls{and_cards} on unseen deals")
    imitated = {f"imitation_{name}": rows[0][name] for name in ACCURACIES}
    return imitated | {name: rows[-1][name] for name in ACCURACIES}


def _match(
    env: bridge.Bridge, policy: Policy, opponent: str, key: PRNGKeyArray, num_boards: int
) -> bridge.Match:
    teams = policy.replace(greedy=True), _OPPONENTS[opponent]
    return jax.device_get(bridge.duplicate_match(env, *teams, key, num_boards=num_boards))


def _plot_learning(run: Run) -> None:
    steps, imps = np.array([[row["env_steps"], row[MATCH_COLUMN]] for row in run.metrics]).T
    played = np.isfinite(imps)
    with plot(run.path / _LEARNING, "Self-play at bridge", "env steps", "IMPs per board") as axes:
        axes.plot(steps[played], imps[played], "o-", label="against always passing")
        axes.axhline(0, color="0.6", linestyle="--", label="a draw")
        abbreviate_counts(axes)
