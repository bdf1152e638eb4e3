"""The epochs of minibatch steps on PPO's loss."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray

from jaxrl.algorithms.learner import clip_gradient
from jaxrl.algorithms.policy import Policy
from jaxrl.algorithms.ppo.advantages import standardize
from jaxrl.algorithms.ppo.loss import Samples, ppo_loss
from jaxrl.algorithms.ppo.state import Losses, PPOState
from jaxrl.core import sharding

if TYPE_CHECKING:
    from jaxrl.algorithms.ppo.algorithm import PPO

Penalty = Callable[[Policy, PRNGKeyArray], Array]


def optimize(
    ppo: "PPO",
    state: PPOState,
    samples: Samples,
    memory: Any,
    learning_rate: Array,
    penalty: Penalty | None = None,
) -> tuple[PPOState, Losses]:
    """All gradient steps of one update. A recurrent network gets whole envs as its sequences."""
    if ppo.standardize_advantages == "rollout":
        samples = samples.replace(advantage=standardize(samples.advantage, ~samples.view.done))
    if memory is None:
        samples = jax.tree.map(lambda leaf: leaf.reshape(1, -1, *leaf.shape[2:]), samples)
    optimizer = state.optimizer(learning_rate)

    def loss(params: Any, minibatch: Samples, start: Any, key: Any) -> tuple[Array, Losses]:
        policy = state.policy.replace(params=params)
        total, losses = ppo_loss(ppo, policy, minibatch, start)
        total = total if penalty is None else total + penalty(policy, key)
        return total, losses.replace(loss=total)

    def step(carry: tuple[Any, Any], inputs: tuple[Array, Any]) -> tuple[tuple[Any, Any], Losses]:
        (params, optimizer_state), (chosen, key) = carry, inputs
        minibatch = jax.tree.map(lambda leaf: _take(leaf, chosen, axis=1), samples)
        start = jax.tree.map(lambda leaf: _take(leaf, chosen, axis=0), memory)
        if ppo.shard:
            minibatch, start = sharding.split(minibatch, axis=1), sharding.split(start)
        grads, losses = jax.grad(loss, has_aux=True)(params, minibatch, start, key)
        grads, norm = clip_gradient(grads, ppo.max_grad_norm)
        changes, optimizer_state = optimizer.update(grads, optimizer_state, params)
        params = optax.apply_updates(params, changes)
        return (params, optimizer_state), losses.replace(grad_norm=norm)

    key, shuffle_key = jax.random.split(state.key)
    order = _minibatches(
        shuffle_key, samples.log_prob.shape[1], ppo.num_epochs, ppo.num_minibatches
    )
    keys = None if penalty is None else jax.random.split(jax.random.fold_in(key, 2), len(order))
    (params, optimizer_state), losses = jax.lax.scan(
        step, (state.policy.params, state.optimizer_state), (order, keys)
    )
    policy = state.policy.replace(params=params)
    state = state.replace(policy=policy, optimizer_state=optimizer_state, key=key)
    return state, jax.tree.map(jnp.mean, losses)


def _minibatches(key: PRNGKeyArray, count: int, epochs: int, minibatches: int) -> Array:
    """Indices `[epochs * minibatches, size]`: a new shuffle each epoch, less any remainder."""
    size = count // minibatches
    index_bits = (count - 1).bit_length()
    if index_bits > 20:
        order = jax.vmap(lambda k: jax.random.permutation(k, count))(jax.random.split(key, epochs))
    else:
        # One sort of indices under 12 or more random bits: several times faster than `permutation`.
        ranks = jax.random.bits(key, (epochs, count), jnp.uint32) << index_bits
        order = jnp.sort(ranks | jnp.arange(count, dtype=jnp.uint32), stable=False)
        order = (order % (1 << index_bits)).astype(jnp.int32)
    return order[:, : size * minibatches].reshape(-1, size)


def _take(leaf: Array, indices: Array, axis: int) -> Array:
    return jnp.take(leaf, indices, axis, mode="clip")
