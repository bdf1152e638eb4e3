"""Taking a constant off the rewards, for as long as that cannot change the best policy."""

from typing import Any

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Float, Int

from jaxrl.core.moments import UnitFreeMoments

_UNSEEN, _UNENDED, _VARIED = -1, 0, -2  # in place of a length


class Centering(struct.PyTreeNode):
    """While all episodes have one length, a constant in the reward says nothing about actions.

    So the first rollout's mean reward is taken off, as in Naik et al. (2024). Once two episodes
    differ in length the constant is what pays for lasting, and it is put back for good.

    Attributes:
        level: What is taken off each reward.
        put_back: What a value that was learnt from centred rewards lacks, once they no longer are.
        length: Of the episodes so far.
        longest: The most steps that an episode has had.
    """

    level: Float[Array, " objectives"]
    put_back: Float[Array, " objectives"]
    length: Int[Array, ""]
    longest: Int[Array, ""]

    @classmethod
    def start(cls, num_objectives: int) -> "Centering":
        zeros = jnp.zeros(num_objectives)
        return cls(zeros, zeros, jnp.full((), _UNSEEN, int), jnp.zeros((), int))

    def absorb(self, steps: Any, gamma: ArrayLike) -> "Centering":
        """After a rollout that has `reward`, `step_count`, its endings and its `view`."""
        live = ~steps.view.done
        ended = live & (steps.terminated | steps.truncated)
        longest = jnp.maximum(self.longest, steps.step_count.max()).astype(int)
        shortest = steps.step_count.min(where=ended, initial=longest)
        length = jnp.where(self.length > 0, self.length, jnp.where(ended.any(), longest, _UNENDED))
        varied = (
            (self.length == _VARIED) | (shortest < longest) | ((length > 0) & (length < longest))
        )

        first = UnitFreeMoments.start(self.level.shape).absorb(steps.reward, live).mean
        level = jnp.where(self.length == _UNSEEN, first, self.level)
        horizon = 1 / jnp.maximum(1 - gamma, 2 / longest)
        return Centering(
            level=jnp.where(varied, 0, level),
            put_back=self.put_back + jnp.where(varied, self.level * horizon, 0),
            length=jnp.where(varied, _VARIED, length),
            longest=longest,
        )
