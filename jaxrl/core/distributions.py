"""Masked distributions over actions. Build them with `Space.distribution`."""

import functools
from typing import Protocol

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, PRNGKeyArray

# Finite, since -inf gives NaN gradients, and far enough from overflow to be summed and scaled.
ILLEGAL_LOGIT = -1e30


class Distribution(Protocol):
    """A batch of distributions. `log_prob` and `entropy` are in nats, summed over the action."""

    def sample(self, key: PRNGKeyArray) -> Array: ...

    def from_noise(self, noise: Array) -> Array:
        """The sample that `noise`, from `Space.noise`, stands for."""

    def mode(self) -> Array: ...

    def log_prob(self, action: Array) -> Float[Array, "..."]: ...

    def entropy(self) -> Float[Array, "..."]: ...


class Categorical(struct.PyTreeNode):
    """Independent choices, for actions of shape `[*batch, *action]`.

    `logits` is `[rows, choices, entries]`, already masked. XLA's CPU kernels are fastest at this
    low rank, so the batch is flattened into rows.
    """

    logits: Float[Array, "rows choices entries"]
    shape: tuple[int, ...] = struct.field(pytree_node=False)
    action_rank: int = struct.field(pytree_node=False)

    def sample(self, key: PRNGKeyArray) -> Array:
        return self.from_noise(jax.random.uniform(key, self.shape))

    def from_noise(self, noise: Array) -> Array:
        # Inverting the CDF takes one random number per action, where Gumbel takes one per choice.
        _, weights, total = self._softmax()
        before = jnp.cumsum(jnp.pad(weights[:, :-1], ((0, 0), (1, 0), (0, 0))), 1)
        reached = before <= (noise.reshape(total.shape) * total)[:, None]
        # Rounding in the sums must never select a choice of zero weight.
        return jnp.where(reached & (weights > 0), self._choices(), 0).max(1).reshape(self.shape)

    def mode(self) -> Array:
        return self.logits.argmax(1).reshape(self.shape)

    def log_prob(self, action: Array) -> Array:
        action = jnp.asarray(action)
        if action.ndim > len(self.shape):
            return jax.vmap(self.log_prob)(action)
        shifted, _, total = self._softmax()
        chosen = jnp.broadcast_to(action, self.shape).reshape(total.shape)
        logit = _over_choices(jnp.where(chosen[:, None] == self._choices(), shifted, 0))
        exists = (chosen >= 0) & (chosen < shifted.shape[1])
        return self._total(jnp.where(exists, logit, ILLEGAL_LOGIT) - jnp.log(total))

    def entropy(self) -> Array:
        shifted, weights, total = self._softmax()
        # The floor keeps a logit of -inf from giving 0 * inf.
        mean = _over_choices(weights * jnp.maximum(shifted, ILLEGAL_LOGIT)) / total
        return self._total(jnp.log(total) - mean)

    def _softmax(self) -> tuple[Array, Array, Array]:
        """Logits less their maximum, the exponentials of those, and their sums."""
        shifted = self.logits - jax.lax.stop_gradient(self.logits).max(1, keepdims=True)
        weights = jnp.exp(shifted)
        return shifted, weights, _over_choices(weights)

    def _choices(self) -> Array:
        return jnp.arange(self.logits.shape[1])[:, None]

    def _total(self, entries: Array) -> Array:
        return _sum_last(entries.reshape(self.shape), self.action_rank)


class Gaussian(struct.PyTreeNode):
    """A diagonal Gaussian. Entries that `mask` switches off stay at `rest` and carry no mass."""

    mean: Array
    log_std: Array
    mask: Bool[Array, "..."]
    rest: Array
    action_rank: int = struct.field(pytree_node=False)

    def sample(self, key: PRNGKeyArray) -> Array:
        return self.from_noise(jax.random.normal(key, self.mean.shape))

    def from_noise(self, noise: Array) -> Array:
        return jnp.where(self.mask, self.mean + jnp.exp(self.log_std) * noise, self.rest)

    def mode(self) -> Array:
        return jnp.where(self.mask, self.mean, self.rest)

    def log_prob(self, action: Array) -> Array:
        deviation = (action - self.mean) * jnp.exp(-self.log_std)
        return self._total(-0.5 * (deviation**2 + jnp.log(2 * jnp.pi)) - self.log_std)

    def entropy(self) -> Array:
        return self._total(0.5 * jnp.log(2 * jnp.pi * jnp.e) + self.log_std)

    def _total(self, entries: Array) -> Array:
        return _sum_last(jnp.where(self.mask, entries, 0), self.action_rank)


def _over_choices(values: Float[Array, "rows choices entries"]) -> Float[Array, "rows entries"]:
    """JAX 0.10's library kernel for a sum is 20 times slower on a few choices of one entry."""
    if values.shape[1] > 8 or values.shape[2] > 1:
        return values.sum(1)
    return functools.reduce(jnp.add, jnp.unstack(values, axis=1))


def _sum_last(values: Array, rank: int) -> Array:
    return values.sum(tuple(range(-rank, 0)))
