"""Playing to learn: the episodes under way, and a rollout with what a learner needs of it."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxrl.algorithms.policy import Policy, absorb, add_axis, encode, env_action
from jaxrl.core import Env, rollout
from jaxrl.core.players import View
from jaxrl.core.pytree import pad_rank, select
from jaxrl.core.rollouts import Agent, reset_batch


class Episodes(struct.PyTreeNode):
    """The episodes under way: their states, the policy's memory and their rewards so far."""

    state: Any
    memory: Any
    total_reward: Float[Array, "envs players objectives"]
    discounted_reward: Float[Array, "envs players objectives"]


class Steps(struct.PyTreeNode):
    """A rollout, with leaves `[time, envs, ...]`.

    Attributes:
        view: Before each step, as the env gave it.
        encoded: The same, as the network took it.
        action, log_prob: As drawn, before the action is brought into the env's space.
        step_count: Of the episode, after the step.
        memory: `[envs]`, the network's memory before the first step.
        sequel: The view and the memory after a step, from which to bootstrap. It is meaningful
            for the last step and for truncated ones, and has one row if only the last is kept.
    """

    view: View
    encoded: View
    action: Array
    log_prob: Float[Array, "time envs seats"]
    reward: Float[Array, "time envs players objectives"]
    terminated: Bool[Array, "time envs"]
    truncated: Bool[Array, "time envs"]
    step_count: Int[Array, "time envs"]
    memory: Any
    sequel: tuple[View, Any]


class Explorer(Agent):
    """A policy that explores, and keeps its normaliser up to date at every step.

    Attributes:
        bootstraps: Keep the view at which each truncated episode ends.
    """

    policy: Policy
    bootstraps: bool = struct.field(pytree_node=False)

    def choose(self, view: View, memory: Any, noise: Array) -> tuple[Array, Array, Any]:
        """For encoded views `[1, envs]`: the actions, their log-probabilities, the next memory."""
        raise NotImplementedError

    def draw_noise(self, key: PRNGKeyArray, shape: tuple[int, int]) -> Array:
        return self.policy.draw_noise(key, shape)

    def decide(self, memory: Any, view: View, noise: Array) -> tuple[Any, Array, Any]:
        memory, moments, is_new = memory
        policy = self.policy.replace(observation_moments=moments)
        policy = absorb(policy, view.observation, is_new & ~view.done)
        encoded = encode(policy, add_axis(view))
        action, log_prob, memory = self.choose(encoded, memory, noise[None])
        record = view, *jax.tree.map(lambda leaf: leaf[0], (encoded, action, log_prob)), memory
        carried = memory, policy.observation_moments, jnp.asarray(True)
        return carried, env_action(policy, action[0], view.mask), record

    def review(self, env: Env, states: Any, record: Any) -> Any:
        view, *_, memory = record
        if not self.bootstraps:
            return *record[:-1], None
        # A view is far smaller than a state, and most steps need none.
        after = jax.lax.cond(states.truncated.any(), lambda: View.of(env, states), lambda: view)
        return *record[:-1], (after, memory)


def fresh_episodes(
    policy: Policy, env: Env, key: PRNGKeyArray, num_envs: int
) -> tuple[Policy, Episodes]:
    """New episodes, and `policy` with their first observations in its normaliser."""
    states = reset_batch(env, key, num_envs)
    zeros = jnp.zeros((num_envs, env.num_players, env.num_objectives))
    policy = absorb(policy, View.of(env, states).observation, ~states.done)
    return policy, Episodes(states, policy.initial_memory(num_envs), zeros, zeros)


def play(
    explorer: Explorer, env: Env, episodes: Episodes, keys: PRNGKeyArray, num_steps: int | None
) -> tuple[Policy, Episodes, Steps]:
    """Go on for `num_steps`, or with None to the end of each episode and on to fresh ones.

    Of the two `keys`, the second is for those fresh episodes.
    """
    # With no resets, a truncated state stays as it is. So the value after the last step is also the
    # one to bootstrap from, and no step needs its own.
    explorer = explorer.replace(bootstraps=explorer.bootstraps and num_steps is not None)
    # The normaliser has seen the first observations already: as the last ones of the call before.
    start = episodes.memory, explorer.policy.observation_moments, jnp.asarray(False)
    played = rollout(
        env, explorer, keys[0], num_steps=num_steps, state=episodes.state, memory=start
    )
    memory, moments, _ = played.final_memory
    policy, final = explorer.policy.replace(observation_moments=moments), played.final_state
    last = View.of(env, final), memory
    if num_steps is None:
        policy, going_on = fresh_episodes(policy, env, keys[1], len(final.done))
    else:
        policy = absorb(policy, last[0].observation, ~final.done)
        going_on = episodes.replace(state=final, memory=memory)

    *record, sequel = played.record
    endings = played.state.terminated, played.state.truncated, played.state.step_count
    if sequel is None:
        sequel = jax.tree.map(lambda leaf: leaf[None], last)
    else:
        last = select(endings[1][-1], jax.tree.map(lambda leaf: leaf[-1], sequel), last)
        sequel = jax.tree.map(lambda leaf, end: leaf.at[-1].set(end), sequel, last)
    return policy, going_on, Steps(*record, played.reward, *endings, episodes.memory, sequel)  # type: ignore[call-arg]


def next_values(
    policy: Policy, steps: Steps, value_of: Callable[[View, Any], Array]
) -> tuple[Float[Array, "time envs seats objectives"], Bool[Array, "time envs players"]]:
    """The value of each step's sequel, and whose it is.

    `value_of(view, memory)` takes encoded views `[1, rows]`. Unless an earlier step was truncated,
    only the last is evaluated, and stands in for all.
    """
    time, num_envs = steps.truncated.shape

    def from_step(first: int) -> tuple[Array, Array]:
        view, memory = jax.tree.map(lambda x: x[first:].reshape(-1, *x.shape[2:]), steps.sequel)
        view = view.replace(done=jnp.zeros_like(view.done))
        value = value_of(encode(policy, add_axis(view)), memory)[0]

        def by_step(leaf: Array) -> Array:
            rows = leaf.reshape(-1, num_envs, *leaf.shape[1:])
            return jnp.broadcast_to(rows, (time, *rows.shape[1:]))

        return by_step(value), by_step(view.to_move)

    if len(steps.sequel[0].done) == 1:
        return from_step(-1)
    return jax.lax.cond(steps.truncated[:-1].any(), lambda: from_step(0), lambda: from_step(-1))


def running_sums(
    steps: Any, start: Array, discount: Any
) -> tuple[Array, Float[Array, "time envs players objectives"]]:
    """Each episode's `discount * sum + reward`: what to carry on, and its value at each step."""

    def step(total: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        reward, ended = row
        total = discount * total + reward
        return jnp.where(pad_rank(ended, total), 0, total), total

    return jax.lax.scan(step, start, (steps.reward, steps.terminated | steps.truncated))


def tally(episodes: Episodes, steps: Any) -> tuple[Episodes, dict[str, Array]]:
    """`episodes` with the rewards of `steps` added, and the figures that every learner reports."""
    carried, totals = running_sums(steps, episodes.total_reward, 1.0)
    live = ~steps.view.done
    ended = live & (steps.terminated | steps.truncated)
    return episodes.replace(total_reward=carried), {
        "episode_return": totals.mean((0, 1), where=ended[..., None, None]).squeeze(),
        "episodes": ended.sum(),
        "env_steps": live.sum(),
    }
