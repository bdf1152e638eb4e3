"""Auctions with no play. Calls are numbered as in the bidding game, from Pass (0) to 7NT (37)."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int, UInt32

from jaxrl.envs.bridge import rules
from jaxrl.envs.bridge.notation import MAX_CALLS, NUM_ACTIONS, NUM_BIDS, NUM_CARDS, PADDING, PASS
from jaxrl.envs.bridge.observation import observe_auction
from jaxrl.envs.bridge.state import AnyState, BiddingState, opening_fields

# From bit 8 on, the observation has a group of four bits, one for each seat, for each of these
# calls: 1C, its double, its redouble, 1D and so on. That is also the order in which they are made.
_RECORDED = np.array([[3 + bid, 1, 2] for bid in range(NUM_BIDS)], np.int8).ravel()


def opening(
    hand_words: UInt32[Array, "4 2"], dealer: ArrayLike, vul_ns: ArrayLike, vul_ew: ArrayLike
) -> BiddingState:
    """The state before the first call. Its double-dummy table and par are left at zero."""
    return BiddingState(
        **opening_fields(hand_words, dealer, vul_ns, vul_ew),
        tricks=jnp.zeros((4, 5), jnp.int8),
        par=jnp.int32(0),
        score=jnp.int32(0),
        forfeited=jnp.zeros((), bool),
    )


def legal_calls(state: BiddingState) -> Bool[Array, "38"]:
    return rules.is_legal_call(state, np.arange(PASS, NUM_ACTIONS, dtype=np.int32)) & ~state.done  # type: ignore[arg-type]


def after_call(state: BiddingState, call: Array, happens: Array) -> BiddingState:
    """The state after `call` if that `happens`, and otherwise the same one."""
    state = rules.add_call(state, call.astype(jnp.int32) + PASS, happens)
    turn = (state.current_player + happens) & 3
    return state.replace(current_player=turn, terminated=rules.auction_is_over(state))


def follow(state: BiddingState, calls: Int[Array, " calls"]) -> tuple[BiddingState, BiddingState]:
    """The state after `calls`, and those before each. Padding and illegal calls are skipped."""

    def step(state: BiddingState, call: Array) -> tuple[BiddingState, BiddingState]:
        legal = rules.is_legal_call(state, call + PASS) & ~state.done
        return after_call(state, call, legal), state

    return jax.lax.scan(step, state, calls.astype(jnp.int32))


def calls_in(observation: Bool[Array, "480"]) -> Int[Array, "319"]:
    """The calls up to the observer's next turn, padded with -1.

    Passes leave no mark after the first bid, but the seats of the other calls tell how many fell
    between them.
    """
    marks = observation[8 : 8 + 4 * len(_RECORDED)].reshape(-1, 4)
    made, seats = marks.any(1), marks.argmax(1)
    opening_passes = observation[4:8].sum()
    latest = jax.lax.cummax(jnp.where(made, np.arange(len(made)), -1))
    previous = jnp.concatenate([jnp.array([-1]), latest[:-1]])
    times = jnp.cumsum(
        made * jnp.where(previous < 0, opening_passes, (seats - seats[previous]) & 3)
    )
    count = jnp.where(made.any(), times[-1] + 4 - seats[latest[-1]], opening_passes)
    calls = jnp.where(np.arange(MAX_CALLS) < count, jnp.int8(0), PADDING)
    return calls.at[jnp.where(made, times, MAX_CALLS)].set(_RECORDED, mode="drop")


def calls_so_far(state: AnyState) -> Int[Array, "319"]:
    """All calls, padded with -1."""
    calls = jnp.maximum(calls_in(observe_auction(state, state.dealer)), 0)
    return jnp.where(np.arange(MAX_CALLS) < state.num_calls, calls, PADDING)


def recorded_calls(trajectories: np.ndarray) -> np.ndarray:
    """int8 `[boards, longest auction]`, padded with -1, from trajectories of the whole game."""
    later = trajectories[:, NUM_CARDS:]
    calls = np.where(later >= PASS, later - PASS, PADDING).astype(np.int8)
    return calls[:, : (calls >= 0).sum(1).max(initial=0)]
