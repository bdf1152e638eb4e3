"""A trained bridge policy in duplicate matches. It always takes its likeliest action there."""

import math
from typing import Any

import jax
from jaxtyping import PRNGKeyArray

from jaxrl.algorithms.ppo import Policy
from jaxrl.analysis.bridge import bidders
from jaxrl.analysis.bridge.imitation import ACCURACIES
from jaxrl.analysis.random_play import warn_unless_better
from jaxrl.core.rollouts import as_greedy
from jaxrl.envs import bridge
from jaxrl.runs import Run
from jaxrl.runs.folder import Row
from jaxrl.workflows.bridge import stages
from jaxrl.workflows.plots import plot

FILES = (_MATCHES,) = ("matches.png",)
MATCH_COLUMN, LEAD_COLUMN = "imps_against_passing", "least_lead_over_imitation"
COLUMNS = MATCH_COLUMN, *ACCURACIES, *stages.MATCH_COLUMNS, LEAD_COLUMN


def progress(
    env: bridge.Bridge, policy: Policy, imitator: Policy | None, key: PRNGKeyArray, num_boards: int
) -> Row:
    """The metrics of the matches during training.

    The lead over the imitation is the low end of its interval, so that luck does not count.
    """
    row = {MATCH_COLUMN: float(_match(env, policy, bridge.always_pass, key, num_boards).mean)}
    row |= stages.match_columns("pretrained", _bidding_match(policy, num_boards))
    if imitator:
        match = _match(env, policy, imitator, key, num_boards)
        row |= stages.match_columns("imitation", match) | {LEAD_COLUMN: float(match.interval[0])}
    return row


def write(
    run: Run,
    env: bridge.Bridge,
    policy: Policy,
    imitator: Policy | None,
    key: PRNGKeyArray,
    num_boards: int,
) -> dict[str, Any]:
    """Print, plot, and return the summary's entries."""
    opponents: dict[str, Any] = {"imitation": imitator} if imitator else {}
    opponents |= {"random": None, "passing": bridge.always_pass}
    matches = {"pretrained": _bidding_match(policy, num_boards)}
    matches |= {name: _match(env, policy, x, key, num_boards) for name, x in opponents.items()}
    summary: dict[str, Any] = {}
    with plot(run.path / _MATCHES, "Matches, by opponent", "IMPs won on a board", "boards") as axes:
        for name, match in matches.items():
            scoring = "calls alone, double dummy" if name == "pretrained" else "played out"
            row = stages.match_columns(name, match)
            summary |= stages.match_summary(name, row, len(match.imps), scoring)
            label = f"{name}: {match.mean:+.2f}"
            axes.hist(match.imps, bins=49, range=(-24.5, 24.5), histtype="step", label=label)
    stages.plot_learning(run, "A bridge player")
    warn_unless_better(matches["random"].imps, 0, run.metrics)
    return summary | {"mean_return": summary[MATCH_COLUMN]}


def agreement(run: Run, imitated: int, kept: int) -> dict[str, float]:
    """Print and return how often it did as the players did, after updates `imitated` and `kept`."""
    rows = run.metrics
    if kept == imitated < len(rows):
        print("Self-play did not beat the imitation significantly, so the imitation is the result")
    for update, stage in ({kept: "self-play"} | {imitated: "imitation"}).items():
        calls, cards = (rows[update - 1][name] for name in ACCURACIES)
        and_cards = "" if math.isnan(cards) else f" and {cards:.1%} of the cards"
        print(f"After {stage} it repeats {calls:.1%} of the calls{and_cards} on unseen deals")
    first = {f"imitation_{name}": rows[imitated - 1][name] for name in ACCURACIES}
    return first | {name: rows[kept - 1][name] for name in ACCURACIES}


def _match(
    env: bridge.Bridge, policy: Policy, opponent: Any, key: PRNGKeyArray, num_boards: int
) -> bridge.Match:
    teams = as_greedy(policy), as_greedy(opponent)
    return jax.device_get(bridge.duplicate_match(env, *teams, key, num_boards=num_boards))


def _bidding_match(policy: Policy, num_boards: int) -> bridge.Match:
    rival = bidders.pretrained(bidders.BIDDER)
    return jax.device_get(bridge.bidding_match(policy, rival, bridge.own_deals()[:num_boards]))
