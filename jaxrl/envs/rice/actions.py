"""The original's flat action vector: its entries, their sizes and their meaning."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from jaxrl.envs.rice.calibration import PerRegion
from jaxrl.envs.rice.numerics import clip
from jaxrl.envs.rice.state import PerPair


class Rates(NamedTuple):
    """The regions' economic choices, from 0 to 1."""

    savings: PerRegion
    mitigation: PerRegion
    export_limit: PerRegion
    tariffs: PerPair
    import_bids: PerPair


class Offers(NamedTuple):
    """The regions' moves in negotiation: two mitigation rates, and 1 to accept or 0 to reject."""

    promises: PerPair
    requests: PerPair
    decisions: PerPair


def entry_sizes(regions: int, levels: int, negotiation: bool) -> tuple[int, ...]:
    economy = (levels,) * (3 + 2 * regions)
    return economy + (levels,) * (2 * regions) + (2,) * regions if negotiation else economy


def decode_rates(action: Array, levels: int) -> Rates:
    regions = len(action)
    savings, mitigation, export_limit = (_rate(action[:, entry], levels) for entry in range(3))
    tariffs = _rate(action[:, 3 : 3 + regions], levels)
    import_bids = _rate(action[:, 3 + regions : 3 + 2 * regions], levels)
    return Rates(savings, mitigation, export_limit, tariffs, import_bids)


def decode_offers(action: Array, levels: int) -> Offers:
    regions = len(action)
    proposals = _rate(action[:, 3 + 2 * regions : 3 + 4 * regions], levels)
    return Offers(proposals[:, 0::2], proposals[:, 1::2], _rate(action[:, 3 + 4 * regions :], 1))


def encode(
    regions: int,
    singles: list[ArrayLike],
    pairs: list[ArrayLike],
    offers: tuple[ArrayLike, ArrayLike, ArrayLike] | None,
) -> Array:
    """An action from the levels of the fields of `Rates` and `Offers`, each broadcast to size."""
    square = (regions, regions)
    parts = [jnp.broadcast_to(levels, regions)[:, None] for levels in singles]
    parts += [jnp.broadcast_to(levels, square) for levels in pairs]
    if offers is not None:
        promises, requests, decisions = (jnp.broadcast_to(levels, square) for levels in offers)
        parts += [jnp.stack([promises, requests], -1).reshape(regions, -1), decisions]
    return jnp.concatenate(parts, axis=1)


def _rate(level: Array, levels: int) -> Array:
    return clip(level.astype(float), 0, levels) / levels
