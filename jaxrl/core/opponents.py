"""Turn-based games between a policy and an opponent."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxrl.core.checks import check_count
from jaxrl.core.env import Env, TurnBasedEnv
from jaxrl.core.errors import InputError
from jaxrl.core.players import View
from jaxrl.core.pytree import select
from jaxrl.core.rollouts import Agent, PolicyFunction, as_agent, reset_batch


class Contest(struct.PyTreeNode):
    """A policy's episodes against an opponent. A team's return is the mean of its players'.

    With several objectives, returns and rates have a last axis for them.

    Attributes:
        returns: `[episodes]`, the undiscounted return of the policy's team.
        opponent_returns: `[episodes]`, the highest return of any other team.
        team: `[episodes]`, the team that the policy played.
    """

    returns: Float[Array, "episodes ..."]
    opponent_returns: Float[Array, "episodes ..."]
    team: Int[Array, " episodes"]

    @property
    def win_rate(self) -> Float[Array, "..."]:
        """The share of episodes in which the policy's return was the highest, with no tie."""
        return (self.returns > self.opponent_returns).mean(self.team.ndim - 1)

    @property
    def draw_rate(self) -> Float[Array, "..."]:
        return (self.returns == self.opponent_returns).mean(self.team.ndim - 1)

    @property
    def loss_rate(self) -> Float[Array, "..."]:
        return (self.returns < self.opponent_returns).mean(self.team.ndim - 1)


def evaluate_against(
    env: Env,
    policy: Agent | PolicyFunction | None,
    opponent: Agent | PolicyFunction | None,
    key: PRNGKeyArray,
    num_episodes: int = 1200,
) -> Contest:
    """Play `policy` for one team of a turn-based game, and `opponent` for all the others.

    Each start is played once for each of `env.teams`, in consecutive episodes, so that the luck of
    the deal and of the first move cancels. It works under `jit` and `vmap`.

    Args:
        env: A turn-based env.
        policy, opponent: Anything that `rollout` takes. None plays uniformly random legal moves.
        key: The source of all chance.
        num_episodes: A multiple of the number of teams.
    """
    agents = as_agent(env, policy), as_agent(env, opponent)
    if not isinstance(env, TurnBasedEnv) or env.num_players < 2:
        raise InputError(
            f"evaluate_against needs a game in which several players take turns, unlike "
            f"{type(env).__name__}; use jaxrl.evaluate"
        )
    teams = set(env.teams)
    if len(env.teams) != env.num_players or teams != set(range(max(len(teams), 2))):
        raise InputError(
            f"{type(env).__name__}.teams must put each of its {env.num_players} players in one of "
            f"at least two teams, counted from 0, not {env.teams}"
        )
    check_count("num_episodes", num_episodes)
    if num_episodes % len(teams):
        raise InputError(
            f"num_episodes must be a multiple of {len(teams)}, so that the policy plays for each "
            f"team equally often, not {num_episodes}"
        )
    return _contest(env, agents, key, num_episodes)


def play_out(
    env: TurnBasedEnv,
    agents: tuple[Agent, Agent],
    team: Int[Array, " envs"],
    states: Any,
    key: PRNGKeyArray,
) -> tuple[Any, Float[Array, "envs players ..."]]:
    """The final states and returns when the first agent plays for `team`, the second for the rest.

    A rollout would take all the steps of the longest game, often many times as many as are needed.
    """

    def step(carry: tuple[Any, Array, list, Array]) -> tuple[Any, ...]:
        states, returns, memories, key = carry
        key, *keys = jax.random.split(key, 3)
        view = View.of(env, states)
        own_turn = jnp.array(env.teams)[states.current_player] == team

        def decide(side: int, moves: Array) -> tuple[Any, Array, Any]:
            # An agent remembers only the views in which it is active, so not the other side's.
            own_view = view.replace(to_move=view.to_move & moves[:, None])
            noise = agents[side].draw_noise(keys[side], (1, len(team)))[0]
            return agents[side].decide(memories[side], own_view, noise)

        memory, action, _ = decide(0, own_turn)
        other_memory, reply, _ = decide(1, ~own_turn)
        states = jax.vmap(env.step)(states, select(own_turn, action, reply)[:, 0])
        return states, returns + states.reward, [memory, other_memory], key

    memories = [agent.initial_memory(len(team)) for agent in agents]
    start = states, jnp.zeros_like(states.reward), memories, key
    return jax.lax.while_loop(lambda carry: ~carry[0].done.all(), step, start)[:2]


@functools.partial(jax.jit, static_argnames="num_episodes")
def _contest(
    env: TurnBasedEnv, agents: tuple[Agent, Agent], key: PRNGKeyArray, num_episodes: int
) -> Contest:
    start_key, play_key = jax.random.split(key)
    num_teams = max(env.teams) + 1
    start, team = jnp.divmod(jnp.arange(num_episodes), num_teams)
    starts = reset_batch(env, start_key, num_episodes // num_teams)
    _, returns = play_out(env, agents, team, jax.tree.map(lambda x: x[start], starts), play_key)
    members = np.arange(num_teams)[:, None] == np.array(env.teams)
    by_team = jnp.stack([returns[:, players].mean(1) for players in members], axis=1)
    others = select(
        team[:, None] == jnp.arange(num_teams), jnp.full_like(by_team, -jnp.inf), by_team
    )
    return Contest(by_team[jnp.arange(num_episodes), team], others.max(1), team)
