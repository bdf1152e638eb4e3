"""Gathering experience: the rollout, with what the loss needs recorded on the way."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from jaxrl.algorithms.ppo.policy import Policy, absorb, add_axis, encode, forward
from jaxrl.algorithms.ppo.state import Episodes, Experience, PPOState
from jaxrl.core import Env, Trajectory, rollout
from jaxrl.core.players import View
from jaxrl.core.rollouts import Agent, reset_batch


class _Record(NamedTuple):
    view: View
    action: Array
    log_prob: Array
    memory: Any  # after the step


class _Explorer(Agent):
    """A policy that samples, and keeps its normaliser up to date at every step."""

    policy: Policy

    def draw_noise(self, key: PRNGKeyArray, shape: tuple[int, int]) -> Array:
        return self.policy.draw_noise(key, shape)

    def decide(self, memory: Any, view: View, noise: Array) -> tuple[Any, Array, Any]:
        memory, moments, is_new = memory
        policy = self.policy.replace(observation_moments=moments)
        policy = absorb(policy, view.observation, is_new & ~view.done)
        view = encode(policy, add_axis(view))
        distribution, _, memory = forward(policy, view, memory)
        action = distribution.from_noise(noise[None])
        record = _Record(view, action, distribution.log_prob(action), memory=None)
        record = jax.tree.map(lambda leaf: leaf[0], record)._replace(memory=memory)
        clipped = policy.network.action_space.clip(record.action)
        return (memory, policy.observation_moments, jnp.asarray(True)), clipped, record


def fresh_episodes(
    policy: Policy, env: Env, key: PRNGKeyArray, num_envs: int
) -> tuple[Policy, Episodes]:
    """New episodes, and `policy` with their first observations in its normaliser."""
    states = reset_batch(env, key, num_envs)
    zeros = jnp.zeros((num_envs, env.num_players, env.num_objectives))
    policy = absorb(policy, View.of(env, states).observation, ~states.done)
    return policy, Episodes(states, policy.initial_memory(num_envs), zeros, zeros)


def collect(
    state: PPOState, env: Env, num_steps: int | None, bootstrap_truncation: bool
) -> tuple[PPOState, Experience]:
    key, rollout_key, reset_key = jax.random.split(state.key, 3)
    policy, episodes = state.policy, state.episodes
    # The normaliser has seen the first observations already: as the last ones of the call before.
    start = episodes.memory, policy.observation_moments, jnp.asarray(False)
    trajectory = rollout(
        env, _Explorer(policy), rollout_key, num_steps=num_steps, state=episodes.state, memory=start
    )
    memory, moments, _ = trajectory.final_memory
    policy, final = policy.replace(observation_moments=moments), trajectory.final_state
    if num_steps is None:
        policy, next_episodes = fresh_episodes(policy, env, reset_key, len(final.done))
    else:
        policy = absorb(policy, View.of(env, final).observation, ~final.done)
        next_episodes = episodes.replace(state=final, memory=memory)

    at_every_step = functools.partial(_next_values, policy, env, trajectory, first=0)
    at_last_step = functools.partial(_next_values, policy, env, trajectory, first=-1)
    # Without resets a truncated state lasts to the end, so the last step's value serves for it.
    if bootstrap_truncation and num_steps is not None:
        truncates = trajectory.state.truncated.any()
        next_value, next_to_move = jax.lax.cond(truncates, at_every_step, at_last_step)
    else:
        next_value, next_to_move = at_last_step()
    record: _Record = trajectory.record
    # One pass of the critic over the whole rollout is cheaper than a small one at each step.
    _, value, _ = forward(policy, record.view, episodes.memory)
    experience = Experience(
        view=record.view,
        action=record.action,
        log_prob=record.log_prob,
        value=value,
        next_value=next_value,
        next_to_move=next_to_move,
        reward=trajectory.reward,
        terminated=trajectory.state.terminated,
        truncated=trajectory.state.truncated,
        memory=episodes.memory,
    )
    return state.replace(policy=policy, episodes=next_episodes, key=key), experience


def _next_values(
    policy: Policy, env: Env, trajectory: Trajectory, first: int
) -> tuple[Array, Array]:
    """Values `[time, envs, ...]` of the states after each step, and whose they are.

    With `first=-1` only the last step is evaluated, and stands in for all.
    """
    states, memory = jax.tree.map(
        lambda leaf: leaf[first:].reshape(-1, *leaf.shape[2:]),
        (trajectory.state, trajectory.record.memory),
    )
    view = View.of(env, states).replace(done=jnp.zeros_like(states.done))
    _, value, _ = forward(policy, encode(policy, add_axis(view)), memory)
    time, num_envs = trajectory.reward.shape[:2]

    def by_step(leaf: Array) -> Array:
        steps = leaf.reshape(-1, num_envs, *leaf.shape[1:])
        return jnp.broadcast_to(steps, (time, *steps.shape[1:]))

    return by_step(value[0]), by_step(view.to_move)
