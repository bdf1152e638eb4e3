"""Pgx's games under jaxrl's contract."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from jaxrl.adapters.foreign import DEFAULT_MAX_STEPS, typed_like, wrong_kind
from jaxrl.core import Box, Discrete, Env, Space, TurnBasedEnv, TurnBasedState
from jaxrl.core.checks import check_count
from jaxrl.core.errors import InputError
from jaxrl.core.extras import require

# Pgx declares no lengths. These are bounds that follow from its rules, or its own limits.
_LONGEST = {
    "animal_shogi": 256,
    "bridge_bidding": 319,
    "chess": 512,
    "connect_four": 42,
    "gardner_chess": 256,
    "kuhn_poker": 3,
    "leduc_holdem": 8,
    "minatar-freeway": 2501,
    "othello": 122,
    "shogi": 512,
    "sparrow_mahjong": 44,
    "tic_tac_toe": 9,
}
_ENDLESS = {"2048": 10_000, "backgammon": 2000}  # our own limits
_STEP_STREAM = 2**31 - 1  # folded into the key, so steps share no chance with `init`


class PgxState(TurnBasedState):
    """`inner` is Pgx's own state."""

    inner: Any
    key: PRNGKeyArray


class PgxEnv(Env[PgxState]):
    """A Pgx env, `source`, for one player. `PgxGame` adds turns for several."""

    source: Any = struct.field(pytree_node=False)
    observation_space: Box = struct.field(pytree_node=False, default=Box())
    action_space: Space = struct.field(pytree_node=False, default=Discrete(1))
    max_steps: int = struct.field(pytree_node=False, default=DEFAULT_MAX_STEPS)

    @property
    def num_players(self) -> int:
        return self.source.num_players

    def action_mask(self, state: PgxState) -> Array:
        return state.inner.legal_action_mask

    def _reset(self, key: PRNGKeyArray) -> PgxState:
        inner = self.source.init(key)
        player = jnp.asarray(inner.current_player, int)
        return PgxState(inner, jax.random.fold_in(key, _STEP_STREAM), current_player=player)

    def _step(self, state: PgxState, action: Array) -> PgxState:
        key = jax.random.fold_in(state.key, state.step_count)
        inner = self.source.step(state.inner, action.astype(jnp.int32), key)
        moved = state.replace(
            inner=inner,
            current_player=inner.current_player,
            reward=inner.rewards,
            terminated=inner.terminated,
            truncated=inner.truncated & ~inner.terminated,
        )
        return typed_like(moved, state)

    def _observe(self, state: PgxState) -> Array:
        return state.inner.observation.astype(self.observation_space.dtype)


class PgxGame(PgxEnv, TurnBasedEnv[PgxState]):
    def observe(self, state: PgxState, player: ArrayLike | None = None) -> Array:
        # Pgx has already worked out what the player to move sees.
        return self._observe(state) if player is None else super().observe(state, player)

    @property
    def teams(self) -> tuple[int, ...]:
        return (0, 0, 1, 1) if self.source.id == "bridge_bidding" else super().teams

    def _observe_as(self, state: PgxState, player: Array) -> Array:
        seen = self.source._observe(state.inner, player.astype(jnp.int32))
        return seen.astype(self.observation_space.dtype)


def from_pgx(env: Any, *, max_steps: int | None = None) -> Env:
    """A Pgx game as a jaxrl env, which is turn-based unless it has one player.

    `state.inner` is Pgx's state. Players keep Pgx's ids, which it shuffles at each reset: player 0
    need not move first.

    Args:
        env: A Pgx env, or a name for `pgx.make`.
        max_steps: Where an episode is truncated. By default, the game's greatest length. For games
            that have none it is 1,000, but 2,000 for backgammon and 10,000 for 2048.
    """
    pgx = require("pgx", "pgx")
    source = _make(pgx, env) if isinstance(env, str) else env
    if not isinstance(source, pgx.Env):
        raise wrong_kind("env must be a name or an env from pgx.make", env)
    max_steps = _longest(source) if max_steps is None else max_steps
    check_count("max_steps", max_steps, high=2**31 - 1)
    first = jax.eval_shape(source.init, jax.random.key(0))
    shape = first.observation.shape
    seen = Box(0, 1, shape, bool) if first.observation.dtype == bool else Box(shape=shape)
    kind = PgxGame if source.num_players > 1 else PgxEnv
    return kind(source, seen, Discrete(len(first.legal_action_mask)), max_steps)


@functools.cache  # so that envs of one name share their compilations
def _make(pgx: Any, name: str) -> Any:
    try:
        return pgx.make(name)
    except ValueError:
        names = ", ".join(pgx.available_envs())
        raise InputError(f"Pgx has no game {name!r}; it has {names}") from None


def _longest(source: Any) -> int:
    if source.id.startswith("go_"):
        return source._game.max_termination_steps
    if source.id == "hex":
        return source._game.size**2 + 1  # with the swap
    return (_LONGEST | _ENDLESS).get(source.id, DEFAULT_MAX_STEPS)
