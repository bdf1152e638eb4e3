"""A ring of the newest sequences of steps."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Int, PRNGKeyArray

from jaxrl.algorithms.episodes import Steps


class Replay(struct.PyTreeNode):
    """`sequences` has leaves `[slots, time, ...]`, and `rollouts` counts those ever added."""

    sequences: Steps
    rollouts: Int[Array, ""]
    num_envs: int = struct.field(pytree_node=False)

    @classmethod
    def empty(cls, like: Steps, buffer_size: int) -> "Replay":
        """With room for `buffer_size` steps, in whole rollouts of the shape of `like`."""
        time, num_envs = like.truncated.shape
        slots = -(-buffer_size // (time * num_envs)) * num_envs
        shapes = jax.eval_shape(lambda steps: _swapped(_lean(steps)), like)
        zeros = jax.tree.map(lambda leaf: jnp.zeros((slots, *leaf.shape[1:]), leaf.dtype), shapes)
        return cls(zeros, jnp.zeros((), int), num_envs)

    def add(self, steps: Steps) -> "Replay":
        start = self.rollouts % self._capacity * self.num_envs

        def write(ring: Array, new: Array) -> Array:
            return jax.lax.dynamic_update_slice_in_dim(ring, new, start, 0)

        sequences = jax.tree.map(write, self.sequences, _swapped(_lean(steps)))
        return self.replace(sequences=sequences, rollouts=self.rollouts + 1)

    def sample(self, key: PRNGKeyArray, count: int) -> Steps:
        """`count` sequences, as a rollout `[time, count]`."""
        filled = jnp.minimum(self.rollouts, self._capacity) * self.num_envs
        slots = jax.random.randint(key, (count,), 0, filled)
        return _swapped(jax.tree.map(lambda x: jnp.take(x, slots, 0, mode="clip"), self.sequences))

    @property
    def _capacity(self) -> int:
        return len(self.sequences.reward) // self.num_envs


def _lean(steps: Steps) -> Any:
    # Views are encoded when they are drawn, by the normaliser of that time.
    return steps.replace(encoded=None, log_prob=None, step_count=None)


def _swapped(steps: Steps) -> Steps:
    timed = jax.tree.map(lambda leaf: leaf.swapaxes(0, 1), steps.replace(memory=None))
    return timed.replace(memory=steps.memory)
