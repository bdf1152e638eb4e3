"""Duplicate scoring and IMPs. Every function here works elementwise on batches."""

from typing import TYPE_CHECKING

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Int

from jaxrl.core.pytree import jit
from jaxrl.envs.bridge.notation import NUM_CARDS

if TYPE_CHECKING:
    from jaxrl.envs.bridge.state import AnyState, BridgeState

WORST_SCORE = -7600
SIDE_SIGNS = np.array([1, -1, 1, -1], np.int32)

_IMP_STEPS = np.array(
    [
        *(20, 50, 90, 130, 170, 220, 270, 320, 370, 430, 500, 600),
        *(750, 900, 1100, 1300, 1500, 1750, 2000, 2250, 2500, 3000, 3500, 4000),
    ],
    np.int32,
)


class Contract(struct.PyTreeNode):
    """The last bid of an auction.

    Attributes:
        level: 1 to 7, or 0 if nobody has bid.
        strain: Clubs 0, diamonds 1, hearts 2, spades 3, no-trump 4; -1 if nobody has bid.
        doubling: 0, 1 if doubled, 2 if redoubled.
        declarer: A seat; -1 if nobody has bid.
    """

    level: Int[Array, "..."]
    strain: Int[Array, "..."]
    doubling: Int[Array, "..."]
    declarer: Int[Array, "..."]


@jit
def contract(state: "AnyState") -> Contract:
    """The contract or, during the auction, what it would be if everyone passed."""
    bid = state.last_bid
    return Contract(bid // 5 + 1, jnp.where(bid < 0, -1, bid % 5), state.doubling, state.declarer)


@jit
def score_ns(state: "BridgeState") -> Int[Array, "..."]:
    """North-South's score in points. It is 0 until the last card, and on a passed-out board."""
    return jnp.where(state.num_played == NUM_CARDS, contract_score(state, state.declarer_tricks), 0)


@jit
def duplicate_score(
    level: ArrayLike,
    strain: ArrayLike,
    doubling: ArrayLike,
    vulnerable: ArrayLike,
    tricks: ArrayLike,
) -> Int[Array, "..."]:
    """The declaring side's points for taking `tricks`, 0 to 13. The rest is as in `Contract`."""
    level, strain, doubling, tricks = (
        jnp.asarray(x).astype(jnp.int32) for x in (level, strain, doubling, tricks)
    )

    def by_vulnerability(without: ArrayLike, with_: ArrayLike) -> Array:
        return jnp.where(vulnerable, with_, without)

    per_trick = jnp.where(strain < 2, 20, 30)
    contracted = (level * per_trick + 10 * (strain == 4)) << doubling
    overtricks = tricks - 6 - level
    made = (
        contracted
        + jnp.where(contracted >= 100, by_vulnerability(300, 500), 50)
        + (level == 6) * by_vulnerability(500, 750)
        + (level == 7) * by_vulnerability(1000, 1500)
        + 50 * doubling
        + overtricks * jnp.where(doubling == 0, per_trick, doubling * by_vulnerability(100, 200))
    )
    down = -overtricks
    doubled = by_vulnerability(jnp.maximum(200 * down - 100, 300 * down - 400), 300 * down - 100)
    penalty = jnp.where(doubling == 0, down * by_vulnerability(50, 100), doubling * doubled)
    return jnp.where(level == 0, 0, jnp.where(overtricks >= 0, made, -penalty))


@jit
def imps(difference: ArrayLike) -> Int[Array, "..."]:
    """International match points, -24 to 24, for a difference of two scores."""
    points = jnp.asarray(difference)[..., None]
    return (points >= _IMP_STEPS).sum(-1) - (points <= -_IMP_STEPS).sum(-1)


def contract_score(state: "AnyState", tricks: Int[Array, "..."]) -> Int[Array, "..."]:
    """North-South's points if declarer takes `tricks` in the contract as it stands."""
    final, vulnerable = contract(state), declarer_vulnerable(state)
    score = duplicate_score(final.level, final.strain, final.doubling, vulnerable, tricks)
    return score * side_sign(final.declarer)


def side_sign(seat: Int[Array, "..."]) -> Int[Array, "..."]:
    """1 for North and South, and -1 for East and West."""
    return 1 - 2 * (seat & 1)


def declarer_vulnerable(state: "AnyState") -> Bool[Array, "..."]:
    return jnp.where(state.declarer & 1, state.vul_ew, state.vul_ns)
