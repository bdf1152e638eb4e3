import jax
import numpy as np
import pytest

from jaxrl.core.fusion import MOST_UNROLLED, fence, in_one_loop, sum_rows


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


@pytest.mark.parametrize("batch", [2, 64])
def test_one_loop_gives_each_row_its_own_numbers_and_slopes(batch):
    columns = np.random.default_rng(0).uniform(1, 2, (5, batch)).astype(np.float32)
    shared = np.arange(5, dtype=np.float32)
    joined = jax.vmap(in_one_loop(lambda a, b: a * a - b), (1, None))
    np.testing.assert_allclose(jax.jit(joined)(columns, shared), columns.T**2 - shared, atol=1e-6)
    slopes = jax.grad(lambda *both: joined(*both).sum(), (0, 1))(columns, shared)
    np.testing.assert_allclose(slopes[0], 2 * columns)
    np.testing.assert_array_equal(slopes[1], -batch)
