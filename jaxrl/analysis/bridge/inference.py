"""Deals that fit an auction: each as likely as it makes a bidder's calls, by Bayes' rule.

Weighting random deals would do for 1NT-3NT, but very few fit a slam auction. So this is sequential
Monte Carlo (Del Moral, Doucet and Jasra, 2006). The likelihood's power rises from 0 to 1 in stages.
Each stage weights the deals, resamples them once the weights are uneven, and lets two hands trade
cards by Metropolis' rule.
"""

import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from jaxrl.algorithms.policy import Policy
from jaxrl.analysis.bridge.bidders import call_distribution, without_hindsight
from jaxrl.core.checks import check_count
from jaxrl.core.compiling import QUICK_TO_COMPILE
from jaxrl.envs.bridge import BridgeState, Deals, auctions, sample_deals
from jaxrl.envs.bridge.deals import packed_hands
from jaxrl.envs.bridge.hand_evaluation import evaluate_hands
from jaxrl.envs.bridge.notation import NUM_CARDS
from jaxrl.envs.bridge.observation import observe_auction
from jaxrl.envs.bridge.sampler import possible_holders
from jaxrl.envs.bridge.state import AnyState

# Rounds of trading cards: at a power of 0, while the power rises, and at a power of 1.
_FIRST_MOVES, _STAGES, _LATER_MOVES = 3, 42, 21
_FEWEST_DEALS = 256  # a smaller sample is picked from this many, since resampling needs variety
_LEAST_CHANCE = 3e-5  # added to that of each call, since players make some that no bidder would


class FittedDeals(NamedTuple):
    """Deals of equal weight.

    Attributes:
        holder: int8 `[deals, 52]`, the seat that holds each card.
        family: `[deals]`, the first draw from which each descends. Those of a family may be alike,
            so it is the cluster for a confidence interval.
        effective_size: How many independent deals would tell points and suit lengths as well.
    """

    holder: np.ndarray
    family: np.ndarray
    effective_size: float


class _Turns(NamedTuple):
    """Each seat's turns, `[4, turns, ...]`, with no hand in the observations."""

    observation: Bool[Array, "4 turns 428"]
    mask: Bool[Array, "4 turns 38"]
    call: Int[Array, "4 turns"]


def fit_deals(
    key: PRNGKeyArray,
    state: BridgeState,
    bidder: Policy,
    num_deals: int,
    player: int | None = None,
    beliefs: ArrayLike | None = None,
) -> FittedDeals:
    """Deals that `player` cannot tell from the true one, and on which `bidder` calls as heard.

    Sequential Monte Carlo (Del Moral, Doucet and Jasra, 2006) draws them in proportion to

        the product, over all calls, of P(call | the caller's hand, the earlier calls) + 3e-5

    The other arguments are those of `bridge.sample_deals`, whose deals the search starts from.
    It runs on the host.
    """
    check_count("num_deals", num_deals, high=10**6)
    start_key, key = jax.random.split(key)
    start = sample_deals(start_key, state, beliefs, max(num_deals, _FEWEST_DEALS), player)
    possible = possible_holders(state, state.current_player if player is None else player)
    return _fitted(key, state, bidder, start, np.asarray(possible), num_deals)


def shown_deals(key: PRNGKeyArray, state: AnyState, bidder: Policy, num_deals: int) -> FittedDeals:
    """The same for a spectator who hears the calls and sees no card."""
    start_key, key = jax.random.split(key)
    seed = int(jax.random.key_data(start_key)[-1])
    start = Deals.random(max(num_deals, _FEWEST_DEALS), seed).holder
    return _fitted(key, state, bidder, start, np.ones((4, NUM_CARDS), bool), num_deals)


def hand_numbers(holder: np.ndarray) -> np.ndarray:
    """`[deals, 4, 5]`: each seat's points, and its lengths from clubs to spades."""
    return np.delete(jax.jit(evaluate_hands)(packed_hands(holder)), 1, -1)


