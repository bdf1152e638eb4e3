"""How a trained policy and the baselines fare in RICE-N."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxrl.algorithms.ppo import Policy
from jaxrl.analysis.rice.planning import constant_levels
from jaxrl.core import rollout
from jaxrl.core.compiling import QUICK_TO_COMPILE, jit_once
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
    no_levels, shares_env = jnp.zeros(episodes, int), not (env.negotiation or env.continuous)
    random = _Blind(plain, no_levels, no_levels, True)
    savings, mitigation = jnp.asarray(constant_levels(env))

    def play(blind: _Blind) -> Outcome:
        agent = _Either(policy, blind, True) if shares_env else blind
        return _play(plain, agent, key, len(blind.savings))

    if shares_env:
        trained = _play(env, _Either(policy, random, False), key, episodes)
    else:
        trained = _play(env, policy, key, 1 if policy.greedy else episodes)
    constants = play(_Blind(plain, savings, mitigation, False))
    best = np.nanargmax(constants.scores.mean_return)
    outcomes = {
        "trained": trained,
        "random": play(random),
        "best_constant": jax.tree.map(lambda leaf: leaf[best : best + 1], constants),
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


class _Either(Agent):
    """A policy or a baseline, by a switch, so that they too share a compilation."""

    policy: Policy
    blind: _Blind
    is_blind: bool

    def initial_memory(self, num_envs: int) -> Any:
        return self.policy.initial_memory(num_envs)

    def draw_noise(self, key: PRNGKeyArray, shape: tuple[int, int]) -> Any:
        return self.blind.draw_noise(key, shape), self.policy.draw_noise(key, shape)

    def decide(self, memory: Any, view: View, noise: Any) -> tuple[Any, Array, Any]:
        return jax.lax.cond(
            self.is_blind,
            lambda: self.blind.decide(memory, view, noise[0]),
            lambda: self.policy.decide(memory, view, noise[1]),
        )


def _play(env: Rice, agent: Agent | None, key: PRNGKeyArray, episodes: int) -> Outcome:
    return jax.device_get(_compiled_play(env, agent, key, episodes))


@jax.jit(static_argnames="episodes", compiler_options=QUICK_TO_COMPILE)
def _compiled_play(env: Rice, agent: Agent | None, key: PRNGKeyArray, episodes: int) -> Any:
    return outcome_of(env, rollout(env, agent, key, num_envs=episodes).state)


@jit
def outcome_of(env: Rice, states: RiceState) -> Outcome:
    """From the states `[max_steps, episodes]`."""
    return _outcome(env, period_states(env, states))


@jit_once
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
