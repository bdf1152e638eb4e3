"""Robust fits of `amplitude * tanh(slope * (x - center) / 2) + level`, many at once.

The cost has several minima and long flat valleys. But given slope and centre, it is convex in the
other two. So the best few points of a grid start a damped Newton search, in which amplitude and
level are solved for anew after each step.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

Parameters = Float[np.ndarray, "4 fits"]  # amplitude, slope, center, level

_SLOPES = (1.0, 6.0, 20.0)
_CENTERS = (-0.4, 0.0, 0.15, 0.3, 0.43, 0.57, 0.7, 0.85, 1.0, 1.4)
_MAX_STEPS = 60
_TOLERANCE = 1e-10  # a search ends at a step that gains less than this share of the cost


class Samples(NamedTuple):
    """The samples of all fits, end to end: `counts` says how many each has, at least one.

    `trust` multiplies a sample's residual.
    """

    x: np.ndarray
    y: np.ndarray
    trust: np.ndarray
    counts: np.ndarray

    def reduce(self, values: np.ndarray, operation: np.ufunc = np.add) -> np.ndarray:
        """From `[..., samples]` to `[..., fits]`."""
        return operation.reduceat(values, np.cumsum(self.counts) - self.counts, axis=-1)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """From `[..., fits]` to `[..., samples]`."""
        return values.repeat(self.counts, axis=-1)

    def only(self, fits: np.ndarray) -> "Samples":
        kept = self.spread(fits)
        return Samples(self.x[kept], self.y[kept], self.trust[kept], self.counts[fits])


def curve(parameters: np.ndarray, x: np.ndarray) -> np.ndarray:
    amplitude, slope, center, level = parameters
    return amplitude * np.tanh(slope * (x - center) / 2) + level


def fit_curves(
    samples: Samples, max_change: float, outlier_scale: float
) -> tuple[Parameters, np.ndarray]:
    """The parameters and the cost of each fit.

    The cost is quadratic in residuals below `outlier_scale`, and linear beyond. `max_change`
    bounds the level, and the amplitude, which also stays within the range of the samples.
    """
    span = samples.reduce(samples.y, np.maximum) - samples.reduce(samples.y, np.minimum)
    limit = np.clip(span, max_change / 500, max_change) / outlier_scale
    max_level = max_change / outlier_scale
    samples = samples._replace(y=samples.y / outlier_scale)

    starts = [_best_center(samples, slope, limit, max_level) for slope in _SLOPES]
    copies = Samples(*(np.tile(field, len(starts)) for field in samples))
    parameters, cost = _search(copies, np.hstack(starts), np.tile(limit, len(starts)), max_level)
    best = cost.reshape(len(starts), -1).argmin(0) * len(limit) + np.arange(len(limit))
    units = np.array([[outlier_scale], [1], [1], [outlier_scale]])
    return parameters[:, best] * units, cost[best] * outlier_scale**2


def _best_center(samples: Samples, slope: float, limit: np.ndarray, max_level: float) -> Parameters:
    centers = np.array(_CENTERS)[:, None]
    shape = np.tanh(slope * (samples.x - centers) / 2)
    residual = np.zeros_like(shape)
    for _ in range(3):
        weight = samples.trust**2 / np.sqrt(1 + residual**2)
        amplitude, level = _solve_linear(samples, shape, samples.y, weight, limit, max_level)
        residual = _residual(samples, shape, amplitude, level)
    best = _cost(samples, residual).argmin(0), np.arange(len(limit))
    return np.stack([amplitude[best], np.full(len(limit), slope), centers[best[0], 0], level[best]])


def _search(
    samples: Samples, start: Parameters, limit: np.ndarray, max_level: float
) -> tuple[Parameters, np.ndarray]:
    parameters = start.copy()
    cost = _cost(samples, samples.trust * (curve(samples.spread(start), samples.x) - samples.y))
    damping = np.full(len(cost), 0.1)
    live = np.arange(len(cost))
    for _ in range(_MAX_STEPS):
        trial, trial_cost = _step(
            samples, parameters[:, live], damping[live], limit[live], max_level
        )
        gain = cost[live] - trial_cost
        better = gain > 0
        parameters[:, live[better]], cost[live[better]] = trial[:, better], trial_cost[better]
        damping[live] *= np.where(better, 0.2, 8)
        going = (abs(gain) > _TOLERANCE * cost[live] + 1e-16) & (damping[live] < 1e6)
        if not going.any():
            break
        samples, live = samples.only(going), live[going]
    return parameters, cost


def _step(
    samples: Samples,
    parameters: Parameters,
    damping: np.ndarray,
    limit: np.ndarray,
    max_level: float,
) -> tuple[Parameters, np.ndarray]:
    amplitude, slope, center, level = samples.spread(parameters)
    shape = np.tanh(slope * (samples.x - center) / 2)
    residual = samples.trust * (amplitude * shape + level - samples.y)
    rate = amplitude * (1 - shape**2) / 2
    jacobian = samples.trust * np.stack(
        [shape, rate * (samples.x - center), -rate * slope, np.ones_like(shape)]
    )
    softness = 1 / np.sqrt(1 + residual**2)
    gradient = samples.reduce(jacobian * (residual * softness))
    # More damping blends the cost's curvature toward an upper bound, whose steps cannot overshoot.
    share = samples.spread(damping / (1 + damping))
    curvature = softness * (share + (1 - share) * softness**2)
    hessian = samples.reduce(jacobian[:, None] * (jacobian * curvature))

    # A parameter is held at its bound if the gradient would push it beyond.
    low = np.array([[0], [0.1], [-5], [-max_level]])
    high = np.stack(np.broadcast_arrays(limit, 20, 5, max_level))
    free = ~np.where(gradient > 0, parameters <= low, parameters >= high)
    hessian *= free * free[:, None]
    diagonal = np.einsum("iif->if", hessian)
    diagonal *= 1 + 1e-12
    # Damp a change of the slope relative to the slope, and of the centre to the curve's width.
    scales = np.stack([1 / parameters[1], parameters[1] / 2])
    diagonal[1:3] += damping * samples.reduce(residual**2 * softness) * scales**2
    diagonal += 1e-200 + ~free
    change = np.linalg.solve(hessian.T, (gradient * free).T[..., None])[..., 0].T
    amplitude, slope, center, level = np.clip(parameters - change, low, high)

    shape = np.tanh(samples.spread(slope) * (samples.x - samples.spread(center)) / 2)
    weight = samples.trust**2 * curvature
    target = samples.y + residual / np.maximum(samples.trust, 1e-150) * (1 - softness / curvature)
    amplitude, level = _solve_linear(samples, shape, target, weight, limit, max_level)
    cost = _cost(samples, _residual(samples, shape, amplitude, level))
    return np.stack([amplitude, slope, center, level]), cost


def _solve_linear(
    samples: Samples,
    shape: np.ndarray,
    target: np.ndarray,
    weight: np.ndarray,
    limit: np.ndarray,
    max_level: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Amplitude and level within their bounds, by weighted least squares."""
    total = samples.reduce(weight)
    mean_shape, mean_target = (samples.reduce(weight * x) / total for x in (shape, target))
    centered = shape - samples.spread(mean_shape)
    variance, covariance = (
        samples.reduce(weight * centered * x) / total for x in (centered, target)
    )
    amplitude = np.clip(covariance / (variance + 1e-24), 0, limit)
    free_level = mean_target - amplitude * mean_shape
    level = np.clip(free_level, -max_level, max_level)
    held = (covariance + mean_shape * (mean_target - level)) / (variance + mean_shape**2 + 1e-24)
    amplitude = np.where(level == free_level, amplitude, np.clip(held, 0, limit))
    return amplitude, np.clip(mean_target - amplitude * mean_shape, -max_level, max_level)


def _residual(
    samples: Samples, shape: np.ndarray, amplitude: np.ndarray, level: np.ndarray
) -> np.ndarray:
    return samples.trust * (samples.spread(amplitude) * shape + samples.spread(level) - samples.y)


def _cost(samples: Samples, residual: np.ndarray) -> np.ndarray:
    return samples.reduce(residual**2 / (np.sqrt(1 + residual**2) + 1))
