"""Means with confidence intervals."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxrl.core.intervals import margin_of_error


class Estimate(NamedTuple):
    """A mean and its 95% confidence interval, which is NaN with fewer than two clusters."""

    mean: float
    low: float
    high: float


def estimate_mean(
    values: ArrayLike, clusters: ArrayLike | None = None, weights: ArrayLike | None = None
) -> Estimate:
    """The mean of `values`, `[n]`, of which those that share a label in `clusters` may correlate.

    The standard error is the cluster-robust one, with Student's t on one degree of freedom fewer
    than there are clusters. With no labels, that is the usual t interval. Any `weights` are `[n]`.
    """
    sample = np.asarray(values, float)
    if not sample.size:
        return Estimate(math.nan, math.nan, math.nan)
    labels = np.arange(sample.size) if clusters is None else np.asarray(clusters)
    shares = np.ones(sample.size) if weights is None else np.asarray(weights, float)
    shares = shares / shares.mean()
    mean = float((shares * sample).mean())
    residuals = np.bincount(np.unique(labels, return_inverse=True)[1], shares * (sample - mean))
    if len(residuals) < 2:
        return Estimate(mean, math.nan, math.nan)
    margin = float(margin_of_error(residuals, sample.size))
    return Estimate(mean, mean - margin, mean + margin)


def lower_bound(lead: Estimate) -> float:
    """The lower end of the lead's interval. A single cluster gives none, so then the mean."""
    return lead.mean if math.isnan(lead.low) else lead.low
