"""PPO's loss: the clipped surrogate, the error of the values, and the entropy bonus."""

from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from jaxrl.algorithms.policy import Policy, forward
from jaxrl.algorithms.ppo.advantages import standardize
from jaxrl.algorithms.ppo.state import Losses
from jaxrl.algorithms.returns import live_mean
from jaxrl.core.players import View

if TYPE_CHECKING:
    from jaxrl.algorithms.ppo.algorithm import PPO


class Samples(struct.PyTreeNode):
    """What the loss needs of each step. `seats` counts the players who move in one step.

    Attributes:
        view: The observations and masks.
        log_prob, value: As they were when the step was played.
        target: The λ-return, which the value should approach.
    """

    view: View
    action: Array
    log_prob: Float[Array, "time envs seats"]
    value: Float[Array, "time envs seats objectives"]
    target: Float[Array, "time envs seats objectives"]
    advantage: Float[Array, "time envs seats"]


def clipped_surrogate(ratio: Array, advantage: Array, clip: float) -> Array:
    """Equation 7 of Schulman et al. (2017). `ratio` is the new probability over the old."""
    return jnp.minimum(ratio * advantage, jnp.clip(ratio, 1 - clip, 1 + clip) * advantage)


def value_error(value: Array, old_value: Array, target: Array, clip: float | None) -> Array:
    """The squared error. With `clip`, nothing is gained by moving further from `old_value`."""
    error = (value - target) ** 2
    if clip is None:
        return error
    clipped = old_value + jnp.clip(value - old_value, -clip, clip)
    return jnp.maximum(error, (clipped - target) ** 2)


def ppo_loss(ppo: "PPO", policy: Policy, samples: Samples, memory: Any) -> tuple[Array, Losses]:
    """The loss of one minibatch, as a mean over the steps of episodes that had not ended."""
    distribution, value, _ = forward(policy, samples.view, memory)
    live, advantage = ~samples.view.done, samples.advantage
    if ppo.standardize_advantages == "minibatch":
        advantage = standardize(advantage, live)

    # A finished episode's ratio is held at 1: were it to overflow, masking would not stop the NaN.
    log_ratio = distribution.log_prob(samples.action) - samples.log_prob
    log_ratio = jnp.where(live[..., None], log_ratio, 0)
    ratio = jnp.exp(log_ratio)

    policy_loss = -live_mean(clipped_surrogate(ratio, advantage, ppo.clip), live)
    errors = value_error(value, samples.value, samples.target, ppo.value_clip)
    value_loss = live_mean(errors, live) / 2
    entropy = live_mean(distribution.entropy(), live)
    loss = policy_loss + ppo.value_coef * value_loss - ppo.entropy_coef * entropy

    was_clipped = ratio != jnp.clip(ratio, 1 - ppo.clip, 1 + ppo.clip)
    return loss, Losses(
        loss=loss,
        policy_loss=policy_loss,
        value_loss=value_loss,
        entropy=entropy,
        approx_kl=live_mean(ratio - 1 - log_ratio, live),
        clip_fraction=live_mean(was_clipped.astype(float), live),
        grad_norm=jnp.zeros(()),
    )
