"""Any number of deals with likely tables, from a network that learns a few solved ones.

The solver needs a third of a second for a table, and self-play bids a thousand boards in that time.
A bidder that met the same few deals again and again would learn them by heart.
"""

import dataclasses
import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxrl.algorithms.ascent import supervised
from jaxrl.envs.bridge import Deals
from jaxrl.envs.bridge.notation import HAND_SIZE

_BATCH_SIZE, _LEARNING_RATE, _WEIGHT_DECAY = 64, 1e-2, 0.3
_ESTIMATED_AT_ONCE = 1024
_FROM_DECLARER = (np.arange(4)[:, None] + np.arange(4)) % 4
_SIDE_SUITS = 1 - np.eye(5, 4, dtype=np.float32)

Tables = Float[Array, "deals 4 5"]


class TrickNetwork(nn.Module):
    """From holders `[deals, 52]` to a logistic distribution, as centre and scale, for each entry.

    One small network reads every suit as declarer sees it. So what it learns from a deal also holds
    with the seats rotated and the suits reordered.
    """

    width: int = 64

    @nn.compact
    def __call__(self, holder: Int[Array, "deals 52"]) -> tuple[Tables, Tables]:
        held = (holder.reshape(-1, 13, 4).mT[:, None] == np.arange(4)[:, None, None]).astype(float)
        length = held.sum(-1, keepdims=True)
        holdings = jnp.concatenate([held[..., 7:], length > np.arange(6), length / 4 - 0.8], -1)
        suits = holdings[:, _FROM_DECLARER].swapaxes(2, 3).reshape(len(holder), 4, 4, -1)
        for _ in range(2):
            suits = nn.gelu(nn.Dense(self.width)(suits))
        no_trump = self.param("no_trump", nn.initializers.normal(0.1), (self.width,))
        trumps = jnp.concatenate([suits, jnp.broadcast_to(no_trump, suits[:, :, :1].shape)], 2)
        as_side_suit, as_trumps = nn.Dense(self.width)(suits), nn.Dense(self.width)(trumps)
        sides = sum(
            nn.relu(as_side_suit[:, :, suit, None] + as_trumps) * _SIDE_SUITS[:, suit, None]
            for suit in range(4)
        )
        hidden = nn.gelu(nn.Dense(self.width)(jnp.concatenate([sides / 2, trumps], -1)))
        centre, scale = nn.Dense(2)(hidden).transpose(3, 0, 1, 2)
        return 6.5 + 3 * centre, 0.1 + nn.softplus(scale)


def fit_tricks(key: PRNGKeyArray, solved: Deals, total_steps: int) -> Any:
    """The parameters of a `TrickNetwork`, by the likelihood of the tables."""
    return _fit(key, solved.holder, solved.tricks, total_steps)


def estimated_deals(key: PRNGKeyArray, params: Any, count: int) -> Deals:
    """`count` random deals, each with a table that is drawn from the network's prediction."""
    deal_key, table_key = jax.random.split(key)
    deals = Deals.random(count, int(jax.random.bits(deal_key, (), jnp.uint32)))
    batches = np.resize(deals.holder, (-(-count // _ESTIMATED_AT_ONCE), _ESTIMATED_AT_ONCE, 52))
    keys = jax.random.split(table_key, len(batches))
    tables = [_draw(params, *batch) for batch in zip(keys, batches, strict=True)]
    return dataclasses.replace(deals, tricks=np.concatenate(tables)[:count])


@jax.jit
def _fit(key: PRNGKeyArray, holders: Array, tables: Array, total_steps: int) -> Any:
    def loss(params: Any, key: PRNGKeyArray) -> Array:
        rows = jax.random.randint(key, (_BATCH_SIZE,), 0, len(holders))
        (centre, scale), tricks = _predict(params, holders[rows]), tables[rows]
        below, above = (nn.sigmoid((tricks + half - centre) / scale) for half in (-0.5, 0.5))
        chance = jnp.where(tricks == HAND_SIZE, 1, above) - jnp.where(tricks == 0, 0, below)
        return -jnp.log(chance + 1e-6).mean()

    def chunk(number: Array, carry: tuple[Any, Any]) -> tuple[Any, Any]:
        schedule = {"learning_rate": _LEARNING_RATE, "chunk": number, "total_steps": total_steps}
        return supervised.descend(loss, *carry, optimizer, key, **schedule)[:2]  # type: ignore[arg-type]

    optimizer = functools.partial(optax.adamw, weight_decay=_WEIGHT_DECAY)
    params = TrickNetwork().init(key, holders[:1])
    chunks = supervised.count_chunks(total_steps)
    return jax.lax.fori_loop(0, chunks, chunk, (params, optimizer(0.0).init(params)))[0]


def _predict(params: Any, holders: Array) -> Any:
    return TrickNetwork().apply(params, holders)


@jax.jit
def _draw(params: Any, key: PRNGKeyArray, holders: Array) -> Int[Array, "deals 4 5"]:
    centre, scale = _predict(params, holders)
    # Luck in a strain is the same for partners, and the opposite for their opponents.
    luck = jax.random.logistic(key, (len(holders), 1, 5)) * np.array([[1], [-1], [1], [-1]])
    return jnp.clip(jnp.round(centre + scale * luck), 0, HAND_SIZE).astype(jnp.int8)
