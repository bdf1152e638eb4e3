"""A trunk with memory."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, PyTree

from jaxrl.core.checks import check_choice, check_count
from jaxrl.core.pytree import pad_rank, select
from jaxrl.networks.mlp import MLP

CELLS = {"gru": nn.GRUCell, "lstm": nn.OptimizedLSTMCell}


class Recurrent(nn.Module):
    """Dense layers and then a recurrent cell, with a memory of its own for each player.

    Attributes:
        cell: "gru" or "lstm".
        memory_size: The width of the cell.
        encoder: The layers before the cell. Its `shared_trunk` holds for the cell as well.
    """

    cell: str = "gru"
    memory_size: int = 64
    encoder: MLP = MLP(hidden=(64,))

    @nn.nowrap
    def initial_memory(self, shape: tuple[int, int]) -> PyTree[Array]:
        """The memory at the start of an episode, with leaves `[envs, players, ...]`."""
        check_choice("cell", self.cell, CELLS)
        check_count("memory_size", self.memory_size)
        zeros = jnp.zeros((*shape, self.memory_size))
        one = (zeros, zeros) if self.cell == "lstm" else zeros
        return {"actor": one} if self.encoder.shared_trunk else {"actor": one, "critic": one}

    @nn.compact
    def __call__(
        self,
        observation: PyTree[Array],
        memory: PyTree[Array],
        first: Bool[Array, "time envs"],
        active: Bool[Array, "time envs players"],
    ) -> tuple[Array, Array, PyTree[Array]]:
        """Actor features, critic features and the last memory, for a whole sequence.

        All memories of an env are cleared where `first`; a player's moves on only where `active`.
        """
        inputs = dict(zip(("actor", "critic"), self.encoder(observation), strict=True))
        scan = nn.scan(_step, variable_broadcast="params", split_rngs={"params": False})
        last, outputs = {}, {}
        for name in sorted(memory):
            cell = CELLS[self.cell](self.memory_size, param_dtype=float, name=f"{name}_cell")
            last[name], outputs[name] = scan(cell, memory[name], (inputs[name], first, active))
        return outputs["actor"], outputs.get("critic", outputs["actor"]), last


def _step(cell: nn.Module, memory: Any, inputs: tuple[Array, Array, Array]) -> tuple[Any, Array]:
    features, first, active = inputs
    memory = select(first, jax.tree.map(jnp.zeros_like, memory), memory)

    def of_player_to_move(leaf: Array) -> Array:
        return jnp.where(pad_rank(active, leaf), leaf, 0).sum(1, keepdims=True)

    # A turn-based game has one seat for all players, which takes the memory of the one who moves.
    turn_based = features.shape[1] < active.shape[1]
    seated = jax.tree.map(of_player_to_move, memory) if turn_based else memory
    seated, output = cell(seated, features)
    return select(active, seated, memory), output
