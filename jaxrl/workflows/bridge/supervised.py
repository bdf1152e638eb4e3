"""Supervised learning in chunks of gradient steps, for beliefs and for imitation."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from jaxrl.algorithms.ppo.state import OptimizerFactory

STEPS_PER_CHUNK = 100


def count_chunks(total_steps: int) -> int:
    return -(-total_steps // STEPS_PER_CHUNK)


def descend(
    loss: Callable[[Any, PRNGKeyArray], Array],
    params: Any,
    optimizer_state: Any,
    optimizer: OptimizerFactory,
    key: PRNGKeyArray,
    *,
    learning_rate: ArrayLike,
    chunk: ArrayLike,
    total_steps: ArrayLike,
) -> tuple[Any, Any, Array]:
    """The parameters and optimiser state after chunk number `chunk`, and its mean loss.

    `loss(params, key)` draws its own batch. The rate falls to zero at `total_steps` along a cosine.
    """

    def step(number: Array, carry: tuple[Any, Any, Array]) -> tuple[Any, Any, Array]:
        params, optimizer_state, total = carry
        value, grads = jax.value_and_grad(loss)(params, jax.random.fold_in(key, number))
        rate = learning_rate * (1 + jnp.cos(jnp.pi * number / total_steps)) / 2
        changes, optimizer_state = optimizer(rate).update(grads, optimizer_state, params)
        return optax.apply_updates(params, changes), optimizer_state, total + value

    first = chunk * STEPS_PER_CHUNK
    last = jnp.minimum(first + STEPS_PER_CHUNK, total_steps)
    start = params, optimizer_state, jnp.zeros(())
    params, optimizer_state, total = jax.lax.fori_loop(first, last, step, start)
    return params, optimizer_state, total / (last - first)
