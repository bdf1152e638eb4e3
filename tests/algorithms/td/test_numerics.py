import jax
import numpy as np
import pytest

from jaxrl.algorithms.td import numerics


@pytest.mark.parametrize("size", [1, 7, 8, 9, 1003])
def test_products_are_exact_for_whole_numbers_at_any_length(size):
    rows = np.random.default_rng(size).integers(-9, 10, (3, size)).astype(np.float32)
    pair, vector = rows[:2], rows[2]
    np.testing.assert_array_equal(jax.jit(numerics.dot_pair)(pair, vector), pair @ vector)
    np.testing.assert_array_equal(jax.jit(jax.vmap(numerics.total))(rows), rows.sum(1))
