import jax
import numpy as np
import pytest
from jax.test_util import check_grads

from jaxrl.physics.rigid import symmetric


@pytest.mark.parametrize("size", [1, 4])
def test_a_solution_is_numpys_and_has_two_derivatives(size, float64):
    random = np.random.default_rng(0)
    root, right = random.normal(size=(3, size, size)), random.normal(size=(3, size, 1))
    matrix = root @ root.mT + np.eye(size)
    whole = np.concatenate([matrix, right], 2)
    system = whole[:, *symmetric.entries(size)].T
    solve = jax.jit(lambda system: symmetric.solve(symmetric.rows_of(system, size)))
    np.testing.assert_array_equal(symmetric.columns_of(system, size), whole.T)
    np.testing.assert_allclose(solve(system).T, np.linalg.solve(matrix, right)[..., 0], atol=1e-12)
    check_grads(solve, (system,), order=2, modes=["rev"])
