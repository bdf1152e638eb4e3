"""Duplicate matches between bidders, scored double dummy, as the field measures them."""

import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, PRNGKeyArray

from jaxrl.core.callbacks import call_host
from jaxrl.core.checks import check_count
from jaxrl.core.errors import InputError
from jaxrl.core.players import View
from jaxrl.core.pytree import is_traced
from jaxrl.core.rollouts import Agent, PolicyFunction, as_agent, as_greedy
from jaxrl.envs.bridge import auctions, bits, features, rules, scoring
from jaxrl.envs.bridge.arguments import as_actions
from jaxrl.envs.bridge.bidding import Bidding, Board, double_dummy_score
from jaxrl.envs.bridge.deals import Deals
from jaxrl.envs.bridge.env import Bridge
from jaxrl.envs.bridge.match import Match, play_both_tables
from jaxrl.envs.bridge.notation import NUM_ACTIONS, NUM_CARDS, PASS
from jaxrl.envs.bridge.state import BridgeState, new_state

Bidder = Agent | PolicyFunction | None


class NumpyBidder(Agent):
    """An outside bidder that is not written in JAX. It is asked about a batch of tables at once.

    Attributes:
        function: `function(observation, mask, seat, calls)` gives the calls `[tables]`, from Pass
            (0) to 7NT (37). It takes NumPy arrays: bool `[tables, 480]` and `[tables, 38]`, the
            caller's seat `[tables]`, and the calls so far, `[tables, calls]`. All of its tables
            have had as many calls.
    """

    function: Callable[..., ArrayLike] = struct.field(pytree_node=False)

    def decide(self, memory: Any, view: View, noise: Array) -> tuple[Any, Array, Any]:
        observation = view.observation[:, 0]
        calls = jax.vmap(auctions.calls_in)(observation)
        like = jax.ShapeDtypeStruct((len(calls),), jnp.int32)
        answers = call_host(self._ask, like, observation, view.mask, view.active, calls)
        return memory, answers[:, None], None

    def _ask(
        self, observation: np.ndarray, mask: np.ndarray, active: np.ndarray, calls: np.ndarray
    ) -> np.ndarray:
        """Ask once for each length of auction, at the tables where this bidder is to call."""
        lengths = np.where(active.any(-1), (calls >= 0).sum(-1), -1)
        answers = np.zeros(lengths.shape, np.int32)
        for length in np.unique(lengths[lengths >= 0]):
            rows = lengths == length
            seats, so_far = active[rows].argmax(1), calls[rows, :length].astype(int)
            answers[rows] = self.function(observation[rows], mask[rows][:, 0], seats, so_far)
        return answers


def bidding_match(
    first: Bidder, second: Bidder, deals: Deals, key: PRNGKeyArray | None = None
) -> Match:
    """Bid each of `deals` at two tables, with the teams changing sides. It works under `jit`.

    An illegal call forfeits its table, with a warning.

    Args:
        first, second: A policy for "bridge-bidding" or "bridge"; a JAX function
            `(observation, mask, key) -> call` for one table; a `NumpyBidder`; or None, for random
            legal calls.
        deals: At least two, with whole tables.
        key: With one, trained policies sample their calls. Without, they make their likeliest.
    """
    env = Bidding(Board.of(deals))
    check_count("the number of deals", len(deals), low=2)
    if key is None:
        first, second, key = as_greedy(first), as_greedy(second), jax.random.key(0)
    teams = _as_bidder(env, first), _as_bidder(env, second)
    match = play_both_tables(env, teams, _starts(env.boards), key)
    if not is_traced(match) and (count := int(match.states.forfeited.sum())):
        warnings.warn(
            f"{count:,} tables were forfeited by illegal calls; calls run from Pass (0), X (1), "
            "XX (2) and 1C (3) to 7NT (37)",
            stacklevel=2,
        )
    return match


def logged_match(calls: ArrayLike, deals: Deals) -> Match:
    """Score a match that has been bid. Raises `InputError` for an illegal or unfinished auction.

    `calls` is `[2, boards, length]`, from Pass (0) to 7NT (37) and padded with -1. The first team
    sat North-South at table 0.
    """
    boards = Board.of(deals)
    check_count("the number of deals", len(deals), low=2)
    logged = np.asarray(calls)
    if logged.shape[:-1] != (2, len(deals)):
        raise InputError(f"calls must be [2, {len(deals)}, length], not {list(logged.shape)}")
    logged = as_actions("calls", logged.ravel(), 1).reshape(logged.shape)
    match = _scored(boards, logged)
    wrong = ~match.states.done | (match.states.num_calls != (logged >= 0).sum(2))
    for table, row in np.argwhere(wrong)[:1]:
        raise InputError(f"calls[{table}, {row}] is not a legal, finished auction")
    return match


_starts = jax.jit(jax.vmap(Board.start))


@jax.jit
def _scored(boards: Board, calls: Array) -> Match:
    states = jax.vmap(jax.vmap(auctions.follow), (None, 0))(_starts(boards), calls)[0]
    scores = jax.vmap(jax.vmap(double_dummy_score))(states)
    return Match(scoring.imps(scores[0] - scores[1]), states.replace(score=scores))


def _as_bidder(env: Bidding, team: Any) -> Agent:
    is_policy = hasattr(team, "observation_spaces")
    if not is_policy or getattr(team.network.action_space, "size", None) != NUM_ACTIONS:
        return as_agent(env, team)
    sees_features = len(team.observation_spaces) == len(features.SPACE)
    return _WholeGameBidder(team, Bridge(observation="features" if sees_features else "original"))


class _WholeGameBidder(Agent):
    """A policy for the whole game, asked for its calls alone."""

    policy: Agent
    env: Bridge

    def initial_memory(self, num_envs: int) -> Any:
        return self.policy.initial_memory(num_envs)

    def draw_noise(self, key: PRNGKeyArray, shape: tuple[int, int]) -> Array:
        return self.policy.draw_noise(key, shape)

    def decide(self, memory: Any, view: View, noise: Array) -> tuple[Any, Array, Any]:
        whole = View.of(self.env, jax.vmap(_as_north)(view.observation[:, 0]))
        view = view.replace(observation=whole.observation, mask=whole.mask)
        memory, action, record = self.policy.decide(memory, view, noise)
        return memory, action - PASS, record


def _as_north(observation: Bool[Array, "480"]) -> BridgeState:
    """A position in which North sees `observation`. East holds all the other cards."""
    hand, calls = observation[-NUM_CARDS:], auctions.calls_in(observation)
    hands = jnp.pad(bits.pack_cards(jnp.stack([hand, ~hand])), ((0, 2), (0, 0)))
    count = (calls >= 0).sum()

    def step(index: Array, state: BridgeState) -> BridgeState:
        return rules.advance(state, calls[index].astype(jnp.int32) + PASS, jnp.asarray(True))

    # The dealer sits `count` seats before North. Bits 1 and 3 say which sides are vulnerable.
    start = new_state(hands, -count, observation[1], observation[3])
    return jax.lax.fori_loop(0, count, step, start)
