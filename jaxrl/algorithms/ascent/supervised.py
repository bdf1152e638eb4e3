"""Supervised learning in chunks of gradient steps, for beliefs and for imitation."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from jaxrl.algorithms.ascent import loop

STEPS_PER_CHUNK = 100


def count_chunks(total_steps: int) -> int:
    return loop.count_chunks(total_steps, STEPS_PER_CHUNK)


def descend(
    loss: Callable[[Any, PRNGKeyArray], Array],
    params: Any,
    optimizer_state: Any,
    optimizer: Callable[[Any], optax.GradientTransformation],
    key: PRNGKeyArray,
    *,
    learning_rate: ArrayLike,
    chunk: ArrayLike,
    total_steps: ArrayLike,
) -> tuple[Any, Any, Array]:
    """The parameters and optimiser state after chunk number `chunk`, and its mean loss.

    `loss(params, key)` draws its own batch. The rate falls to zero at `total_steps` along a cosine.
    """

    def step(carry: tuple[Any, Any, Array], number: Array, rate: Array) -> tuple[Any, Any, Array]:
        params, optimizer_state, total = carry
        value, grads = jax.value_and_grad(loss)(params, jax.random.fold_in(key, number))
        changes, optimizer_state = optimizer(rate).update(grads, optimizer_state, params)
        return optax.apply_updates(params, changes), optimizer_state, total + value

    first = chunk * STEPS_PER_CHUNK
    params, optimizer_state, total = loop.cosine_chunk(
        step,
        (params, optimizer_state, jnp.zeros(())),
        first=first,
        size=STEPS_PER_CHUNK,
        total_steps=total_steps,
        peak_rate=learning_rate,
    )
    return params, optimizer_state, total / jnp.minimum(STEPS_PER_CHUNK, total_steps - first)
