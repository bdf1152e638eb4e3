"""One layout for single-player, simultaneous and turn-based envs.

A *seat* is a player's place among those who move in one step. Simultaneous envs have a seat per
player. The others have one, which in a turn-based env goes to the current player.
"""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, PyTree

from jaxrl.core.env import Env, TurnBasedEnv
from jaxrl.core.pytree import Tree
from jaxrl.core.spaces import Space


@dataclasses.dataclass(frozen=True)
class Seating:
    """How an env's own layout maps to arrays with a leading seat axis."""

    num_players: int
    simultaneous: bool

    @classmethod
    def of(cls, env: Env) -> "Seating":
        return cls(env.num_players, env.num_players > 1 and not isinstance(env, TurnBasedEnv))

    @property
    def num_seats(self) -> int:
        return self.num_players if self.simultaneous else 1

    def lift(self, tree: Tree) -> Tree:
        """One env's observation, mask or action, with a seat axis."""
        return tree if self.simultaneous else jax.tree.map(lambda leaf: leaf[None], tree)

    def lower(self, tree: Tree) -> Tree:
        """The inverse of `lift`."""
        return tree if self.simultaneous else jax.tree.map(lambda leaf: leaf[0], tree)

    def seat_space(self, space: Space) -> Space:
        return space.per_player() if self.simultaneous else space

    def to_move(self, current_player: ArrayLike) -> Bool[Array, " players"]:
        return (jnp.arange(self.num_players) == current_player) | self.simultaneous


class View(struct.PyTreeNode):
    """What a policy may know of a state. Rollouts add `[envs]` or `[time, envs]` in front.

    Attributes:
        observation: Leaves `[seats, ...]`, or `[1, ...]` where all seats share them.
        mask: `[seats, ...]`, or None.
        to_move: `[players]`, whose turn it is.
        first: Whether the episode starts here.
        done: Whether the episode is over, so that any action is ignored.
    """

    observation: PyTree[Array]
    mask: Bool[Array, "..."] | None
    to_move: Bool[Array, "... players"]
    first: Bool[Array, "..."]
    done: Bool[Array, "..."]

    @classmethod
    def of(cls, env: Env, states: Any) -> "View":
        """The views of a batch of states, `[envs]`."""
        seating = Seating.of(env)

        def view(state: Any) -> View:
            return cls(
                observation=seating.lift(env.observe(state)),
                mask=seating.lift(env.action_mask(state)) if env.restricts_actions else None,
                to_move=seating.to_move(state.current_player if turn_based else 0),
                first=state.step_count == 0,
                done=state.done,
            )

        turn_based = isinstance(env, TurnBasedEnv)
        return jax.vmap(view)(states)

    @property
    def active(self) -> Bool[Array, "... players"]:
        """The players whose actions count."""
        return self.to_move & ~self.done[..., None]
