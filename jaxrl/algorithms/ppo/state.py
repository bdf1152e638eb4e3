"""What PPO carries between updates, learns from, and reports."""

from typing import Any

from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxrl.algorithms.episodes import Episodes
from jaxrl.algorithms.learner import OptimizerFactory
from jaxrl.algorithms.policy import Policy
from jaxrl.core.moments import Moments
from jaxrl.core.players import View


class PPOState(struct.PyTreeNode):
    """All that a run needs to go on. `policy` is its result, and `iteration` counts updates."""

    policy: Policy
    optimizer_state: Any
    return_moments: Moments
    episodes: Episodes
    iteration: Int[Array, ""]
    key: PRNGKeyArray
    optimizer: OptimizerFactory = struct.field(pytree_node=False)


class Experience(struct.PyTreeNode):
    """One rollout, as `PPO.collect` gives it to `PPO.update`.

    Attributes:
        view: `[time, envs]`, with observations as the network took them.
        action: As sampled, before it is scaled and clipped to the env's space.
        next_value: The value of the state after each step, before any reset. Only the last step's
            and those of truncated steps are meaningful.
        next_to_move: For whom `next_value` holds.
        memory: The network's memory before the first step.
        step_count: Of each step's episode, after that step.
    """

    view: View
    action: Array
    log_prob: Float[Array, "time envs seats"]
    value: Float[Array, "time envs seats objectives"]
    next_value: Float[Array, "time envs seats objectives"]
    next_to_move: Bool[Array, "time envs players"]
    reward: Float[Array, "time envs players objectives"]
    terminated: Bool[Array, "time envs"]
    truncated: Bool[Array, "time envs"]
    memory: Any
    step_count: Int[Array, "time envs"] | None = None


class Losses(struct.PyTreeNode):
    """Means over all gradient steps of an update.

    Attributes:
        loss: What is minimised: the next three with their coefficients.
        value_loss: Half the mean squared error.
        entropy, approx_kl: In nats per action.
        clip_fraction: The share of samples whose ratio left the clip range.
        grad_norm: Before clipping.
    """

    loss: Array
    policy_loss: Array
    value_loss: Array
    entropy: Array
    approx_kl: Array
    clip_fraction: Array
    grad_norm: Array


class PPOInfo(Losses):
    """The losses of one update, and how its rollout went.

    Attributes:
        episode_return: The mean undiscounted return of the episodes that ended, in the shape of
            the env's reward. NaN if none did.
        episodes: How many ended.
        env_steps: Steps taken in unfinished episodes.
    """

    episode_return: Array
    episodes: Array
    env_steps: Array
    learning_rate: Array
