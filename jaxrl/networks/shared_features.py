"""A first layer for observations of which a part is the same for every player."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree

HIDDEN_INIT = nn.initializers.orthogonal(math.sqrt(2))


class SharedFeatureDense(nn.Module):
    """A dense layer over all leaves of an observation, each `[time, envs, seats or 1, ...]`.

    It equals a dense layer on the broadcast and concatenated leaves, but multiplies those with a
    seat axis of 1 once, not once per seat.
    """

    features: int
    use_bias: bool = True

    @nn.compact
    def __call__(self, observation: PyTree[Array]) -> Float[Array, "time envs seats features"]:
        leaves = [
            leaf.reshape(*leaf.shape[:3], -1).astype(float) for leaf in jax.tree.leaves(observation)
        ]
        seats = max(leaf.shape[2] for leaf in leaves)
        own = [leaf for leaf in leaves if leaf.shape[2] == seats]
        shared = [leaf for leaf in leaves if leaf.shape[2] < seats]
        output = dense(self.features, "own", self.use_bias)(jnp.concatenate(own, -1))
        if shared:
            output += dense(self.features, "shared", use_bias=False)(jnp.concatenate(shared, -1))
        return output


def dense(
    features: int, name: str, use_bias: bool = True, init: nn.initializers.Initializer = HIDDEN_INIT
) -> nn.Dense:
    """A dense layer with an orthogonal kernel, of JAX's default float type."""
    return nn.Dense(
        features, use_bias, kernel_init=init, param_dtype=float, dot_general=_flat_dot, name=name
    )


def _flat_dot(inputs: Array, kernel: Array, *_: Any, precision: Any = None, **__: Any) -> Array:
    # With one batch axis, XLA's CPU backend makes fewer transposed copies for the gradient.
    product = jnp.matmul(inputs.reshape(-1, inputs.shape[-1]), kernel, precision=precision)
    return product.reshape(*inputs.shape[:-1], -1)
