import numpy as np
import pytest
from scipy import stats

from jaxrl.analysis.estimates import estimate_mean

VALUES = np.array([1.0, 4.0, 2.0, 8.0, 5.0])


def test_without_clusters_it_is_the_t_interval():
    expected = stats.ttest_1samp(VALUES, 0).confidence_interval()
    assert estimate_mean(VALUES) == pytest.approx((4.0, *expected))


def test_copies_within_a_cluster_add_no_confidence():
    copies = estimate_mean(np.repeat(VALUES, 10), np.repeat(np.arange(5), 10))
    assert copies == pytest.approx(estimate_mean(VALUES))


def test_one_cluster_gives_no_interval():
    np.testing.assert_array_equal(estimate_mean(VALUES, np.zeros(5)), [4, np.nan, np.nan])
