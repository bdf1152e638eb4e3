import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxrl.algorithms.ascent import loop


@pytest.mark.parametrize("size", [3, 10])
def test_chunks_take_each_step_once_at_the_rate_of_a_cosine(size):
    rates = jnp.zeros(12)
    for chunk in range(loop.count_chunks(7, size)):
        rates = loop.cosine_chunk(
            lambda rates, number, rate: rates.at[number].add(rate),
            rates,
            first=chunk * size,
            size=size,
            total_steps=7,
            peak_rate=0.5,
        )
    np.testing.assert_allclose(rates, optax.cosine_decay_schedule(0.5, 7)(np.arange(12)), atol=1e-7)
