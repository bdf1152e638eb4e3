"""Dense layers for games in which all players move at once."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, PyTree

from jaxrl.networks.mlp import MLP


class GameMLP(MLP):
    """`MLP`, with choices of what the players share.

    Attributes:
        per_player: Each player has all layers to itself, the output layers too.
        central_critic: The critic also sees all other players' observations. The actor does not.
        ordinal: The choices of each `MultiDiscrete` entry are ordered levels. The policy gives a
            centre and a width for them, so what it learns of one level holds for its neighbours.
    """

    per_player: bool = False
    central_critic: bool = False
    ordinal: bool = False

    @nn.compact
    def __call__(self, observation: PyTree[Array]) -> tuple[Array, Array]:
        self._check()
        leaves = [x.reshape(*x.shape[:3], -1) for x in jax.tree.leaves(observation)]
        actor = self._layers(leaves, "actor")
        if self.central_critic:
            leaves += [_of_all_players(leaf) for leaf in leaves if leaf.shape[2] > 1]
        elif self.shared_trunk:
            return actor, actor
        return actor, self._layers(leaves, "critic")

    def _layers(self, leaves: list[Array], name: str) -> Array:
        if not self.per_player:
            return self._stack(leaves, name)
        seats = max(leaf.shape[2] for leaf in leaves)
        rows = [jnp.broadcast_to(x, (*x.shape[:2], seats, x.shape[3])) for x in leaves]
        own = for_each_seat(MLP)(self.hidden, self.activation, True, self.layer_norm, name=name)
        return own(jnp.concatenate(rows, -1)[:, :, :, None])[0][:, :, :, 0]


def for_each_seat(kind: type[nn.Module]) -> type:
    """`kind`, with parameters of its own for each seat of its inputs `[time, envs, seats, ...]`."""
    return nn.vmap(kind, {"params": 0}, {"params": True}, in_axes=2, out_axes=2)


def _of_all_players(leaf: Array) -> Array:
    """One row for all, scaled so that together the others weigh as much as a player's own."""
    return leaf.reshape(*leaf.shape[:2], 1, -1) / leaf.shape[2] ** 0.5
