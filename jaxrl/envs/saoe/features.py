"""What a market derives from its bars. Nothing at a bar depends on a later bar or day.

`xp` is NumPy, so that loading compiles nothing, or `jax.numpy` when the bars are traced.
"""

from typing import Any

import numpy as np

NAMES = ("return", "since_open", "above_mean", "relative_volume", "relative_volume_so_far")
LOOKBACK_DAYS = 20
_CLIP = 8.0
_BATCH = 100_000  # bars whose features NumPy works out at a time


def previous_days(xp: Any, instrument: Any, date: Any) -> Any:
    """For each day, the index of the same instrument's day before, or -1."""
    order = xp.lexsort((date, instrument))
    before = xp.roll(order, 1)
    follows = (instrument[order] == instrument[before]) & (xp.arange(len(order)) > 0)
    return xp.where(follows, before, -1)[xp.argsort(order)]


def fill_prices(xp: Any, price: Any, suspended: Any) -> Any:
    """Prices with the last one carried over gaps, and the day's first one before any."""
    first = xp.argmax(~suspended, axis=1)[:, None]
    latest = xp.maximum.accumulate(xp.where(suspended, first, xp.arange(price.shape[1])), axis=1)
    return xp.take_along_axis(xp.where(suspended, 1.0, price), latest, axis=1)


def past_mean(xp: Any, values: Any, known: Any, previous: Any) -> Any:
    """The mean of `values`, `[days, n]`, where `known`, over the days before; 0 with none."""
    # The index -1 means that there is no earlier day. It lands on an added row of zeros, which
    # links to itself.
    values, known = (xp.pad(x, ((0, 1), (0, 0))) for x in (xp.where(known, values, 0), known))
    chain, day = xp.append(previous, -1), previous
    total = count = 0
    for _ in range(LOOKBACK_DAYS):
        total, count, day = total + values[day], count + known[day].astype("int8"), chain[day]
    return total / xp.maximum(count, 1)


def past_mean_by_slot(values: Any, known: Any, previous: Any, slot: Any) -> Any:
    """`past_mean` on NumPy arrays, matching bars by their `slot` of the day, or -1 for padding."""
    day = np.arange(len(slot))[:, None]
    shape = len(slot), slot.max() + 2
    spread, was_known = np.zeros(shape, values.dtype), np.zeros(shape, bool)
    spread[day, slot], was_known[day, slot] = values, known
    return past_mean(np, spread, was_known, previous)[day, slot]


def past_volatility(xp: Any, price: Any, suspended: Any, previous: Any) -> Any:
    """`[days]`: the root mean square of the bar-to-bar log returns of the days before."""
    count = xp.sum(~suspended, axis=1, keepdims=True) - 1
    variance = xp.sum(_returns(xp, price) ** 2, axis=1, keepdims=True) / xp.maximum(count, 1)
    return xp.sqrt(past_mean(xp, variance, count > 0, previous)[:, 0])


def standard_features(
    xp: Any, price: Any, volume: Any, suspended: Any, usual_volume: Any, volatility: Any
) -> Any:
    """`[days, ticks, 5]` as in `NAMES`: price moves as z-scores, and volumes as log ratios."""
    if xp is np and len(price) > (step := max(_BATCH // price.shape[1], 1)):
        given = price, volume, suspended, usual_volume, volatility
        features = np.empty((*price.shape, len(NAMES)), price.dtype)
        for at in range(0, len(price), step):
            features[at : at + step] = standard_features(np, *(x[at : at + step] for x in given))
        return features
    returns = _returns(xp, price)
    seen = xp.maximum(xp.cumsum(~suspended, axis=1), 1).astype(price.dtype)
    # A day with no past has only its own returns so far to go by.
    today = xp.sqrt(xp.cumsum(returns**2, axis=1) / seen)
    scale = xp.maximum(xp.where(volatility[:, None] > 0, volatility[:, None], today), 1e-6)
    since_open = xp.cumsum(returns, axis=1)
    above_mean = since_open - xp.cumsum(xp.where(suspended, 0, since_open), axis=1) / seen
    usual_so_far = xp.cumsum(usual_volume, axis=1)
    floor = 0.1 * usual_so_far / seen

    def relative(actual: Any, usual: Any) -> Any:
        return xp.where(floor > 0, xp.log((actual + floor + 1e-9) / (usual + floor + 1e-9)), 0)

    columns = (
        returns / scale,
        since_open / (scale * xp.sqrt(seen)),
        above_mean / (scale * xp.sqrt(seen)),
        relative(volume, usual_volume),
        relative(xp.cumsum(volume, axis=1), usual_so_far),
    )
    return xp.clip(xp.stack(columns, axis=-1), -_CLIP, _CLIP)


def _returns(xp: Any, price: Any) -> Any:
    return xp.pad(xp.log1p(xp.diff(price, axis=1) / price[:, :-1]), ((0, 0), (1, 0)))
