"""The half spread in basis points, with an interval clustered by date."""

import numpy as np
from numpy.typing import ArrayLike

from jaxrl.analysis.estimates import Estimate, estimate_mean
from jaxrl.envs.saoe import Market
from jaxrl.envs.saoe.state import BASIS_POINTS


def quoted(bid: ArrayLike, ask: ArrayLike, dates: ArrayLike) -> Estimate:
    """The mean over the quotes `[n]` that have both sides and are not crossed."""
    bid, ask = np.asarray(bid, float), np.asarray(ask, float)
    sound = (bid > 0) & (ask >= bid)
    bid, ask = bid[sound], ask[sound]
    return estimate_mean(BASIS_POINTS * (ask - bid) / (ask + bid), np.asarray(dates)[sound])


def implied(market: Market) -> Estimate:
    """Roll (1984): closes that bounce between bid and ask make successive returns oppose.

    The half spread is `sqrt(-mean(r[t] * r[t - 1]))`, and 0 where that mean is positive. It is
    noisy if prices move far more in a bar than the spread, and a trend within bars lowers it.
    """
    traded = np.asarray(market.volume) > 0
    day = np.nonzero(traded)[0]
    returns = BASIS_POINTS * np.diff(np.log(np.asarray(market.price, float)[traded]))
    same_day = day[2:] == day[:-2]
    products = (returns[1:] * returns[:-1])[same_day]
    squared = estimate_mean(-products, np.asarray(market.date)[day[2:][same_day]])
    return Estimate(*np.sqrt(np.maximum(squared, 0)).tolist())
