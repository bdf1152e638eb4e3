import jax
import jax.numpy as jnp
import numpy as np

import jaxrl
from tests.probes import DATA


def test_matches_gymnasium(dtype):
    recorded = np.load(DATA / "cartpole" / "transitions.npz")
    env = jaxrl.make("cartpole")
    start = env.reset(jax.random.key(0))
    after = jax.vmap(lambda physics, action: env.step(start.replace(physics=physics), action))(
        jnp.asarray(recorded["before"]), recorded["action"]
    )
    assert after.physics.dtype == dtype
    tolerance = {"float32": 1e-6, "float64": 1e-14}[dtype]
    np.testing.assert_allclose(after.physics, recorded["after"], atol=tolerance, rtol=0)
    np.testing.assert_array_equal(after.terminated, recorded["terminated"])
    np.testing.assert_array_equal(after.reward, recorded["reward"])
