"""What regions see. Each value is divided by the original's constant for it."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxrl.envs.rice.negotiation import stage
from jaxrl.envs.rice.state import RiceState


def feature_counts(regions: int, negotiation: bool) -> tuple[int, int]:
    """How many features all regions share, and how many each has of its own."""
    shared = 8 + negotiation + 10 * regions + regions**2
    return shared, regions + 9 + negotiation * (1 + 6 * regions)


def original(state: RiceState) -> Float[Array, "regions features"]:
    """Each row is the region's one-hot, the shared features, then the region's own."""
    own = _own(state)
    regions, width = own.shape
    # Filling in a broadcast row writes the big array once; concatenating would write it twice.
    row = jnp.concatenate([jnp.zeros(regions), _shared(state), jnp.zeros(width)])
    rows = jnp.broadcast_to(row, (regions, len(row)))
    return rows.at[:, :regions].set(jnp.eye(regions)).at[:, -width:].set(own)


def split(state: RiceState) -> dict[str, Array]:
    """The same features, with the shared ones stored once."""
    own = jnp.concatenate([jnp.eye(len(state.capital)), _own(state)], axis=1)
    return {"shared": _shared(state)[None], "own": own}


def _shared(state: RiceState) -> Float[Array, " shared"]:
    world = [state.exogenous_forcing, state.land_emissions, state.step_count / 100]
    if state.promises is not None:
        world.append(stage(state))
    parts = [
        state.temperature / 10,
        state.carbon_mass / 1e4,
        jnp.array(world, float),
        state.capital / 1e4,
        state.capital_retention,
        state.labor / 1e4,
        state.gross_output / 1e3,
        state.investment / 1e3,
        state.consumption / 1e3,
        state.savings,
        state.mitigation,
        state.export_limit,
        state.balance / 1e3,
        state.tariffs.ravel() / 100,
    ]
    return jnp.concatenate(parts)


def _own(state: RiceState) -> Float[Array, "regions own"]:
    columns = [
        state.productivity / 100,
        state.intensity / 0.1,
        state.mitigation_cost,
        state.damages,
        state.abatement_cost,
        state.production / 1e3,
        state.utility,
        state.social_welfare,
        state.reward,
    ]
    offers = [m for m in (state.promises, state.requests, state.decisions) if m is not None]
    if offers:
        columns.append(state.min_mitigation)
    made_and_received = [side for matrix in offers for side in (matrix, matrix.T)]
    return jnp.concatenate([jnp.stack(columns, axis=1), *made_and_received], axis=1)
