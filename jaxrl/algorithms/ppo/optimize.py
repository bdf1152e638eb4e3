"""The clipped loss, and the epochs of minibatch steps on it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from jaxrl.algorithms.learner import clip_gradient
from jaxrl.algorithms.policy import Policy, forward
from jaxrl.algorithms.ppo.advantages import standardize
from jaxrl.algorithms.ppo.state import Losses, PPOState
from jaxrl.algorithms.returns import live_mean
from jaxrl.core import sharding
from jaxrl.core.players import View

if TYPE_CHECKING:
    from jaxrl.algorithms.ppo.algorithm import PPO

Penalty = Callable[[Policy, PRNGKeyArray], Array]


class Samples(struct.PyTreeNode):
    """What the loss needs of each step, `[time, envs, seats, ...]`."""

    view: View
    action: Array
    log_prob: Float[Array, "time envs seats"]
    value: Float[Array, "time envs seats objectives"]
    target: Float[Array, "time envs seats objectives"]
    advantage: Float[Array, "time envs seats"]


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
        total, losses = _loss(ppo, policy, minibatch, start)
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


def _loss(ppo: "PPO", policy: Policy, samples: Samples, memory: Any) -> tuple[Array, Losses]:
    distribution, value, _ = forward(policy, samples.view, memory)
    live, advantage = ~samples.view.done, samples.advantage
    if ppo.standardize_advantages == "minibatch":
        advantage = standardize(advantage, live)

    # A finished episode's ratio is held at 1: were it to overflow, masking would not stop the NaN.
    log_ratio = distribution.log_prob(samples.action) - samples.log_prob
    log_ratio = jnp.where(live[..., None], log_ratio, 0)
    ratio = jnp.exp(log_ratio)
    clipped = jnp.clip(ratio, 1 - ppo.clip, 1 + ppo.clip)
    policy_loss = -live_mean(jnp.minimum(ratio * advantage, clipped * advantage), live)

    error = (value - samples.target) ** 2
    if ppo.value_clip is not None:
        near_old = samples.value + jnp.clip(value - samples.value, -ppo.value_clip, ppo.value_clip)
        error = jnp.maximum(error, (near_old - samples.target) ** 2)
    value_loss = live_mean(error, live) / 2

    entropy = live_mean(distribution.entropy(), live)
    loss = policy_loss + ppo.value_coef * value_loss - ppo.entropy_coef * entropy
    return loss, Losses(
        loss=loss,
        policy_loss=policy_loss,
        value_loss=value_loss,
        entropy=entropy,
        approx_kl=live_mean(ratio - 1 - log_ratio, live),
        clip_fraction=live_mean((ratio != clipped).astype(float), live),
        grad_norm=jnp.zeros(()),
    )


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