def _fitted(
    key: PRNGKeyArray, state: AnyState, bidder: Policy, start: Any, possible: np.ndarray, count: int
) -> FittedDeals:
    """`count` deals, from the draws `start`. `possible` says which seats may hold each card."""
    rounds = max(-(-int(state.num_calls) // 4), 1)
    open_seats = np.flatnonzero((possible & (possible.sum(0) > 1)).any(1))
    pairs = np.array([*itertools.combinations(open_seats.tolist(), 2)] or [(0, 1)], np.int32)
    pairs = np.resize(pairs, (_FIRST_MOVES + _STAGES + _LATER_MOVES, 2))
    turns, bidder = _turns(state, rounds), without_hindsight(bidder, bfloat16=True)
    holder, family = jax.device_get(_anneal(key, bidder, turns, start, possible, pairs))
    kept = np.arange(count) * len(holder) // count  # a family's deals are neighbours
    holder, family = holder[kept], family[kept]
    return FittedDeals(holder, family, _effective_size(holder, family))


@jax.jit(static_argnames="rounds", compiler_options=QUICK_TO_COMPILE)
def _turns(state: AnyState, rounds: int) -> _Turns:
    calls = auctions.calls_so_far(state)
    calls = jnp.append(calls, -1)[: 4 * rounds]
    start = auctions.opening(state.hand_words, state.dealer, state.vul_ns, state.vul_ew)
    before = auctions.follow(start, calls)[1]
    heard = jax.vmap(observe_auction)(before, before.turn)[:, :-NUM_CARDS]
    by_seat = jnp.roll(np.arange(4 * rounds).reshape(rounds, 4).T, state.dealer, 0)
    return _Turns(heard[by_seat], jax.vmap(auctions.legal_calls)(before)[by_seat], calls[by_seat])


@jax.jit
def _anneal(
    key: PRNGKeyArray, bidder: Policy, turns: _Turns, start: Array, possible: Array, pairs: Array
) -> tuple[Int[Array, "deals 52"], Int[Array, " deals"]]:
    """The final deals and their families. In each stage, one of `pairs` of seats trades cards."""
    count = len(start)

    def log_likelihood(holder: Array, seat: Array) -> Float[Array, " deals"]:
        def of_turn(turn: _Turns) -> Array:
            heard, mask = (jnp.broadcast_to(x, (count, len(x))) for x in turn[:2])
            choice = call_distribution(bidder, jnp.hstack([heard, holder == seat]), mask)
            return jnp.logaddexp(choice.log_prob(turn.call).ravel(), np.log(_LEAST_CHANCE))

        def add(total: Array, turn: _Turns) -> tuple[Array, None]:
            return jax.lax.cond(turn.call < 0, lambda: total, lambda: total + of_turn(turn)), None

        return jax.lax.scan(add, jnp.zeros(count), jax.tree.map(lambda x: x[seat], turns))[0]

    def stage(carry: Any, inputs: Any) -> tuple[Any, None]:
        (holder, fits, family, weights), (key, pair, power, rise) = carry, inputs
        lots = jax.random.uniform(key, (count, 3 + NUM_CARDS))  # one draw compiles sooner
        weights = jax.nn.softmax(jnp.log(weights) + rise * fits.sum(1))
        # Resample when the effective size falls below half, and when the power reaches 1.
        uneven = ((weights**2).sum() > 2 / count) | ((power == 1) & (rise > 0))
        marks = (jnp.arange(count) + lots[0, 0]) / count
        drawn = jnp.minimum(jnp.searchsorted(jnp.cumsum(weights), marks), count - 1)
        rows = jnp.where(uneven, drawn, jnp.arange(count))
        holder, fits, family = holder[rows], fits[rows], family[rows]

        offer = _traded(holder, lots[:, 2:], possible, pair)
        new = fits.at[:, pair].set(jax.lax.map(lambda seat: log_likelihood(offer, seat), pair).T)
        taken = jnp.log(lots[:, 1]) <= power * (new - fits).sum(1)
        holder, fits = (jnp.where(taken[:, None], *x) for x in ((offer, holder), (new, fits)))
        return (holder, fits, family, jnp.where(uneven, 1 / count, weights)), None

    # At a power of 0 every trade is accepted, so the first stages fill in `fits`, which holds the
    # log-likelihood of each seat's calls.
    powers = np.clip((np.arange(len(pairs) + 1) - _FIRST_MOVES) / _STAGES, 0, 1) ** 2
    first = start, jnp.zeros((count, 4)), jnp.arange(count), jnp.full(count, 1 / count, float)
    inputs = jax.random.split(key, len(pairs)), pairs, powers[1:], np.diff(powers)
    holder, _, family, _ = jax.lax.scan(stage, first, inputs)[0]
    return holder, family


def _traded(holder: Array, lots: Array, possible: Array, pair: Array) -> Array:
    """`holder` with one or two cards swapped between two seats. The way back is as likely.

    Each seat gives those of its cards that the other may hold and that have the highest `lots`.
    """
    offers = jnp.where(possible[pair].all(0) & (holder == pair[:, None, None]), 1 + lots[:, 1:], 0)
    highest = offers.max(-1, keepdims=True)
    second = jnp.where(offers < highest, offers, 0).max(-1, keepdims=True)
    given = (offers > 0) & (offers >= jnp.where(lots[:, :1] < 0.5, highest, second))
    is_fair = (given[0].sum(1) == given[1].sum(1))[:, None]
    traded = jnp.where(given[0], pair[1], jnp.where(given[1], pair[0], holder))
    return jnp.where(is_fair, traded, holder).astype(holder.dtype)


def _effective_size(holder: np.ndarray, family: np.ndarray) -> float:
    """The number of deals, divided by the factor by which families raise a mean's variance."""
    numbers = hand_numbers(holder).reshape(len(holder), -1)
    varied = numbers[:, numbers.std(0) > 0]
    _, member, sizes = np.unique(family, return_inverse=True, return_counts=True)
    if len(sizes) < 2 or not varied.size:
        return float(len(sizes))
    sums = np.zeros((len(sizes), varied.shape[1]))
    np.add.at(sums, member, (varied - varied.mean(0)) / varied.std(0))
    inflation = (sums**2).sum(0).mean() / len(holder) / (1 - ((sizes / len(holder)) ** 2).sum())
    return len(holder) / max(inflation, 1)
