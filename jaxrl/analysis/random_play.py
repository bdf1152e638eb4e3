"""Holding a trained policy against random play, and saying so when it is no better."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, PRNGKeyArray
from numpy.typing import ArrayLike

from jaxrl.analysis.estimates import estimate_mean, lower_bound
from jaxrl.core import Env, TurnBasedEnv, evaluate
from jaxrl.core.opponents import evaluate_against


class Comparison(NamedTuple):
    """Returns by episode. In a game of turns, both are against a random opponent.

    Attributes:
        trained, random: Means over the players, weighted over the objectives.
        returns: The mean of each player's, when the trained policy plays for all.
        outcomes: In a game of turns, the shares of `wins`, `draws` and `losses`.
    """

    trained: Float[np.ndarray, " episodes"]
    random: Float[np.ndarray, " episodes"]
    returns: Float[np.ndarray, "players objectives"]
    outcomes: dict[str, float]


def compare(
    env: Env, policy: Any, key: PRNGKeyArray, episodes: int, weights: ArrayLike | None = None
) -> Comparison:
    """`policy` and uniformly random play, from the same starts."""
    outcomes: dict[str, float] = {}
    own = evaluate(env, policy, key, num_episodes=episodes)
    if isinstance(env, TurnBasedEnv) and env.num_players > 1:
        episodes += -episodes % len(set(env.teams))
        contests = [evaluate_against(env, agent, None, key, episodes) for agent in (policy, None)]
        played, first = [contest.returns for contest in contests], contests[0]
        rates = {"wins": first.win_rate, "draws": first.draw_rate, "losses": first.loss_rate}
        outcomes = {name: float(rate.mean()) for name, rate in rates.items()}
    else:
        played = [own, evaluate(env, None, key, num_episodes=episodes)]
    returns = np.reshape(played, (2, episodes, -1, env.num_objectives)).astype(float).mean(2)
    trained, random = returns.mean(2) if weights is None else returns @ np.asarray(weights)
    by_player = np.reshape(own, (-1, env.num_players, env.num_objectives)).mean(0)
    return Comparison(trained, random, by_player, outcomes)


def warn_unless_better(
    trained: ArrayLike, random: ArrayLike, rows: Sequence[Mapping[str, float]]
) -> None:
    """Warn unless the 95% interval of the lead is above 0. `rows` are the run's metrics."""
    lead = estimate_mean(np.subtract(trained, random))
    if lower_bound(lead) > 0:
        return
    warnings.warn(
        f"the policy is no better than random play: it leads by {lead.mean:.3g} an episode, "
        f"give or take {lead.high - lead.mean:.2g}. {_likely_cause(rows)}",
        stacklevel=2,
    )


def _likely_cause(rows: Sequence[Mapping[str, float]]) -> str:
    returns = np.array([row.get("episode_return", math.nan) for row in rows])
    returns = returns[np.isfinite(returns)]
    if len(rows) < 20 or len(returns) < 5:
        return "The run was short; raise total_steps"
    if np.ptp(returns) <= 1e-6 * np.abs(returns).max():
        return (
            "The return never changed in training, so no action affects the reward, or exploring "
            "never found one. Check the reward, or reward the steps toward the goal"
        )
    parts = [part.mean() for part in np.array_split(returns, 5)]
    noise = np.diff(returns).std() / math.sqrt(len(returns) / 5)
    if max(parts[:-1]) - parts[-1] > 3 * noise:
        return "The return was higher earlier in training; lower the learning rate"
    if parts[-1] - parts[0] > 3 * noise:
        return "The return did rise in training; raise total_steps, or eval_episodes to see less"
    return (
        "The return did not rise in training. Check that the observation shows what the reward "
        "depends on, and that the learning rate is not too low"
    )
