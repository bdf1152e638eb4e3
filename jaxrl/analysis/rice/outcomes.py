"""How a trained policy and the baselines fare in RICE-N."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxrl.algorithms.ppo import Policy
from jaxrl.analysis.rice.planning import constant_levels
from jaxrl.core import rollout
from jaxrl.core.players import Seating, View
from jaxrl.core.pytree import jit
from jaxrl.core.rollouts import Agent
from jaxrl.envs.rice import Rice, RiceState, Scores
from jaxrl.envs.rice.episodes import Choices, follow, period_states
from jaxrl.envs.rice.scores import score_periods


class Outcome(NamedTuple):
    """The scores `[episodes]` of one policy, and the world's course by period."""

    scores: Scores
    temperature: Float[Array, "episodes periods"]  # °C, at the end of each period
    emissions: Float[Array, "episodes periods"]  # GtCO2 a year
    output: Float[Array, "episodes periods"]  # trillion USD a year
    savings: Float[Array, "episodes periods"]  # the mean over regions
    mitigation: Float[Array, "episodes periods"]


def compare(env: Rice, policy: Policy, key: PRNGKeyArray, episodes: int) -> dict[str, Outcome]:
    """The outcomes of `policy` and of each baseline, by name."""
    # Neither of the first two baselines heeds negotiation, so they play without it.
    plain = env.replace(negotiation=False, continuous=False)
    no_levels = jnp.zeros(episodes, int)
    outcomes = {
        "trained": _play(env, policy, key, 1 if policy.greedy else episodes),
        "random": _play(plain, _Blind(plain, no_levels, no_levels, True), key, episodes),
        "best_constant": _best_constant(plain, key),
    }
    if env.negotiation:
        outcomes["random_with_masks"] = _play(env, None, key, episodes)
    return outcomes


class _Blind(Agent):
    """Uniform play, or one savings and one mitigation level per env and no trade.

    One class serves for both so that they share a compilation.
    """

    env: Rice
    savings: Array
    mitigation: Array
    random: bool

    def decide(self, memory: Any, view: View, noise: Array) -> tuple[Any, Array, Any]:
        def act(key: PRNGKeyArray, savings: Array, mitigation: Array) -> Array:
            uniform = jax.random.uniform(key, self.env.action_space.shape) * self.env.levels
            constant = self.env.action(savings=savings, mitigation=mitigation)
            return Seating.of(self.env).lift(jnp.where(self.random, uniform.astype(int), constant))

        return memory, jax.vmap(act)(noise, self.savings, self.mitigation), None


def _best_constant(env: Rice, key: PRNGKeyArray) -> Outcome:
    savings, mitigation = jnp.asarray(constant_levels(env))
    candidates = _play(env, _Blind(env, savings, mitigation, False), key, len(savings))
    best = np.nanargmax(candidates.scores.mean_return)
    return jax.tree.map(lambda leaf: leaf[best : best + 1], candidates)


def _play(env: Rice, agent: Agent | None, key: PRNGKeyArray, episodes: int) -> Outcome:
    return jax.device_get(_compiled_play(env, agent, key, episodes))


@functools.partial(jax.jit, static_argnames="episodes")
def _compiled_play(env: Rice, agent: Agent | None, key: PRNGKeyArray, episodes: int) -> Any:
    return outcome_of(env, rollout(env, agent, key, num_envs=episodes).state)


@jit
def outcome_of(env: Rice, states: RiceState) -> Outcome:
    """From the states `[max_steps, episodes]`."""
    return _outcome(env, period_states(env, states))


@jit
def outcome_of_choices(env: Rice, choices: Choices) -> Outcome:
    return _outcome(env, jax.tree.map(lambda leaf: leaf[:, None], follow(env, choices)))


def _outcome(env: Rice, periods: RiceState) -> Outcome:
    return Outcome(
        scores=score_periods(env, periods),
        temperature=periods.temperature[..., 0].T,
        emissions=periods.emissions.sum(-1).T,
        output=periods.gross_output.sum(-1).T,
        savings=periods.savings.mean(-1).T,
        mitigation=periods.mitigation.mean(-1).T,
    )
