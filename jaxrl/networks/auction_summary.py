"""Summaries of bridge's 480-bit auction observation, which its networks share."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

HAND_START = 428
# Starting logits that favour passing and low bids. Uniform calls would end in grand slams that go
# down, from which self-play learns only never to bid.
CALL_PRIOR = np.concatenate([[2.5, -1.0, -1.0], -1.5 * (np.arange(35) // 5)], dtype=np.float32)
_RANK, _SUIT = np.divmod(np.arange(52), 4)
_LEVEL, _STRAIN = np.divmod(np.arange(35), 5)
_BY_STRAIN, _BY_LEVEL = np.eye(5, dtype=np.float32)[_STRAIN], np.eye(7, dtype=np.float32)[_LEVEL]
_EARLIER = np.tri(35, k=-1, dtype=np.float32).T


def summarize(observation: Float[Array, "rows 480"]) -> Float[Array, "rows features"]:
    """The calls, the honours held, and what generalises across auctions and hands.

    That is points and suit lengths, and for each seat the strains that it has bid and doubled, its
    first strain, and its last bid. Which spot cards a hand has says nothing, so that is left out.
    """
    rows, hand = len(observation), observation[:, HAND_START:]
    # `[rows * seats, bids]`, since products of two axes are the fastest on a CPU.
    calls = observation[:, 8:HAND_START].reshape(rows, 35, 3, 4).transpose(2, 0, 3, 1)
    bids, doubles, _ = calls.reshape(3, -1, 35)
    first, last = (bids * (bids @ order == 0) for order in (_EARLIER, _EARLIER.T))
    by_seat = [
        bids @ _BY_STRAIN,
        doubles @ _BY_STRAIN,
        first @ _BY_STRAIN,
        last @ _BY_STRAIN,
        last @ _BY_LEVEL,
    ]
    points = (hand @ np.maximum(_RANK - 8, 0)[:, None] - 10) / 4
    lengths = (hand @ np.eye(4)[_SUIT] - 3.25) / 1.5
    parts = [observation[:, :HAND_START], hand[:, 32:], points, lengths]
    return jnp.concatenate([*parts, jnp.concatenate(by_seat, 1).reshape(rows, -1)], 1)
