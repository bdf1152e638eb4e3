import numpy as np
import pytest

from experiments.benchmarks.bridge import open_spiel_samples
from tests.envs.bridge.games import recorded


def test_the_open_spiel_baseline_makes_the_same_arrays():
    pytest.importorskip("pyspiel", reason="needs OpenSpiel: pip install '.[dev]'")
    data = recorded("belief")
    rows = np.flatnonzero(data["kind"] == 0)[:100]
    samples = open_spiel_samples([row[row >= 0].tolist() for row in data["trajectories"][rows]])
    assert len(samples) == 4
    for name, values in samples.items():
        np.testing.assert_array_equal(values, data[name][rows], name)
