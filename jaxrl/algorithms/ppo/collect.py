"""Gathering experience: the rollout, with the values that the loss needs."""

from typing import Any

import jax
from jaxtyping import Array

from jaxrl.algorithms.episodes import Explorer, next_values, play
from jaxrl.algorithms.policy import forward
from jaxrl.algorithms.ppo.state import Experience, PPOState
from jaxrl.core import Env
from jaxrl.core.players import View


class _Sampler(Explorer):
    def choose(self, view: View, memory: Any, noise: Array) -> tuple[Array, Array, Any]:
        distribution, _, memory = forward(self.policy, view, memory)
        action = distribution.from_noise(noise)
        return action, distribution.log_prob(action), memory


def collect(
    state: PPOState, env: Env, num_steps: int | None, bootstrap_truncation: bool
) -> tuple[PPOState, Experience]:
    keys = jax.random.split(state.key, 3)
    sampler = _Sampler(state.policy, bootstrap_truncation)
    policy, episodes, steps = play(sampler, env, state.episodes, keys[1:], num_steps)
    next_value, next_to_move = next_values(policy, steps, lambda *x: forward(policy, *x)[1])
    # One pass of the critic over the whole rollout is cheaper than a small one at each step.
    _, value, _ = forward(policy, steps.encoded, steps.memory)
    experience = Experience(
        view=steps.encoded,
        action=steps.action,
        log_prob=steps.log_prob,
        value=value,
        next_value=next_value,
        next_to_move=next_to_move,
        reward=steps.reward,
        terminated=steps.terminated,
        truncated=steps.truncated,
        memory=steps.memory,
        step_count=steps.step_count,
    )
    return state.replace(policy=policy, episodes=episodes, key=keys[0]), experience
