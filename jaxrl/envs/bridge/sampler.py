"""Whole deals drawn from beliefs about single cards.

Of all distributions over deals that have given marginals, the one of greatest entropy weighs a deal
by a product with one factor for each card's holder. A table over how many cards each seat still
needs gives that distribution's marginals, by which the factors are fitted, and exact draws from it.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from jaxrl.core.checks import check_count
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import is_traced, jit
from jaxrl.envs.bridge import bits
from jaxrl.envs.bridge.arguments import as_seat, check_seats
from jaxrl.envs.bridge.notation import HAND_SIZE, NUM_CARDS
from jaxrl.envs.bridge.observation import visible_dummy
from jaxrl.envs.bridge.state import BridgeState, hand_words_of

_FLOOR = 1e-6  # no possible holder is ruled out, so some deal always remains
_IMPOSSIBLE = -1e30  # a finite logarithm of zero, which keeps gradients finite
_BALANCING_STEPS, _FITTING_STEPS = 64, 10
# A full step overshoots by up to a factor of two, when only two cards are in doubt.
_DAMPING = 2 / 3

Weights = Float[Array, "3 52"]


def sample_deals(
    key: PRNGKeyArray,
    state: BridgeState,
    beliefs: ArrayLike | None = None,
    num_deals: int = 1,
    player: ArrayLike | None = None,
) -> Int[Array, "deals 52"]:
    """Deals that `player` cannot tell from the true one, each as in `state.deal`.

    They keep the player's hand, a faced dummy, the cards played, the voids shown and the sizes of
    the hands. Nothing else of the hidden cards is read. This jits, and vmaps over positions.

    Args:
        key: The source of chance.
        state: A position after the deal.
        beliefs: `[3, 52]` or `[156]`: the probability that the left-hand opponent, partner and
            right-hand opponent were dealt each card. The draws have these marginals if they fit
            what is known, and otherwise the nearest that do. None makes all deals equally likely.
        num_deals: How many to draw; static.
        player: Whose knowledge counts; by default the current player's.
    """
    check_count("num_deals", num_deals)
    check_seats("player", player)
    if jnp.ndim(state.phase):
        raise InputError("state must be one position; use jax.vmap for a batch")
    if beliefs is not None:
        if not is_traced(beliefs) and not np.all(np.abs(np.asarray(beliefs, float) - 0.5) < 0.501):
            raise InputError("beliefs must be probabilities, from 0 to 1")
        beliefs = jnp.asarray(beliefs, float)
        if beliefs.shape not in ((3, NUM_CARDS), (3 * NUM_CARDS,)):
            raise InputError(f"beliefs must have shape (3, 52) or (156,), not {beliefs.shape}")
    return _sample(
        key, state, beliefs, state.current_player if player is None else player, num_deals
    )


@jit
def with_deal(state: BridgeState, deal: Int[ArrayLike, "52"]) -> BridgeState:
    """`state` with the unplayed cards where `deal`, one row of `sample_deals`, puts them."""
    unplayed = jnp.where(state.hands.any(0), deal, -1)
    return state.replace(hand_words=hand_words_of(unplayed))


@jit
def possible_holders(state: BridgeState, player: ArrayLike) -> Bool[Array, "4 52"]:
    """Whether, for all that `player` knows, each seat from North may have been dealt each card."""
    own, others = _possible_holders(state, as_seat(player))
    return jnp.roll(jnp.vstack([own, others]), as_seat(player), 0)


@functools.partial(jax.jit, static_argnames="num_deals")
def _sample(
    key: PRNGKeyArray, state: BridgeState, beliefs: Array | None, player: Array, num_deals: int
) -> Array:
    seat = as_seat(player)
    own, possible = _possible_holders(state, seat)
    given = 1.0 if beliefs is None else jnp.fmax(beliefs.reshape(3, -1), _FLOOR)
    weights = jnp.where(possible, given, 0)
    weights = weights if beliefs is None else _balance(weights)
    # The draw fills the first two hidden seats and gives the rest to the third. So the player's own
    # cards can be parked there.
    impossible = jnp.where(own & (np.arange(3)[:, None] == 2), 0, _IMPOSSIBLE)
    log_weights = jnp.where(possible, jnp.log(jnp.maximum(weights, _FLOOR**2)), impossible)
    others = _draw(key, log_weights if beliefs is None else _fit(log_weights), num_deals)
    return jnp.where(own, seat, (seat + 1 + others) & 3).astype(jnp.int8)


def _possible_holders(state: BridgeState, seat: Array) -> tuple[Array, Bool[Array, "3 52"]]:
    """The cards dealt to `seat`, and those that each seat after it may have been dealt."""
    seats = ((seat + np.arange(4)) & 3)[:, None]
    by_seat = state.played_by == seats
    played = (by_seat[..., None] & (state.played[:, None] == np.arange(NUM_CARDS))).any(1)
    faced = jnp.where(seats == (state.declarer ^ 2), visible_dummy(state), 0)
    known = played | bits.unpack(faced.at[0].set(state.hand_words[seat]), NUM_CARDS)

    suit_led = jnp.repeat(state.played[::4] & 3, 4)
    discards = by_seat & ((state.played & 3) != suit_led)
    void = (discards[..., None] & (suit_led[:, None] == np.arange(4))).any(1)
    has_room = known.sum(1, keepdims=True) < HAND_SIZE
    return known[0], (known | (~known.any(0) & has_room & ~jnp.tile(void, 13)))[1:]


def _per_card(weights: Weights) -> Weights:
    total = weights.sum(0)
    return weights / jnp.where(total > 0, total, 1)


def _balance(weights: Weights) -> Weights:
    """Scale seats and cards in turn, until each card has one holder and each seat 13 cards."""
    certain = (weights > 0).sum(0) == 1
    room = HAND_SIZE - ((weights > 0) & certain).sum(1, keepdims=True)

    def step(_: int, weights: Weights) -> Weights:
        # Leaving the certain cards out of the sums makes this converge late in the play too.
        expected = jnp.where(certain, 0, weights).sum(1, keepdims=True)
        scale = jnp.where(certain, 1, room / jnp.maximum(expected, _FLOOR**2))
        return _per_card(weights * scale)

    return jax.lax.fori_loop(0, _BALANCING_STEPS, step, _per_card(weights))


def _completions(log_weights: Weights) -> tuple[Array, Float[Array, "52 14 14"]]:
    """Log weights: of all deals, and at `[card, i, j]` of all ways to deal the cards after it.

    Of those cards the first seat gets `i`, the second `j` and the third the rest.
    """

    def step(table: Array, weight: Array) -> tuple[Array, Array]:
        padded = jnp.pad(table, ((1, 0), (1, 0)), constant_values=_IMPOSSIBLE)
        ways = weight[0] + padded[:-1, 1:], weight[1] + padded[1:, :-1], weight[2] + table
        largest = jax.lax.stop_gradient(functools.reduce(jnp.maximum, ways))
        return largest + jnp.log(sum(jnp.exp(way - largest) for way in ways)), table

    nothing_left = jnp.full((HAND_SIZE + 1, HAND_SIZE + 1), _IMPOSSIBLE, float).at[0, 0].set(0)
    table, later = jax.lax.scan(step, nothing_left, log_weights.T, reverse=True)
    return table[HAND_SIZE, HAND_SIZE], later


def _fit(log_weights: Weights) -> Weights:
    """The log weights under which whole deals have the marginals `exp(log_weights)`."""
    target = jnp.exp(log_weights)

    def step(_: int, current: Weights) -> Weights:
        marginals = jax.grad(lambda weights: _completions(weights)[0])(current)
        return current + _DAMPING * jnp.log((target + _FLOOR) / (marginals + _FLOOR)).clip(-2, 2)

    return jax.lax.fori_loop(0, _FITTING_STEPS, step, log_weights)


def _draw(key: PRNGKeyArray, log_weights: Weights, num_deals: int) -> Int[Array, "deals 52"]:
    """Each card's holder, from 0 to 2."""
    # For each card and need: the weights of giving it to each seat, relative to the largest.
    padded = jnp.pad(
        _completions(log_weights)[1], ((0, 0), (1, 0), (1, 0)), constant_values=_IMPOSSIBLE
    )
    after = jnp.stack([padded[:, :-1, 1:], padded[:, 1:, :-1], padded[:, 1:, 1:]])
    ways = log_weights[..., None, None] + after
    first, second, third = jnp.exp(ways - ways.max(0))
    # A holder of no weight gets an empty interval, whatever the rounding.
    total = first + second + third
    bounds = jnp.stack(
        [
            jnp.where(second + third > 0, first / total, 1),
            jnp.where(third > 0, (first + second) / total, 1),
        ],
        -1,
    )

    def step(needs: tuple[Array, Array], card: tuple[Array, Array]) -> tuple[tuple, Array]:
        (i, j), (bound, noise) = needs, card
        holder = (noise[:, None] >= bound[i, j]).sum(1)
        return (i - (holder == 0), j - (holder == 1)), holder

    needs = jnp.full(num_deals, HAND_SIZE, jnp.int32)
    noise = jax.random.uniform(key, (NUM_CARDS, num_deals))
    return jax.lax.scan(step, (needs, needs), (bounds, noise))[1].T
