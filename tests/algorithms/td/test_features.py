"""Tile coding and scaling."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxrl.algorithms import td
from tests.algorithms.td.streams import one_hot

LOW, HIGH = [0.0, -1.0], [1.0, 1.0]
JOINT = td.Tilings(resolution=3, count=2)


@pytest.fixture(scope="module")
def coder():
    return td.TileCoder.from_ranges(
        LOW, HIGH, JOINT, td.Tilings(resolution=4, count=1, independent=True)
    )


@given(inputs=st.tuples(*[st.floats(width=32, allow_nan=False, allow_infinity=False)] * 2))
def test_each_tiling_has_one_tile_and_the_edges_take_the_rest(coder, inputs):
    indices = coder(np.array(inputs))
    np.testing.assert_array_equal(np.digitize(indices, [0, 9, 18, 22, 26, 27]), [1, 2, 3, 4, 5])
    np.testing.assert_array_equal(coder.dense(np.array(inputs)), one_hot(indices, 27))
    if inputs[0] > 1 and inputs[1] < -2:
        np.testing.assert_array_equal(indices, [2, 11, 21, 22, 26])


@pytest.mark.parametrize("missing", [np.nan, np.inf])
def test_a_missing_input_switches_off_its_own_tilings(coder, missing):
    np.testing.assert_array_equal(coder(np.array([missing, 0.9])), [-1, -1, -1, 25, 26])
    assert coder.dense(np.array([missing, 0.9])).sum() == 2


def test_murmur_hashes_long_keys_and_many_tilings():
    """Against RLPark's own output: keys of six bytes, and tiling numbers that wrap."""
    tilings = td.Tilings(resolution=7, count=300)
    coder = td.TileCoder.from_ranges(
        np.zeros(5), np.ones(5), tilings, bias=False, hashing="murmur", hash_size=2**31 - 3, seed=-7
    )
    indices = coder(np.array([0.11, 0.33, 0.52, 0.74, 0.97]))
    np.testing.assert_array_equal(
        indices[np.array([0, 1, 127, 128, 254, 299])],
        [114410716, 936495027, 1894275142, 495589699, 1609611111, 540403035],
    )


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((LOW, [1.0, -1.0], JOINT), {}, "input 1 needs a finite range"),
        ((LOW, [1.0], JOINT), {}, "an entry per input"),
        ((LOW, HIGH), {}, "one or more td.Tilings"),
        ((LOW, HIGH, td.Tilings(resolution=3, count=1, inputs=[2])), {}, "each of inputs must"),
        ((np.zeros(20), np.ones(20), JOINT), {}, "use hashing"),
        ((LOW, HIGH, JOINT), {"hashing": "unh"}, "hash_size must be a whole number"),
        ((LOW, HIGH, JOINT), {"hash_size": 8}, "hash_size needs hashing"),
        ((LOW, HIGH, td.Tilings(resolution=300, count=1)), {"hashing": "murmur"}, "1 to 256"),
    ],
)
def test_a_bad_coder_is_refused(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        td.TileCoder.from_ranges(*arguments, **options)


def test_a_scaler_is_the_same_online_and_ignores_bad_values():
    samples = np.random.default_rng(0).normal([0, 1e3, 0.1], [1e-6, 50, 0], (50, 3))
    samples[3, 0], samples[9, 1] = np.nan, np.inf
    online = td.Scaler.empty(3)
    for row in samples:
        online = online.update(row)
    finite = np.ma.masked_invalid(samples)
    for scaler in (online, td.Scaler.fit(samples)):
        np.testing.assert_array_equal(scaler.count, [49, 49, 50])
        np.testing.assert_allclose([scaler.low, scaler.high], [finite.min(0), finite.max(0)], 1e-6)
        scores = np.asarray(scaler.standardize(samples))
        expected = ((finite - finite.mean(0)) / finite.std(0)).filled(np.nan)
        np.testing.assert_allclose(scores[:, :2], expected[:, :2], atol=1e-4)
        assert not scores[:, 2].any()
    lengths = (np.asarray(online.features(samples[10:])) ** 2).sum(1)
    np.testing.assert_allclose(lengths, 0.3**2 + (scores[10:] ** 2).sum(1) / 2, rtol=1e-4)
