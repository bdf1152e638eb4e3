"""λ-returns, for every player and objective."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxrl.core.pytree import pad_rank


def lambda_errors(
    rollout: Any, gamma: ArrayLike, lam: ArrayLike, bootstrap_truncation: bool = True
) -> tuple[Float[Array, "time envs seats objectives"], Bool[Array, "time envs seats 1"]]:
    """Each move's λ-return less its value, which is GAE's advantage, and whether it has one.

    The recursion runs backwards in time. With one player it is:

        advantage[t] = reward[t] + gamma next_return[t] - value[t]
        next_return[t - 1] = value[t] + lam advantage[t]

    With turns, it follows each player's own moves and gathers the rewards between them: `gamma`
    applies per env step and `lam` per own move.

    `rollout` has the fields of PPO's `Experience`. The critic sees only the player to move. So when
    a rollout or episode is cut, the last moves of the other players have no estimate, and get an
    advantage of 0. So does a truncated step, unless `bootstrap_truncation`.
    """

    def step(carry: tuple[Array, Array], row: Any) -> tuple[tuple[Array, Array], Any]:
        next_return, has_estimate = carry
        # Where an episode ends, nothing carries back from the one that follows it.
        terminated, truncated = (pad_rank(x, next_return) for x in (row.terminated, row.truncated))
        next_return = jnp.where(terminated, 0, jnp.where(truncated, row.next_value, next_return))
        has_estimate = terminated | jnp.where(truncated, row.next_to_move[..., None], has_estimate)
        if not bootstrap_truncation:
            has_estimate &= ~truncated

        moved = row.view.active[..., None]
        lambda_return = row.reward + gamma * next_return
        advantage = jnp.where(moved & has_estimate, lambda_return - row.value, 0)
        next_return = jnp.where(moved, row.value + lam * advantage, lambda_return)
        return (next_return, has_estimate | moved), (advantage, moved & has_estimate)

    rows = rollout.replace(memory=None)
    last_value = jnp.broadcast_to(rows.next_value[-1], rows.reward.shape[1:])
    start = last_value, rows.next_to_move[-1, ..., None]
    _, (advantages, estimated) = jax.lax.scan(step, start, rows, reverse=True)
    if rows.value.shape[2] == 1:  # one player moves in each step, and the others have zeros
        return advantages.sum(2, keepdims=True), estimated.any(2, keepdims=True)
    return advantages, estimated


def live_mean(values: Array, live: Bool[Array, "time envs"]) -> Array:
    """The mean of `values`, `[time, envs, ...]`, over the steps that are `live`."""
    count = jnp.maximum(live.sum(), 1) * (values.size // live.size)
    return jnp.where(pad_rank(live, values), values, 0).sum() / count
