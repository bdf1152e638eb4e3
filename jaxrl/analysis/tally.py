"""Quantiles and sensitivities of a stream of draws, in memory that does not grow with it."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int

# Bins are even in the arcsinh of a standardised output: fine in the bulk, yet far-reaching.
_BINS, _REACH = 4096, 12.0
_DEGREE = 3  # of the polynomial in each input that is fitted to each output


class Tally(struct.PyTreeNode):
    """Sums over draws. Outputs are standardised by the first batch, which keeps float32 enough."""

    count: Int[Array, ""]
    center: Float[Array, " outputs"]
    scale: Float[Array, " outputs"]
    least: Float[Array, " outputs"]
    most: Float[Array, " outputs"]
    histogram: Int[Array, "outputs bins"]
    squares: Float[Array, " outputs"]
    gram: Float[Array, "terms terms"]  # the terms are 1, then the polynomials of each input
    products: Float[Array, "terms outputs"]


class Sensitivities(NamedTuple):
    """Both are `[inputs, outputs]`, and NaN for an output that does not vary."""

    variance_share: np.ndarray  # the first-order Sobol index
    correlation: np.ndarray


def empty(inputs: int, outputs: int) -> Tally:
    terms, zeros = 1 + _DEGREE * inputs, jnp.zeros(outputs)
    return Tally(
        count=jnp.zeros((), int),
        center=zeros,
        scale=zeros,
        least=zeros + jnp.inf,
        most=zeros - jnp.inf,
        histogram=jnp.zeros((outputs, _BINS), jnp.int32),
        squares=zeros,
        gram=jnp.zeros((terms, terms)),
        products=jnp.zeros((terms, outputs)),
    )


def add(
    tally: Tally,
    normals: Float[Array, "draws inputs"],
    outputs: Float[Array, "draws outputs"],
    counted: Bool[Array, " draws"],
) -> Tally:
    """`tally` with the draws that are `counted`. Inputs must be independent standard normals."""
    first, kept = tally.count == 0, counted[:, None]
    center = jnp.where(first, outputs.mean(0, where=kept), tally.center)
    spread = jnp.maximum(outputs.std(0, where=kept), 1e-3 * abs(center) + 1e-9)
    scale = jnp.where(first, spread, tally.scale)
    standard = jnp.where(kept, (outputs - center) / scale, 0)
    bins = jnp.clip((jnp.arcsinh(standard) / _REACH + 1) * _BINS / 2, 0, _BINS - 1).astype(int)
    hermite = jnp.stack([normals, normals**2 - 1, normals**3 - 3 * normals], axis=-1)
    terms = jnp.column_stack([jnp.ones(len(normals)), hermite.reshape(len(normals), -1)]) * kept
    return Tally(
        count=tally.count + counted.sum(),
        center=center,
        scale=scale,
        least=jnp.minimum(tally.least, outputs.min(0, where=kept, initial=jnp.inf)),
        most=jnp.maximum(tally.most, outputs.max(0, where=kept, initial=-jnp.inf)),
        histogram=tally.histogram.at[jnp.arange(len(center)), bins].add(kept.astype(jnp.int32)),
        squares=tally.squares + (standard**2).sum(0),
        gram=tally.gram + jnp.matmul(terms.T, terms, precision="highest"),
        products=tally.products + jnp.matmul(terms.T, standard, precision="highest"),
    )


def means(tally: Tally) -> Float[np.ndarray, " outputs"]:
    return np.asarray(tally.center + tally.scale * tally.products[0] / tally.count, float)


def quantiles(tally: Tally, levels: Sequence[float]) -> Float[np.ndarray, "outputs levels"]:
    """Each lies in the right bin, whose width is 0.6% of the deviation, and more in far tails."""
    edges = np.sinh(np.linspace(-_REACH, _REACH, _BINS + 1))
    below = np.pad(np.cumsum(np.asarray(tally.histogram), axis=1), ((0, 0), (1, 0)))
    ranks = int(tally.count) * np.array(levels)
    standard = np.array([np.interp(ranks, counts, edges) for counts in below])
    center, scale, least, most = (
        np.asarray(x, float)[:, None] for x in (tally.center, tally.scale, tally.least, tally.most)
    )
    return np.clip(center + scale * standard, least, most)


def sensitivities(tally: Tally) -> Sensitivities:
    """From a least-squares fit of each output as a sum of one cubic for each input."""
    gram, products, squares = (
        np.asarray(x, float) / int(tally.count) for x in (tally.gram, tally.products, tally.squares)
    )
    covariance = gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:])
    with_outputs = products[1:] - np.outer(gram[0, 1:], products[0])
    varies = np.asarray(tally.most - tally.least > 1e-5 * abs(tally.center))
    variance = np.where(varies, squares - products[0] ** 2, np.nan)
    fit = np.linalg.lstsq(covariance, with_outputs)[0]
    blocks = [slice(first, first + _DEGREE) for first in range(0, len(fit), _DEGREE)]
    explained = np.array([(fit[own] * (covariance[own, own] @ fit[own])).sum(0) for own in blocks])
    deviations = np.sqrt(covariance.diagonal()[::_DEGREE, None] * variance)
    shares = np.minimum(explained / variance, 1)  # few draws make inputs correlate by chance
    return Sensitivities(shares, with_outputs[::_DEGREE] / deviations)
