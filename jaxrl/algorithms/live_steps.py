"""A budget that counts only the steps of unfinished episodes."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct

from jaxrl.core import Env
from jaxrl.core.checks import check_count


class LiveSteps(struct.PyTreeNode):
    """A learner that plays whole episodes, until it has really taken its `total_steps`.

    Episodes that end early leave a rollout partly empty, so each update here repeats the learner's
    own until its share of the budget is spent. The state's `iteration` counts the steps so far.
    """

    learner: Any

    @property
    def shard(self) -> bool:
        return self.learner.shard

    def init(self, key: jax.Array, env: Env, network: Any) -> Any:
        check_count("total_steps", self.learner.total_steps, high=2 * 10**9)
        return self.learner.init(key, env, network)

    def num_updates(self, env: Env) -> int:
        return self.learner.num_updates(env)

    def step(self, state: Any, env: Env) -> tuple[Any, Any]:
        """The figures are those of the last repeat, with the steps of all."""
        total = self.learner.total_steps
        share = total / self.num_updates(env)
        due = jnp.minimum((jnp.round(state.iteration / share) + 1) * share, total)

        @jax.jit  # so that it is traced once
        def once(state: Any) -> tuple[Any, Any]:
            update = (state.iteration // share).astype(int)  # by which its schedules go
            after, info = self.learner.step(state.replace(iteration=update), env)
            return after.replace(iteration=state.iteration + info.env_steps), info

        def is_short(carry: tuple[Any, Any]) -> jax.Array:
            now, info = carry
            return (now.iteration == state.iteration) | (now.iteration + info.env_steps / 2 < due)

        blank = jax.tree.map(jnp.zeros_like, once.eval_shape(state)[1])
        after, info = jax.lax.while_loop(is_short, lambda carry: once(carry[0]), (state, blank))
        return after, info.replace(env_steps=after.iteration - state.iteration)
