"""What a trained policy is held against: the equilibrium, the planner, and its own best replies."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, PRNGKeyArray

from jaxrl.algorithms.ascent import solve
from jaxrl.analysis.rice import deviation, equilibrium, planning
from jaxrl.analysis.rice.outcomes import Outcome, outcome_of_choices
from jaxrl.core.rollouts import Agent
from jaxrl.envs.rice import Rice

_STEPS = 125  # of each search; `jaxrl rice optimize` takes more, and searches trade as well
_STEPS_FROM_POLICY = 75
_EPISODES = 4


class Yardsticks(NamedTuple):
    """The outcomes of the two plans, and best-response gains `[regions, episodes]`, by name."""

    outcomes: dict[str, Outcome]
    gains: dict[str, Float[np.ndarray, "regions episodes"]]


def measure(env: Rice, policy: Agent, key: PRNGKeyArray) -> Yardsticks:
    plain = planning.planning_env(env)
    game = equilibrium.simultaneous_play(plain, 0.0)
    nash = game.joint(solve(game, _STEPS).point)
    replies = equilibrium.against(plain, nash, 0.0)
    if env.protocol.moves:
        planner = planning.Planner(plain, 0.0, jnp.ones(env.num_players))
        optimum = planner.choices(jax.device_get(solve(planner, _STEPS).best_point))
    else:  # regions with one aim find the planner's optimum, and need no new compilation
        optimum = game.joint(solve(game.replace(altruism=1.0), _STEPS).point)
    plans = {"nash": nash, "planner_no_trade" if env.trade else "planner": optimum}
    return Yardsticks(
        {name: jax.device_get(outcome_of_choices(plain, plan)) for name, plan in plans.items()},
        {
            "trained": policy_gains(env, policy, key),
            "nash": equilibrium.gains(replies, solve(replies, _STEPS))[:, None],
        },
    )


def policy_gains(
    env: Rice, policy: Agent, key: PRNGKeyArray
) -> Float[np.ndarray, "regions episodes"]:
    """What each region gains by its own savings, mitigation and moves. Its trade is `policy`'s."""
    record_key, play_key = jax.random.split(key)
    search = deviation.against_policy(env, policy, record_key, 0.0, trade=False, episodes=_EPISODES)
    if not (env.continuous or env.protocol.moves):
        # Only the climate links the regions then, and this search is compiled already.
        usual = jax.tree.map(lambda leaf: np.mean(leaf, 0), jax.device_get(search.others))
        search = equilibrium.against(search.env, usual, 0.0)
    found = solve(search, _STEPS_FROM_POLICY if env.continuous else _STEPS)
    return deviation.gains(env, policy, search.joint(found.best_point), play_key, 0.0, _EPISODES)
