"""New days that take their past from an earlier market: usual volume, volatility and features."""

from typing import Any

import jax
import numpy as np

from jaxrl.envs.saoe import features
from jaxrl.envs.saoe.market import Market

_STANDARD = len(features.NAMES)


def with_history(market: Market, earlier: Market) -> Market:
    """`market` as if each instrument's last days in `earlier` had come before its own first one."""
    market, earlier = jax.device_get((market, earlier))
    rows = _rows_before(market, earlier)
    if not len(rows):
        return jax.device_put(market)
    width = max(market.max_ticks, int(earlier.num_ticks[rows].max()))

    def both(name: str) -> Any:
        old, new = getattr(earlier, name), getattr(market, name)
        if old is None or new is None:
            return None
        if new.ndim == 1:
            return np.concatenate([old[rows], new])
        whole = np.zeros((len(rows) + len(new), width, *new.shape[2:]), new.dtype)
        whole[: len(rows), : old.shape[1]] = old[rows, :width]
        whole[len(rows) :, : new.shape[1]] = new
        return whole

    suspended = both("suspended")
    instrument = np.concatenate([_counterparts(market, earlier)[rows], market.instrument])
    joined = Market.from_arrays(
        np.where(suspended, np.nan, both("price")),
        both("volume"),
        num_ticks=both("num_ticks"),
        date=both("date"),
        # A suspended day is filed under a made-up instrument, so that no later day takes its usual
        # volume from it.
        instrument=np.where(suspended.all(1) & (both("previous") < 0), -1 - instrument, instrument),
        time=both("time"),
    )
    joined = jax.device_get(joined)
    seen, own = both("features"), np.s_[len(rows) :, : market.max_ticks]
    if market.feature_names[:_STANDARD] == features.NAMES:
        seen[len(rows) :, :, :_STANDARD] = joined.features[len(rows) :]
    previous, yesterday = joined.previous[own[0]], market.features_prev
    if yesterday is None:
        yesterday = seen[previous, : market.max_ticks] * (previous >= 0)[:, None, None]
    has_change = np.asarray(market.change).any(1, keepdims=True)
    market = market.replace(
        usual_volume=joined.usual_volume[own],
        volatility=joined.volatility[own[0]],
        features=seen[own],
        features_prev=yesterday,
        change=np.where(has_change, market.change, joined.change[own]),
    )
    return jax.device_put(market)


def _counterparts(market: Market, earlier: Market) -> np.ndarray:
    """For each day of `earlier`, its instrument's number in `market`, or -1."""
    names, others = market.instrument_names, earlier.instrument_names
    # A file that names no instrument gives its own name to the one that it has.
    if len(names) == len(others) == 1 and (market.anonymous or earlier.anonymous):
        return np.zeros(earlier.num_days, int)
    numbers = {name.casefold(): number for number, name in enumerate(names)}
    numbers |= {name: number for number, name in enumerate(names)}
    found = [numbers.get(name, numbers.get(name.casefold(), -1)) for name in others]
    return np.array(found)[earlier.instrument]


def _rows_before(market: Market, earlier: Market) -> np.ndarray:
    """The rows of `earlier` with each instrument's last traded days before `market` begins."""
    counterparts, rows = _counterparts(market, earlier), [np.zeros(0, int)]
    traded, dates = ~np.asarray(earlier.suspended).all(1), np.asarray(earlier.date)
    for number in np.unique(market.instrument):
        first = market.date[market.instrument == number].min()
        before = np.flatnonzero((counterparts == number) & traded & (dates < first))
        rows.append(before[dates[before].argsort()][-features.LOOKBACK_DAYS :])
    return np.concatenate(rows)
