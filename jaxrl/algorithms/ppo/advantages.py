"""From rewards to advantages and value targets, for every player and objective."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxrl.algorithms.ppo.state import Experience
from jaxrl.core.moments import Moments
from jaxrl.core.pytree import pad_rank


def generalized_advantages(
    experience: Experience, gamma: ArrayLike, lam: ArrayLike, bootstrap_truncation: bool
) -> Float[Array, "time envs seats objectives"]:
    """GAE along each player's own moves, with the rewards that arrive between them.

    `gamma` applies per env step and `lam` per own move. A move whose sequel has no value estimate
    gets zero advantage: the last one of a waiting player when a rollout or episode is cut, and a
    truncated step unless `bootstrap_truncation`.
    """

    def step(carry: tuple[Array, Array], row: Experience) -> tuple[tuple[Array, Array], Array]:
        future, known = carry
        terminated, truncated = (pad_rank(x, future) for x in (row.terminated, row.truncated))
        future = jnp.where(terminated, 0, jnp.where(truncated, row.next_value, future))
        known = terminated | jnp.where(truncated, row.next_to_move[..., None], known)
        if not bootstrap_truncation:
            known &= ~truncated
        moved = row.view.active[..., None]
        target = row.reward + gamma * future
        advantage = jnp.where(moved & known, target - row.value, 0)
        return (jnp.where(moved, row.value + lam * advantage, target), known | moved), advantage

    rows = experience.replace(memory=None)
    future = jnp.broadcast_to(rows.next_value[-1], rows.reward.shape[1:])
    start = future, rows.next_to_move[-1, ..., None]
    _, advantages = jax.lax.scan(step, start, rows, reverse=True)
    one_seat = rows.value.shape[2] == 1
    return advantages.sum(2, keepdims=True) if one_seat else advantages


def running_sums(
    experience: Experience, start: Array, discount: ArrayLike
) -> tuple[Array, Float[Array, "time envs players objectives"]]:
    """Each episode's `discount * sum + reward`: what to carry on, and its value at each step."""

    def step(total: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        reward, ended = row
        total = discount * total + reward
        return jnp.where(pad_rank(ended, total), 0, total), total

    ended = experience.terminated | experience.truncated
    return jax.lax.scan(step, start, (experience.reward, ended))


def rescale_rewards(
    moments: Moments, reward: Array, discounted: Array, live: Bool[Array, "time envs"]
) -> tuple[Moments, Array]:
    """Divide each step's rewards by the deviation, up to that step, of the discounted sums."""

    def step(moments: Moments, row: tuple[Array, Array, Array]) -> tuple[Moments, Array]:
        reward, discounted, live = row
        moments = moments.absorb(discounted, live)
        return moments, moments.rescale(reward)

    return jax.lax.scan(step, moments, (reward, discounted, live))


def standardize(advantage: Float[Array, "time envs seats"], live: Array) -> Array:
    """To zero mean and unit sample deviation over the steps `[time, envs]` that are `live`."""
    count = live.sum() * advantage.shape[2]
    centered = advantage - live_mean(advantage, live)
    variance = live_mean(centered**2, live) * count / jnp.maximum(count - 1, 1)
    return centered / (jnp.sqrt(variance) + 1e-5)


def live_mean(values: Array, live: Bool[Array, "time envs"]) -> Array:
    """The mean of `values`, `[time, envs, ...]`, over the steps that are `live`."""
    count = jnp.maximum(live.sum(), 1) * (values.size // live.size)
    return jnp.where(pad_rank(live, values), values, 0).sum() / count
