"""λ-returns, for every player and objective."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxrl.core.pytree import pad_rank


def lambda_errors(
    rollout: Any, gamma: ArrayLike, lam: ArrayLike, bootstrap_truncation: bool = True
) -> tuple[Float[Array, "time envs seats objectives"], Bool[Array, "time envs seats 1"]]:
    """Each move's λ-return less its value, and whether that return could be estimated.

    With one player, `return[t] = reward[t] + gamma * ((1 - lam) * value[t + 1] + lam *
    return[t + 1])`. With turns, the recursion follows each player's own moves and gathers the
    rewards between them: `gamma` applies per env step and `lam` per own move.

    `rollout` has the fields of PPO's `Experience`. A return is unknown, and its error 0, for the
    last move of a waiting player when a rollout or episode is cut, and for a truncated step unless
    `bootstrap_truncation`.
    """

    def step(carry: tuple[Array, Array], row: Any) -> tuple[tuple[Array, Array], Any]:
        future, known = carry
        terminated, truncated = (pad_rank(x, future) for x in (row.terminated, row.truncated))
        future = jnp.where(terminated, 0, jnp.where(truncated, row.next_value, future))
        known = terminated | jnp.where(truncated, row.next_to_move[..., None], known)
        if not bootstrap_truncation:
            known &= ~truncated
        moved = row.view.active[..., None]
        target = row.reward + gamma * future
        error = jnp.where(moved & known, target - row.value, 0)
        future = jnp.where(moved, row.value + lam * error, target)
        return (future, known | moved), (error, moved & known)

    rows = rollout.replace(memory=None)
    future = jnp.broadcast_to(rows.next_value[-1], rows.reward.shape[1:])
    start = future, rows.next_to_move[-1, ..., None]
    _, (errors, known) = jax.lax.scan(step, start, rows, reverse=True)
    if rows.value.shape[2] == 1:
        return errors.sum(2, keepdims=True), known.any(2, keepdims=True)
    return errors, known


def live_mean(values: Array, live: Bool[Array, "time envs"]) -> Array:
    """The mean of `values`, `[time, envs, ...]`, over the steps that are `live`."""
    count = jnp.maximum(live.sum(), 1) * (values.size // live.size)
    return jnp.where(pad_rank(live, values), values, 0).sum() / count
