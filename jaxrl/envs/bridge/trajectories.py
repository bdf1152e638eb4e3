"""Trajectories: 52 cards dealt round from North, the calls, the cards played, and -1 to pad."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Int, UInt32

from jaxrl.core.errors import InputError
from jaxrl.envs.bridge import bits, rules, scoring
from jaxrl.envs.bridge.arguments import as_actions, check_conditions
from jaxrl.envs.bridge.notation import NUM_CARDS, PADDING, PASS
from jaxrl.envs.bridge.state import BridgeState, new_state

_CHECKED_AT_ONCE = 4096


def replay(
    trajectory: ArrayLike,
    dealer: ArrayLike = 0,
    vul_ns: ArrayLike = False,
    vul_ew: ArrayLike = False,
) -> BridgeState:
    """The state after one trajectory, `[length]`, which may stop anywhere. It jits and vmaps.

    The replay halts before the first illegal action, and `state.first_illegal` gives its index.
    That includes an action after the end of the game, and padding with an action after it.
    """
    check_conditions(dealer, vul_ns, vul_ew)
    return _replay(as_actions("trajectory", trajectory, 1), dealer, vul_ns, vul_ew)


def drop_play(trajectories: ArrayLike) -> Int[Array, "... length"]:
    """The deal and calls alone, in the same shape: any cards played become padding."""
    actions: Any = jnp.asarray(trajectories)
    actions = as_actions("trajectories", actions.ravel(), 1).reshape(actions.shape)
    is_play = (np.arange(actions.shape[-1]) >= NUM_CARDS) & (actions < PASS)
    return jnp.where(is_play, PADDING, actions)


def dealt_hands(cards: Int[Array, "... 52"]) -> UInt32[Array, "... 4 2"]:
    """The hands from the actions of a deal."""
    return bits.union(cards.T.reshape(13, 4, *cards.T.shape[1:]), 2).T


@jax.jit
def _replay(actions: Array, dealer: Array, vul_ns: Array, vul_ew: Array) -> BridgeState:
    shortfall = max(0, NUM_CARDS - len(actions))
    actions = jnp.pad(actions.astype(jnp.int32), (0, shortfall), constant_values=PADDING)
    length = jnp.where(actions != PADDING, np.arange(len(actions)) + 1, 0).max()

    cards, place = actions[:NUM_CARDS], np.arange(NUM_CARDS)
    repeated = ((cards[:, None] == cards) & (place[:, None] < place)).any(0)
    num_dealt = jnp.where(repeated | (cards < 0) | (cards >= NUM_CARDS), place, NUM_CARDS).min()
    hands = dealt_hands(jnp.where(place < num_dealt, cards, PADDING))

    def step(state: BridgeState, numbered: tuple[Array, Array]) -> tuple[BridgeState, None]:
        index, action = numbered
        # After an illegal action `step_count` stops matching `index`, so all later ones are
        # ignored.
        legal = (state.step_count == index) & rules.is_legal(state, action)
        state = state.replace(step_count=state.step_count + legal)
        return rules.advance(state, action, legal), None

    later = actions[NUM_CARDS:]
    start = new_state(hands, dealer, vul_ns, vul_ew, num_dealt)
    state, _ = jax.lax.scan(step, start, (jnp.arange(len(later)), later))
    accepted = NUM_CARDS + state.step_count
    return state.replace(
        reward=(scoring.score_ns(state) * scoring.SIDE_SIGNS).astype(float),
        first_illegal=jnp.where(accepted < length, accepted, -1),
    )


def check_trajectories(trajectories: np.ndarray, dealers: np.ndarray) -> None:
    """Raise `InputError` for the first row that has an illegal action or an unfinished deal."""
    size = min(len(trajectories), _CHECKED_AT_ONCE)
    for start in range(0, len(trajectories), _CHECKED_AT_ONCE):
        start = min(start, len(trajectories) - size)  # one shape, so one compilation
        rows = trajectories[start : start + size]
        with jax.ensure_compile_time_eval():  # constants may be checked inside a user's `jit`
            places, counts = jax.device_get(_faults(rows, dealers[start : start + size]))
        for row in np.flatnonzero((places >= 0) | (counts < 0))[:1]:
            place, cause = places[row], f"the deal has only {NUM_CARDS + counts[row]} cards"
            if place >= 0:
                cause = f"the action {rows[row, place]} at index {place} is illegal"
                cause += f" with dealer {dealers[start + row]}"
            raise InputError(f"trajectories, row {start + row}: {cause}")


@jax.jit
@jax.vmap
def _faults(trajectory: Array, dealer: Array) -> tuple[Array, Array]:
    state = replay(trajectory, dealer)
    return state.first_illegal, state.step_count
