import jax
import numpy as np
import pytest

from jaxrl.core.fusion import MOST_UNROLLED, fence, sum_rows


def test_a_fence_changes_no_number_and_no_slope():
    values = np.array([[0, -1.5, 1e-30], [np.inf, np.nan, 3e38]], np.float32)
    np.testing.assert_array_equal(jax.jit(jax.vmap(fence))(values), values)
    np.testing.assert_array_equal(jax.grad(lambda x: fence(x).sum())(values[0]), 1)


@pytest.mark.parametrize("rows", [1, 3, MOST_UNROLLED + 1])
def test_rows_are_summed_with_their_slopes(rows):
    matrix = np.arange(2.0 * rows).reshape(rows, 2)
    np.testing.assert_array_equal(sum_rows(matrix), matrix.sum(0))
    slopes = jax.grad(lambda x: sum_rows(x) @ np.array([2.0, 5.0]))(matrix)
    np.testing.assert_array_equal(slopes, [[2, 5]] * rows)
