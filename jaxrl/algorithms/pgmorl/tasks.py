"""The compiled part: a stretch of PPO iterations for every task, each with an evaluation."""

import functools
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from jaxrl.algorithms.pgmorl.state import join, learners_of, take
from jaxrl.algorithms.ppo import PPO, Experience, Policy, PPOInfo, PPOState
from jaxrl.core import Env, rollout, sharding
from jaxrl.core.host import usable_cores
from jaxrl.core.moments import Moments, UnitFreeMoments, reciprocal
from jaxrl.core.pytree import all_finite, jit, select

_EPISODES_AT_ONCE = 128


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
        return jnp.where(all_finite((policy, returns)), returns, jnp.nan)


class Offspring(NamedTuple):
    """What an iteration leaves of each task. `weights` are in the env's units."""

    policy: Policy
    return_moments: Moments
    weights: Array
    returns: Array
    info: PPOInfo


class Stretch(struct.PyTreeNode):
    """`count` iterations from number `first`, as one compiled call.

    `count` is traced. So one program serves every length, and results do not depend on how a run is
    cut into stretches.

    Attributes:
        restart: Begin with fresh episodes.
        scale: The weights are for rewards divided by this, or for raw ones if it is empty. While
            it has a zero, the spread of each rollout's rewards stands in for it.
        room: The most that `count` can be.
    """

    ppo: PPO
    evaluation: Evaluation
    first: ArrayLike
    count: ArrayLike
    restart: ArrayLike
    scale: Any
    room: int = struct.field(pytree_node=False)

    @jit
    def __call__(self, tasks: PPOState, weights: Array) -> tuple[PPOState, Offspring]:
        """The tasks afterwards, and their offspring `[tasks, room]`."""
        fresh = jax.vmap(self.ppo.restart, (0, None))(tasks, self.evaluation.env)
        tasks = select(jnp.asarray(self.restart), fresh, tasks)
        iterate = jax.jit(functools.partial(self._iterate, weights))  # so that it is traced once

        def body(done: Array, carry: tuple[PPOState, Offspring]) -> tuple[PPOState, Offspring]:
            tasks, new = iterate(carry[0], self.first + done)
            return tasks, jax.tree.map(lambda rows, x: rows.at[:, done].set(x), carry[1], new)

        zero = jnp.zeros_like(self.count)
        like = iterate.eval_shape(tasks, self.first + zero)[1]
        blank = jax.tree.map(lambda x: jnp.zeros((len(x), self.room, *x.shape[1:]), x.dtype), like)
        tasks, offspring = jax.lax.fori_loop(zero, self.count, body, (tasks, blank))
        return tasks, self._evaluated(offspring)

    def _evaluated(self, offspring: Offspring) -> Offspring:
        """Fill in the returns. Several iterations play at once, as a small batch wastes a core."""
        episodes = len(offspring.returns) * self.evaluation.num_episodes
        at_most = 1 if self.evaluation.env.calls_host else max(_EPISODES_AT_ONCE // episodes, 1)
        size = math.ceil(self.room / math.ceil(self.room / at_most))

        def play(block: Array, returns: Array) -> Array:
            policies = jax.tree.map(
                lambda x: jax.lax.dynamic_slice_in_dim(x, block * size, size, 1), offspring.policy
            )
            new = jax.vmap(self.evaluation)(policies)
            return jax.lax.dynamic_update_slice_in_dim(returns, new, block * size, 1)

        blocks = -(-jnp.asarray(self.count) // size)
        returns = jax.lax.fori_loop(jnp.zeros_like(blocks), blocks, play, offspring.returns)
        return offspring._replace(returns=returns)

    def _iterate(self, weights: Array, tasks: PPOState, number: Array) -> tuple[Any, Offspring]:
        @jax.jit
        def update(arguments: Any) -> tuple[PPOState, PPOInfo]:
            task, experience, its_weights = arguments
            return self.ppo.replace(weights=its_weights).update(task, experience, number)

        tasks, experience = jax.vmap(self.ppo.collect, (0, None))(tasks, self.evaluation.env)
        if self.scale.size:
            spread = jax.vmap(_reward_spread)(experience)
            weights = weights * reciprocal(jnp.where(self.scale.all(), self.scale, spread))
            weights = weights * reciprocal(weights.sum(1, keepdims=True))
        # One task's minibatches already fill a core, and plain products beat batched ones.
        tasks, info = jax.lax.platform_dependent(
            (tasks, experience, weights),
            cpu=functools.partial(jax.lax.map, update),
            default=jax.vmap(update),
        )
        unknown = jnp.zeros(weights.shape)
        return tasks, Offspring(tasks.policy, tasks.return_moments, weights, unknown, info)


def _reward_spread(experience: Experience) -> Float[Array, " objectives"]:
    start = UnitFreeMoments.start(experience.reward.shape[-1:])
    moments = start.absorb(experience.reward, ~experience.view.done)
    return jnp.where(moments.std > 0, moments.std, abs(moments.mean))


def train_tasks(
    stretch: Stretch, tasks: PPOState, weights: np.ndarray, shard: bool
) -> tuple[PPOState, Offspring]:
    """`stretch(tasks, weights)`, with the offspring on the host. It may overwrite `tasks`."""
    if _groups() > 1 and not shard:
        return in_groups(stretch, tasks, weights)
    tasks, offspring = _on_devices(shard)(stretch, tasks, weights)
    # The bookkeeping reads the learners too. Fetching them now saves a second wait for the device.
    return tasks, jax.device_get((offspring, learners_of(tasks)))[0]


@functools.cache
def _on_devices(shard: bool) -> Callable[..., Any]:
    def program(stretch: Stretch, tasks: PPOState, weights: Array) -> Any:
        if not shard:
            return stretch(tasks, weights)
        count = len(weights)
        rows = np.minimum(np.arange(count + -count % jax.device_count()), count - 1)
        results = sharding.per_device(stretch, *jax.tree.map(lambda x: x[rows], (tasks, weights)))
        return jax.tree.map(lambda x: x[:count], results)

    layout = sharding.replicated() if shard else None
    return jax.jit(program, donate_argnums=1, out_shardings=layout)


def _groups() -> int:
    """Each core of a CPU gets a group of tasks, since XLA keeps a loop of small steps on one."""
    return usable_cores() if jax.default_backend() == "cpu" else 1


def in_groups(function: Callable[..., Any], *batches: Any, at_most: int = 1 << 30) -> Any:
    """`function(*batches)` in groups of up to `at_most` rows, with a thread for each core.

    The last group is padded to the size of the others, so that `function` compiles only once.
    """
    count, cores = len(jax.tree.leaves(batches)[0]), _groups()
    size = min(at_most, -(-count // cores))
    x64, precision = jax.enable_x64.value, jax.default_matmul_precision.value

    def run(start: int) -> Any:
        padded = take(batches, np.minimum(np.arange(start, start + size), count - 1))
        # A new thread does not inherit the caller's contexts.
        with jax.enable_x64(x64), jax.default_matmul_precision(precision):
            return take(function(*padded), slice(count - start))

    with ThreadPoolExecutor(cores) as pool:
        return join(*pool.map(run, range(0, count, size)))
