"""A made-up market, for when no data is given."""

import numpy as np

from jaxrl.core.checks import check_count, check_number
from jaxrl.envs.saoe.market import Market, check_size

_DAILY_VOLATILITY = 0.02
_MEMORY = 0.25  # of drift and of volume, as a share of the day


def synthetic_market(
    seed: int = 0,
    *,
    num_instruments: int = 4,
    num_dates: int = 250,
    num_ticks: int = 240,
    momentum: float = 0.15,
) -> Market:
    """Four-hour days of random prices with about 2% volatility, and U-shaped, persistent volume.

    `momentum` is the deviation of a hidden, slowly changing drift, in units of a bar's noise when
    bars last a minute. It gives a policy something to find; real markets offer far less. With 0, no
    schedule can gain from prices.
    """
    check_count("seed", seed, low=0)
    check_count("num_instruments", num_instruments)
    check_count("num_dates", num_dates)
    check_count("num_ticks", num_ticks, high=4 * 3600)
    check_number("momentum", momentum, high=1)
    days = num_instruments * num_dates
    check_size(days, num_ticks)
    random = np.random.default_rng(seed)

    def noise(*shape: int) -> np.ndarray:
        return random.standard_normal(shape, np.float32)

    def persistent() -> np.ndarray:
        kept, series = np.exp(-1 / (_MEMORY * num_ticks)), noise(num_ticks, days)
        for tick in range(1, num_ticks):
            series[tick] = kept * series[tick - 1] + np.sqrt(1 - kept**2) * series[tick]
        return series.T

    deviation = _DAILY_VOLATILITY / np.sqrt(num_ticks) * np.exp(0.25 * noise(days, 1))
    drift = momentum * np.sqrt(240 / num_ticks) * persistent()
    walk = np.cumsum(deviation * (drift + noise(days, num_ticks)), axis=1)
    # Each day opens near the last close, pulled toward 50 so that no price drifts off.
    closes, opens = (
        walk[:, -1].reshape(num_instruments, num_dates),
        np.zeros((num_instruments, num_dates)),
    )
    for date in range(1, num_dates):
        opens[:, date] = 0.99 * (opens[:, date - 1] + closes[:, date - 1])
    profile = 1 + 2 * np.linspace(-1, 1, num_ticks) ** 2
    activity = np.exp(0.4 * persistent() + 0.3 * noise(days, num_ticks))
    dates = np.busday_offset(np.datetime64("2020-01-01"), np.arange(num_dates))
    return Market.from_arrays(
        50 * np.exp(opens.reshape(days, 1) + walk),
        np.round(5e6 * profile / profile.sum() * activity),
        date=np.tile(dates, num_instruments),
        instrument=np.repeat([f"synthetic-{n + 1}" for n in range(num_instruments)], num_dates),
        time=10 * 3600 + 4 * 3600 // num_ticks * np.arange(num_ticks),
    ).replace(synthetic=True)
