"""Masked distributions over actions. Build them with `Space.distribution`."""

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
    """Independent choices along `axis` (negative) of `logits`, which are already masked."""

    logits: Array
    axis: int = struct.field(pytree_node=False)
    action_rank: int = struct.field(pytree_node=False)

    def sample(self, key: PRNGKeyArray) -> Array:
        return self.from_noise(jax.random.uniform(key, self.mode().shape))

    def from_noise(self, noise: Array) -> Array:
        # Inverting the CDF takes one random number per action, where Gumbel takes one per choice.
        weights = jnp.exp(self.logits - self.logits.max(self.axis, keepdims=True))
        threshold = jnp.expand_dims(noise, self.axis) * weights.sum(self.axis, keepdims=True)
        reached = self._sum_before(weights) <= threshold
        # Rounding in the sums must never select a choice of zero weight.
        return jnp.where(reached & (weights > 0), self._choices(), 0).max(self.axis).astype(int)

    def mode(self) -> Array:
        return self.logits.argmax(self.axis)

    def log_prob(self, action: Array) -> Array:
        chosen = jnp.expand_dims(action, self.axis) == self._choices()
        log_probs = jax.nn.log_softmax(self.logits, self.axis)
        return _sum_last(jnp.where(chosen, log_probs, 0).sum(self.axis), self.action_rank)

    def entropy(self) -> Array:
        log_probs = jax.nn.log_softmax(self.logits, self.axis)
        return -_sum_last((jnp.exp(log_probs) * log_probs).sum(self.axis), self.action_rank)

    def _choices(self) -> Array:
        return jax.lax.broadcasted_iota(jnp.int32, self.logits.shape, self.logits.ndim + self.axis)

    def _sum_before(self, weights: Array) -> Array:
        shifted = jnp.where(self._choices() > 0, jnp.roll(weights, 1, self.axis), 0)
        return jnp.cumsum(shifted, self.axis)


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


def _sum_last(values: Array, rank: int) -> Array:
    return values.sum(tuple(range(-rank, 0)))
