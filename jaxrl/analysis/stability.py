"""Which coalitions hold, in any game: the cartel stability of d'Aspremont et al. (1983)."""

import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

Members = Bool[np.ndarray, "coalitions players"]
_ROUNDINGS = 2  # of its return; a player moves only for more
_FINEST = 1e-10  # of a return; no solver is trusted further


class Stability(NamedTuple):
    """For each coalition. With transfers, members share its surplus (Eyckmans and Finus, 2004).

    Attributes:
        internal: No member gains by leaving.
        external: No outsider gains by joining.
        surplus: What all members gain by staying rather than leaving alone, in money.
        internal_with_transfers: The surplus is not negative, so all can be paid to stay.
        external_with_transfers: No outsider's joining gives a coalition with a surplus.
    """

    internal: Bool[np.ndarray, "... coalitions"]
    external: Bool[np.ndarray, "... coalitions"]
    surplus: Float[np.ndarray, "... coalitions"]
    internal_with_transfers: Bool[np.ndarray, "... coalitions"]
    external_with_transfers: Bool[np.ndarray, "... coalitions"]

    @property
    def stable(self) -> np.ndarray:
        return self.internal & self.external

    @property
    def stable_with_transfers(self) -> np.ndarray:
        return self.internal_with_transfers & self.external_with_transfers


def all_coalitions(players: int) -> Members:
    """Every subset, from the smallest."""
    subsets = np.array(list(itertools.product((True, False), repeat=players)))
    return subsets[subsets.sum(1).argsort(kind="stable")]


def with_neighbors(judged: Members) -> Members:
    """`judged`, then the others whose outcomes it takes to judge them.

    Those are one player more or fewer and, for transfers, one more with any member fewer.
    """
    flips = np.eye(judged.shape[1], dtype=bool)
    found = {row.tobytes(): row for row in judged}
    for coalition in judged:
        for row in (coalition, *(coalition | flips[~coalition])):
            found |= {x.tobytes(): x for x in (row, *(row & ~flips[row]))}
    return np.array(list(found.values()))


def judge(
    members: Members,
    returns: Float[np.ndarray, "... coalitions players"],
    value_of_money: Float[np.ndarray, "... coalitions players"],
    count: int,
) -> Stability:
    """The first `count` coalitions of `members`, which `with_neighbors` gave for those."""
    players = np.arange(members.shape[1])
    places = {row.tobytes(): place for place, row in enumerate(members)}
    flipped = members[:, None] ^ (players[:, None] == players)
    # A neighbour that was not solved is one that no verdict reads.
    neighbor = np.array([[places.get(row.tobytes(), 0) for row in rows] for rows in flipped])
    precision = max(_ROUNDINGS * float(np.finfo(returns.dtype).eps), _FINEST)
    returns = np.asarray(returns, float)
    gain, slack = returns[..., neighbor, players] - returns, precision * abs(returns)
    surplus = (-gain / value_of_money).sum(-1, where=members)
    surplus_slack = (slack / value_of_money).sum(-1, where=members)
    verdicts = (
        (gain <= slack).all(-1, where=members),
        (gain <= slack).all(-1, where=~members),
        surplus,
        surplus >= -surplus_slack,
        (surplus <= surplus_slack)[..., neighbor].all(-1, where=~members),
    )
    return Stability(*(verdict[..., :count] for verdict in verdicts))
