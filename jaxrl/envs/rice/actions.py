"""The economic entries of the original's flat action vector, and their meaning."""

from collections.abc import Mapping
from typing import NamedTuple, TypeVar, cast

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool

from jaxrl.core.fusion import fence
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


AnyRates = TypeVar("AnyRates", bound=Rates | DomesticRates)


def num_rates(regions: int, trade: bool) -> int:
    return 3 + 2 * regions if trade else 2


def decode_rates(action: Array, top_level: int, trade: bool) -> Rates | DomesticRates:
    regions = len(action)
    # The gradient of a split is one concatenation. Slices would each pad theirs, which is slow.
    edges = [1, 2, 3, 3 + regions, num_rates(regions, trade)] if trade else [1, 2]
    rates = [to_rate(entries, top_level) for entries in jnp.split(action, edges, axis=1)[:-1]]
    domestic = [fence(rate[:, 0]) for rate in rates[:3]]
    return Rates(*domestic, *rates[3:]) if trade else DomesticRates(*domestic)


def encode_rates(regions: int, values: Mapping[str, ArrayLike], trade: bool) -> Array:
    """The entries `[regions, num_rates]` for fields of `Rates`, each broadcast to size, or 0."""
    entries = [
        jnp.broadcast_to(values.get(name, 0), shape).reshape(regions, -1)
        for name, shape in _shapes(regions, trade).items()
    ]
    return jnp.concatenate(entries, axis=1)


def within(rates: AnyRates, bounds: Bounds) -> AnyRates:
    """`rates` held to `bounds`. Where a least exceeds its most, the least counts."""

    def held(rate: Array, least: ArrayLike, most: ArrayLike) -> Array:
        capped = jnp.where(rate > most, most, rate)
        return clip(jnp.where(capped < least, least, capped), 0, 1)

    changed = {k: held(x, *bounds[k]) for k, x in rates._asdict().items() if k in bounds}
    return cast(AnyRates, rates._replace(**changed))


def allowed_levels(
    regions: int, bounds: Bounds, levels: int, trade: bool
) -> list[Bool[Array, "regions _"]]:
    """The mask of each rate. A bound counts as the nearest level that exists, so none is empty."""
    masks, choices = [], jnp.arange(levels)
    for name, shape in _shapes(regions, trade).items():
        least, most = (jnp.round(jnp.asarray(b) * levels) for b in bounds.get(name, (0, 1)))
        least = jnp.clip(least, 0, levels - 1)
        allowed = (choices >= least[..., None]) & (choices <= jnp.maximum(most, least)[..., None])
        masks.append(jnp.broadcast_to(allowed, (*shape, levels)).reshape(regions, -1))
    return masks


def flag_nan(reward: Array, action: Array) -> Array:
    """`reward`, but NaN for whoever has a NaN in its row of `action`, read this step or not."""
    if not jnp.issubdtype(action.dtype, jnp.floating):
        return reward
    return jnp.where(jnp.isnan(action).any(-1).squeeze(), jnp.nan, reward)


def to_rate(level: Array, top_level: int) -> Array:
    return clip(level.astype(float), 0, top_level) / top_level


def _shapes(regions: int, trade: bool) -> dict[str, tuple[int, ...]]:
    shapes = [(regions,)] * 3 + [(regions, regions)] * 2
    return dict(zip((Rates if trade else DomesticRates)._fields, shapes, strict=False))
