"""PopArt (van Hasselt et al., 2016): a critic in standard units, which can change under it."""

from typing import Any, Self

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxrl.algorithms.centering import Centering
from jaxrl.core.moments import Moments, UnitFreeMoments, reciprocal

_LEAST_SHARE = 0.1  # of the newest rollout, so that the scale follows the policy


class PopArt(Moments):
    """The recent mean and variance of the value targets. A value is `mean + std * output`."""

    centering: Centering

    @classmethod
    def start(cls, shape: tuple[int, ...]) -> Self:
        return cls(jnp.zeros(shape), jnp.zeros(shape), jnp.zeros(()), Centering.start(*shape))

    @property
    def std(self) -> Array:
        return jnp.sqrt(self.variance)

    def value(self, output: Float[Array, "... objectives"]) -> Array:
        return self.centering.put_back + self.mean + self.std * output

    def output(self, value: Float[Array, "... objectives"]) -> Array:
        return (value - self.centering.put_back - self.mean) * reciprocal(self.std)

    def absorb(self, rows: Array, live: Bool[Array, "..."]) -> Self:
        """After one more rollout's targets. `count` counts rollouts."""
        new = UnitFreeMoments.start(self.mean.shape).absorb(rows - self.centering.put_back, live)
        share, shift = jnp.maximum(1 / (self.count + 1), _LEAST_SHARE), new.mean - self.mean
        variance = (1 - share) * (self.variance + share * shift**2) + share * new.variance
        return self.replace(mean=self.mean + share * shift, variance=variance, count=self.count + 1)

    def preserving(self, old: Self, params: Any) -> Any:
        """`params` with a value head that gives in these units what it gave in the `old`."""
        head, had_units = params["value"], (old.std > 0) & (self.std > 0)
        kernel = jnp.where(had_units, old.std * reciprocal(self.std), 1) * head["kernel"]
        bias = jnp.where(had_units, self.output(old.value(head["bias"])), head["bias"])
        return params | {"value": {"kernel": kernel, "bias": bias}}
