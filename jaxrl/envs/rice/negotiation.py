"""Bilateral negotiation: two stages before each period that set a floor under mitigation."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from jaxrl.envs.rice.actions import Offers
from jaxrl.envs.rice.calibration import PerRegion
from jaxrl.envs.rice.state import RiceState

NUM_STAGES = 3
ECONOMY, PROPOSE, EVALUATE = range(NUM_STAGES)


def stage(state: RiceState) -> Int[Array, ""]:
    """The stage of the step that led to `state`."""
    return state.step_count % NUM_STAGES


def negotiate(state: RiceState, offers: Offers) -> RiceState:
    """`state` with this stage's offers stored and zero reward."""
    assert state.promises is not None and state.requests is not None
    assert state.decisions is not None
    proposing, evaluating = stage(state) == PROPOSE, stage(state) == EVALUATE
    accepts = jnp.where(jnp.eye(len(offers.decisions), dtype=bool), 0, offers.decisions)
    # A region is bound by its promises that others accept, and by the requests that it accepts.
    floor = jnp.maximum(state.promises * accepts.T, state.requests.T * accepts).max(1)
    return state.replace(
        reward=jnp.zeros_like(state.reward),
        promises=jnp.where(proposing, offers.promises, state.promises),
        requests=jnp.where(proposing, offers.requests, state.requests),
        decisions=jnp.where(evaluating, accepts, state.decisions),
        min_mitigation=jnp.where(evaluating, floor, state.min_mitigation),
    )


def action_mask(floor: PerRegion, levels: int, num_choices: int) -> Bool[Array, "regions choices"]:
    """Everything is allowed but mitigation, the second entry, below the floor."""
    level = jnp.arange(num_choices) - levels
    return (level < 0) | (level >= jnp.round(floor * levels)[:, None])
