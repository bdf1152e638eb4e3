"""The compiled part: one PPO iteration and one evaluation for every task, under `vmap`."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from jaxrl.algorithms.pgmorl.state import join, take
from jaxrl.algorithms.ppo import PPO, Policy, PPOInfo, PPOState
from jaxrl.core import Env, rollout
from jaxrl.core.host import usable_cores
from jaxrl.core.pytree import select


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


@functools.partial(jax.jit, static_argnums=0)
def evaluate_policies(
    num_episodes: int, env: Env, key: PRNGKeyArray, discount: ArrayLike, policies: Policy
) -> Float[Array, "policies objectives"]:
    """Mean returns of the most likely actions, on the same episodes. NaN for a diverged policy."""

    def evaluate(policy: Policy) -> Array:
        reward = rollout(env, policy, key, num_envs=num_episodes).reward.mean((1, 2))
        returns = (discount ** jnp.arange(len(reward))[:, None] * reward).sum(0)
        numbers = jnp.concatenate([leaf.ravel() for leaf in jax.tree.leaves((policy, returns))])
        return jnp.where(jnp.isfinite(numbers).all(), returns, jnp.nan)

    return jax.vmap(evaluate)(policies.replace(greedy=True))


def in_groups(function: Callable[..., Any], *batches: Any, at_most: int = 1 << 30) -> Any:
    """`function(*batches)` on the host, by equal groups of `at_most` rows, so it compiles once.

    XLA keeps a loop of small operations on one core, so on a CPU each core gets a group.
    """
    count = len(jax.tree.leaves(batches)[0])
    cores = usable_cores() if jax.default_backend() == "cpu" else 1
    size = min(at_most, -(-count // cores))
    x64, precision = jax.enable_x64.value, jax.default_matmul_precision.value

    def run(start: int) -> Any:
        # A new thread does not inherit the caller's contexts.
        with jax.enable_x64(x64), jax.default_matmul_precision(precision):
            rows = np.minimum(np.arange(start, start + size), count - 1)
            return take(function(*take(batches, rows)), slice(count - start))

    with ThreadPoolExecutor(cores) as pool:
        return join(*pool.map(run, range(0, count, size)))
