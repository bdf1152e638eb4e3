"""The built-in negotiation protocols."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import jax.numpy as jnp
from jaxtyping import Array

from jaxrl.envs.rice.actions import Bounds
from jaxrl.envs.rice.negotiation import Move, Protocol
from jaxrl.envs.rice.state import PerPair, RiceState

if TYPE_CHECKING:
    from jaxrl.envs.rice.env import Rice

_PROPOSE = 0
_DECISIONS = Move("decisions", per_region=True, binary=True)


class Bilateral(Protocol):
    """The original's protocol, which `negotiation=True` selects.

    Each region makes each other a promise and a request of mitigation, then accepts or rejects
    what it was offered. Its floor is the highest rate to which an accepted offer binds it.
    """

    num_stages = 2
    moves = (Move("promises", per_region=True), Move("requests", per_region=True), _DECISIONS)

    def start(self, env: "Rice", state: RiceState) -> RiceState:
        nothing = jnp.zeros((env.num_players, env.num_players))
        return state.replace(promises=nothing, requests=nothing, decisions=nothing)

    def negotiate(
        self, env: "Rice", state: RiceState, stage: int, moves: Mapping[str, Array]
    ) -> RiceState:
        if stage == _PROPOSE:
            return state.replace(promises=moves["promises"], requests=moves["requests"])
        assert state.promises is not None and state.requests is not None
        accepts = _of_others(moves["decisions"])
        # A region is bound by its promises that others accept, and by the requests that it accepts.
        floor = jnp.maximum(state.promises * accepts.T, state.requests.T * accepts).max(1)
        return state.replace(decisions=accepts, min_mitigation=floor)

    def observe(self, env: "Rice", state: RiceState) -> Array:
        offers = [m for m in (state.promises, state.requests, state.decisions) if m is not None]
        return jnp.concatenate([side for matrix in offers for side in (matrix, matrix.T)], axis=1)

    def _num_features(self, env: "Rice") -> int:
        return 6 * env.num_players

    def _places(self, regions: int) -> dict[str, int | slice]:
        # The original interleaves promises and requests.
        offers = {"promises": slice(0, 2 * regions, 2), "requests": slice(1, 2 * regions, 2)}
        return super()._places(regions) | offers


class BasicClub(Protocol):
    """Each region proposes one mitigation rate, then accepts or rejects each other proposal.

    Its floor is the highest rate that it accepted. On a region with a lower floor it must put a
    tariff of at least the difference, and on the others none. `state.talks` holds the proposals.
    """

    num_stages = 2
    moves = (Move("proposals"), _DECISIONS)

    def start(self, env: "Rice", state: RiceState) -> RiceState:
        regions = env.num_players
        return state.replace(talks=jnp.zeros(regions), decisions=jnp.zeros((regions, regions)))

    def negotiate(
        self, env: "Rice", state: RiceState, stage: int, moves: Mapping[str, Array]
    ) -> RiceState:
        if stage == _PROPOSE:
            return state.replace(talks=moves["proposals"])
        accepts = _of_others(moves["decisions"])
        return state.replace(decisions=accepts, min_mitigation=(accepts * state.talks).max(1))

    def bounds(self, env: "Rice", state: RiceState) -> Bounds:
        lead = jnp.maximum(state.min_mitigation[:, None] - state.min_mitigation, 0)
        return {"mitigation": (state.min_mitigation, 1), "tariffs": (lead, lead > 0)}

    def observe(self, env: "Rice", state: RiceState) -> Array:
        """A region's own proposal, then everyone's proposals and floors."""
        public = jnp.concatenate([state.talks, state.min_mitigation])
        return jnp.column_stack([state.talks, jnp.tile(public, (env.num_players, 1))])


def _of_others(decisions: PerPair) -> PerPair:
    return jnp.where(jnp.eye(len(decisions), dtype=bool), 0, decisions)
