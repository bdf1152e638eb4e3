import jax
import jax.numpy as jnp
import numpy as np

from jaxrl.core.compiling import jit_once


def test_a_function_that_runs_once_still_works_under_every_transformation():
    power, x = jit_once(lambda x, exponent: x**exponent, "exponent"), jnp.float32(3)
    assert power(x, 2) == jax.jit(lambda: power(x, 2))() == 9
    assert jax.eval_shape(lambda: power(x, 2)).shape == ()
    assert jax.grad(lambda x: power(x, 2))(x) == 6
    np.testing.assert_array_equal(jax.vmap(lambda x: power(x, 3))(jnp.arange(3)), [0, 1, 8])
