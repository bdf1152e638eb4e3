import jax
import numpy as np
from scipy.stats import norm

from jaxrl.analysis import tally


def test_the_tally_gives_exact_answers_for_known_functions():
    normals = np.random.default_rng(0).normal(size=(20_000, 2)).astype(np.float32)
    first, second = normals.T
    outputs = np.stack([1e3 + 3 * first - 4 * second, first**2, np.exp(second), 0 * first + 7], 1)
    sums, add = tally.empty(2, 4), jax.jit(tally.add)
    for start in range(0, 20_000, 300):
        chosen = np.arange(start, start + 300)
        rows = chosen.clip(max=19_999)
        sums = add(sums, normals[rows], outputs[rows], chosen < 20_000)
    sums = jax.device_get(sums)

    levels = [0.01, 0.25, 0.5, 0.95]
    found = tally.quantiles(sums, levels)
    errors = abs(found - np.quantile(outputs, levels, axis=0).T)
    assert (errors <= 0.006 * outputs.std(0)[:, None]).all()
    np.testing.assert_allclose(found[0], 1e3 + 5 * norm.ppf(levels), atol=0.3)
    np.testing.assert_allclose(tally.means(sums), outputs.mean(0, dtype=float), rtol=1e-5)

    shares, correlations = tally.sensitivities(sums)
    np.testing.assert_allclose(shares[:, :2], [[0.36, 1], [0.64, 0]], atol=0.015)
    np.testing.assert_allclose(correlations[:, 0], [0.6, -0.8], atol=0.015)
    assert np.isnan(shares[:, 3]).all()
