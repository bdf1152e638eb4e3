"""The compiled part: one PPO iteration and one evaluation for every task, under `vmap`."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from jaxrl.algorithms.pgmorl.state import join, take
from jaxrl.algorithms.ppo import PPO, Policy, PPOInfo, PPOState
from jaxrl.core import Env, rollout, sharding
from jaxrl.core.host import usable_cores
from jaxrl.core.pytree import jit, select


@jax.jit
def train_tasks(
    ppo: PPO, env: Env, iteration: ArrayLike, restart: Array, tasks: PPOState, weights: Array
) -> tuple[PPOState, PPOInfo]:
    """One update of each task by its row of `weights`; with `restart`, from fresh episodes."""

    def collect(task: PPOState) -> Any:
        return ppo.collect(select(restart, ppo.restart(task, env), task), env)

    def update(arguments: Any) -> tuple[PPOState, PPOInfo]:
        (task, experience), its_weights = arguments
        return ppo.replace(weights=its_weights).update(task, experience, iteration)

    arguments = jax.vmap(collect)(tasks), weights
    if jax.default_backend() == "cpu":
        # One task's minibatches already fill a core, and plain products beat batched ones.
        return jax.lax.map(update, arguments)
    return jax.vmap(update)(arguments)


class Evaluation(struct.PyTreeNode):
    """The same episodes for every policy, played with its most likely actions."""

    env: Env
    key: PRNGKeyArray
    discount: ArrayLike
    num_episodes: int = struct.field(pytree_node=False)

    @jit
    def __call__(self, policies: Policy) -> Float[Array, "policies objectives"]:
        """Mean returns, which are NaN for a diverged policy."""
        return jax.vmap(self._returns)(policies.replace(greedy=True))

    def _returns(self, policy: Policy) -> Array:
        reward = rollout(self.env, policy, self.key, num_envs=self.num_episodes).reward.mean((1, 2))
        returns = (self.discount ** jnp.arange(len(reward))[:, None] * reward).sum(0)
        numbers = jnp.concatenate([leaf.ravel() for leaf in jax.tree.leaves((policy, returns))])
        return jnp.where(jnp.isfinite(numbers).all(), returns, jnp.nan)


def in_groups(
    function: Callable[..., Any], *batches: Any, shard: bool = False, at_most: int = 1 << 30
) -> Any:
    """`function(*batches)` on the host, by equal groups of `at_most` rows, so it compiles once.

    With `shard`, each device gets a group, and `function` must be a pytree. Otherwise each core of
    a CPU does, since XLA keeps a loop of small operations on one.
    """
    count = len(jax.tree.leaves(batches)[0])

    def padded(start: int, size: int) -> Any:
        return take(batches, np.minimum(np.arange(start, start + size), count - 1))

    if shard:
        results = sharding.per_device(function, *padded(0, count + -count % jax.device_count()))
        return take(sharding.gathered(results), slice(count))

    cores = usable_cores() if jax.default_backend() == "cpu" else 1
    size = min(at_most, -(-count // cores))
    x64, precision = jax.enable_x64.value, jax.default_matmul_precision.value

    def run(start: int) -> Any:
        # A new thread does not inherit the caller's contexts.
        with jax.enable_x64(x64), jax.default_matmul_precision(precision):
            return take(function(*padded(start, size)), slice(count - start))

    with ThreadPoolExecutor(cores) as pool:
        return join(*pool.map(run, range(0, count, size)))
