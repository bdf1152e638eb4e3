"""The one loop of gradient steps: in chunks, at a rate that falls to zero along a cosine."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from jaxrl.core.pytree import Tree


def cosine_chunk(
    step: Callable[[Tree, Array, Array], Tree],
    carry: Tree,
    *,
    first: ArrayLike,
    size: int,
    total_steps: ArrayLike,
    peak_rate: ArrayLike,
) -> Tree:
    """`carry` after `step(carry, number, rate)` for up to `size` steps from `first`.

    The bounds may be traced, so that all the chunks of a run share one compilation.
    """

    def at_its_rate(number: Array, carry: Tree) -> Tree:
        return step(carry, number, peak_rate * (1 + jnp.cos(jnp.pi * number / total_steps)) / 2)

    return jax.lax.fori_loop(first, jnp.minimum(first + size, total_steps), at_its_rate, carry)


def count_chunks(total_steps: int, size: int) -> int:
    return -(-total_steps // size)
