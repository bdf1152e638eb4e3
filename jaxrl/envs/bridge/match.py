"""Duplicate matches: each board is played at two tables, with the teams changing sides."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxrl.core import TurnBasedEnv
from jaxrl.core.checks import check_count
from jaxrl.core.intervals import margin_of_error
from jaxrl.core.opponents import play_out
from jaxrl.core.rollouts import Agent, PolicyFunction, as_agent, reset_batch
from jaxrl.envs.bridge import scoring
from jaxrl.envs.bridge.env import Bridge
from jaxrl.envs.bridge.notation import PASS


class Match(struct.PyTreeNode):
    """The result of a duplicate match, for the first team.

    Attributes:
        imps: `[boards]`, IMPs won.
        states: `[2, boards]`, the final states. The first team sits North-South at table 0 and
            East-West at table 1.
    """

    imps: Int[Array, " boards"]
    states: Any

    @property
    def mean(self) -> Float[Array, ""]:
        """IMPs per board."""
        return self.imps.mean(-1)

    @property
    def interval(self) -> tuple[Float[Array, ""], Float[Array, ""]]:
        """The ends of a 95% confidence interval for `mean`, by Student's t."""
        margin = margin_of_error(self.imps - self.mean[..., None], self.imps.shape[-1])
        return self.mean - margin, self.mean + margin


def duplicate_match(
    env: Bridge,
    first: Agent | PolicyFunction | None,
    second: Agent | PolicyFunction | None,
    key: PRNGKeyArray,
    *,
    num_boards: int = 1000,
) -> Match:
    """Play fresh boards of `env` between two teams, each anything that `jaxrl.rollout` takes.

    The boards depend on `key` alone. An illegal action forfeits its table. The match is jitted.
    """
    check_count("num_boards", num_boards, low=2)
    teams = as_agent(env, first), as_agent(env, second)
    return _play(env.replace(reward="points"), teams, key, num_boards)


def always_pass(observation: Any, mask: Bool[Array, "90"], key: PRNGKeyArray) -> Int[Array, ""]:
    """A policy that passes at every turn, and defends with random legal cards."""
    return jnp.where(mask[PASS], PASS, Bridge().action_space.sample(key, mask))


@functools.partial(jax.jit, static_argnames="num_boards")
def _play(env: Bridge, teams: tuple[Agent, Agent], key: PRNGKeyArray, num_boards: int) -> Match:
    deal_key, play_key = jax.random.split(key)
    return play_both_tables(env, teams, reset_batch(env, deal_key, num_boards), play_key)


@jax.jit
def play_both_tables(
    env: TurnBasedEnv, teams: tuple[Agent, Agent], boards: Any, key: PRNGKeyArray
) -> Match:
    """The match over `boards`, a batch of first states of an env that pays points."""
    num_boards = len(boards.done)
    states = jax.tree.map(lambda leaf: jnp.concatenate([leaf, leaf]), boards)
    table = jnp.repeat(jnp.arange(2), num_boards)
    states, returns = play_out(env, teams, table, states, key)
    scores = returns[:, 0]
    by_table = jax.tree.map(lambda leaf: leaf.reshape(2, num_boards, *leaf.shape[1:]), states)
    return Match(scoring.imps(scores[:num_boards] - scores[num_boards:]), by_table)
