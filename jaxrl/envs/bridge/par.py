"""Par: the result of a board when both sides see all the cards, in the auction and in the play."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Int

from jaxrl.core.pytree import jit
from jaxrl.envs.bridge.notation import NUM_BIDS
from jaxrl.envs.bridge.scoring import duplicate_score

_LEVELS = np.arange(1, 8, dtype=np.int32)[:, None]
_NO_BID = -(10**5)  # worse than any score


@jit
def par_score(
    tricks: Int[ArrayLike, "4 5"], dealer: ArrayLike, vul_ns: ArrayLike, vul_ew: ArrayLike
) -> Int[Array, ""]:
    """North-South's points at par, from a double-dummy table by declarer and strain. It vmaps.

    Each side outbids the other for as long as that gains, and a contract that fails is doubled.
    """
    scores = _side_scores(jnp.asarray(tricks), vul_ns, vul_ew).reshape(2, NUM_BIDS)
    # From 7NT down: what each side can get by this bid or a higher one, given the best reply.
    north = east = jnp.int32(_NO_BID)
    for bid in reversed(range(NUM_BIDS)):
        north, east = (
            jnp.maximum(north, jnp.minimum(scores[0, bid], -east)),
            jnp.maximum(east, jnp.minimum(scores[1, bid], -north)),
        )
    east_first = (jnp.asarray(dealer) & 1) == 1
    first, second = jnp.where(east_first, east, north), jnp.where(east_first, north, east)
    value = jnp.maximum(first, jnp.minimum(-second, 0))
    return jnp.where(east_first, -value, value)


def _side_scores(
    tricks: Int[Array, "4 5"], vul_ns: ArrayLike, vul_ew: ArrayLike
) -> Int[Array, "2 7 5"]:
    """Each side's points by level and strain, from its better seat, and doubled where it fails."""
    best = jnp.maximum(tricks[:2], tricks[2:])[:, None]
    vulnerable = jnp.stack([vul_ns, vul_ew])[:, None, None]
    return duplicate_score(_LEVELS, np.arange(5), best < _LEVELS + 6, vulnerable, best)
