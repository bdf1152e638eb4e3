"""The benchmark's NumPy baseline does the same work as the learners."""

import numpy as np
import pytest

from experiments.benchmarks import td_numpy
from tests.algorithms.td.streams import assert_close, recorded


@pytest.mark.parametrize("name", ["dense_default", "sparse_accumulating"])
def test_it_gives_the_recorded_errors(name):
    record = recorded(name)
    learner = td_numpy.Learner(record["num_features"], record["gamma"], record["lam"])
    step = getattr(learner, name.partition("_")[0])
    errors = np.array(list(map(step, record["x"], record["reward"], record["x_next"])))
    assert_close(errors, record["td_error"], 1e-10)
