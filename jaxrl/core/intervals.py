"""The one confidence interval: 95%, by Student's t."""

import math
from typing import Any


def margin_of_error(residuals: Any, size: int) -> Any:
    """Half the width of the interval for a mean of `size` values, in NumPy or under `jit`.

    `residuals` is `[..., clusters]`: the deviations from the mean, summed within each of at least
    two independent clusters. With a value to each cluster, this is the usual t interval.
    """
    from scipy.special import stdtrit  # slow to load, and most programs never need it

    count = residuals.shape[-1]
    factor = float(stdtrit(count - 1, 0.975)) * math.sqrt(count / (count - 1)) / size
    return factor * (residuals**2).sum(-1) ** 0.5
