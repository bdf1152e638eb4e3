"""The economic entries of the original's flat action vector, and their meaning."""

from collections.abc import Mapping
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool

from jaxrl.envs.rice.calibration import PerRegion
from jaxrl.envs.rice.numerics import clip
from jaxrl.envs.rice.state import PerPair

Bounds = Mapping[str, tuple[ArrayLike, ArrayLike]]  # least and most, by the name of a rate


class Rates(NamedTuple):
    """The regions' economic choices, from 0 to 1."""

    savings: PerRegion
    mitigation: PerRegion
    export_limit: PerRegion
    tariffs: PerPair
    import_bids: PerPair


class DomesticRates(NamedTuple):
    """The choices in a world without trade, which is far cheaper to compute."""

    savings: PerRegion
    mitigation: PerRegion


def num_rates(regions: int) -> int:
    return 3 + 2 * regions


def decode_rates(action: Array, top_level: int) -> Rates:
    regions = len(action)
    savings, mitigation, export_limit = (to_rate(action[:, entry], top_level) for entry in range(3))
    tariffs = to_rate(action[:, 3 : 3 + regions], top_level)
    import_bids = to_rate(action[:, 3 + regions : num_rates(regions)], top_level)
    return Rates(savings, mitigation, export_limit, tariffs, import_bids)


def encode_rates(regions: int, values: Mapping[str, ArrayLike], missing: int = 0) -> Array:
    """The entries `[regions, 3 + 2 regions]` for fields of `Rates`, each broadcast to size."""
    given = [values.get(name, missing) for name in Rates._fields]
    singles = [jnp.broadcast_to(value, regions)[:, None] for value in given[:3]]
    pairs = [jnp.broadcast_to(value, (regions, regions)) for value in given[3:]]
    return jnp.concatenate(singles + pairs, axis=1)


def entry_bounds(regions: int, bounds: Bounds) -> tuple[Array, Array]:
    """The least and the most of each economic entry, as rates."""
    least = encode_rates(regions, {name: low for name, (low, _) in bounds.items()})
    return least, encode_rates(regions, {name: high for name, (_, high) in bounds.items()}, 1)


def allowed_levels(regions: int, bounds: Bounds, levels: int) -> list[Bool[Array, "regions _"]]:
    """The mask of each field of `Rates`. A bound counts as its nearest level."""
    masks, choices = [], jnp.arange(levels)
    for name, shape in zip(Rates._fields, [(regions,)] * 3 + [(regions, regions)] * 2, strict=True):
        least, most = (jnp.round(jnp.asarray(b) * levels) for b in bounds.get(name, (0, 1)))
        allowed = (choices >= least[..., None]) & (choices <= most[..., None])
        masks.append(jnp.broadcast_to(allowed, (*shape, levels)).reshape(regions, -1))
    return masks


def to_rate(level: Array, top_level: int) -> Array:
    return clip(level.astype(float), 0, top_level) / top_level
