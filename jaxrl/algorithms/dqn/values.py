"""Action values from a policy's network, acting on them, and their loss."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxrl.algorithms.episodes import Explorer, Steps, next_values
from jaxrl.algorithms.policy import Policy, encode, forward
from jaxrl.algorithms.returns import lambda_errors, live_mean
from jaxrl.core.players import View


class GreedyPolicy(Policy):
    """Takes the legal action of highest value, whether or not it is given a key."""

    def decide(self, memory: Any, view: View, noise: Array) -> tuple[Any, Array, Any]:
        return Policy.decide(self.replace(greedy=True), memory, view, noise)


class EpsilonGreedy(Explorer):
    """Takes a random legal action with probability `epsilon`."""

    epsilon: ArrayLike

    def choose(self, view: View, memory: Any, noise: Array) -> tuple[Array, Array, Any]:
        distribution, _, memory = forward(self.policy, view, memory)
        space = self.policy.network.action_space
        uniform = space.distribution(jnp.zeros((*noise.shape, space.mask_shape[-1])), view.mask)
        # Noise that is below epsilon, divided by epsilon, is uniform again and can pick the action.
        random = uniform.from_noise(noise / jnp.maximum(self.epsilon, 1e-9))
        action = jnp.where(noise < self.epsilon, random, distribution.mode())
        return action, jnp.zeros(action.shape), memory


class _Valued(struct.PyTreeNode):
    """What `lambda_errors` reads."""

    view: View
    value: Array
    next_value: Array
    next_to_move: Bool[Array, "time envs players"]
    reward: Array
    terminated: Array
    truncated: Array
    memory: None = None


def action_values(
    policy: Policy, params: Any, view: View, memory: Any, offset: Array
) -> Float[Array, "time envs seats actions"]:
    """Duelling heads (Wang et al., 2016): the state's value plus each action's advantage."""
    advantage, value, _ = policy.network.apply({"params": params}, view, memory)  # type: ignore[misc]
    return offset + value + advantage - advantage.mean(-1, keepdims=True)


def loss(
    params: Any,
    target_params: Any,
    policy: Policy,
    steps: Steps,
    offset: Array,
    gamma: ArrayLike,
    lam: ArrayLike,
) -> tuple[Array, Array]:
    """Half the squared error of the chosen actions' values against λ-returns, and their mean.

    A state is worth `Q_target(s, argmax_a Q(s, a))`, over the legal actions.
    """

    def state_value(view: View, memory: Any, online: Array | None = None) -> Array:
        if online is None:
            online = action_values(policy, jax.lax.stop_gradient(params), view, memory, offset)
        best = policy.network.action_space.distribution(online, view.mask).mode()
        return _of(action_values(policy, target_params, view, memory, offset), best)

    view = encode(policy, steps.view)
    online = action_values(policy, params, view, steps.memory, offset)
    value = state_value(view, steps.memory, online)
    outcome = steps.reward, steps.terminated, steps.truncated
    valued = _Valued(view, value, *next_values(policy, steps, state_value), *outcome)
    error, estimated = lambda_errors(valued, gamma, lam)
    chosen = _of(online, steps.action)
    # A Huber loss would take a rare ending, with its large error, for an outlier.
    return live_mean(optax.l2_loss(chosen, value + error), estimated), live_mean(chosen, estimated)


def _of(values: Array, action: Array) -> Float[Array, "time envs seats 1"]:
    chosen = action[..., None] == jnp.arange(values.shape[-1])
    return jnp.where(chosen, values, 0).sum(-1, keepdims=True)
