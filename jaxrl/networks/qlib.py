"""qlib's `Recurrent` network for order execution."""

import functools
from collections.abc import Mapping
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, PRNGKeyArray

from jaxrl.core.checks import check_choice, check_count
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import select
from jaxrl.networks.ragged import ragged_scan

GATES = {"rnn": 1, "gru": 3, "lstm": 4}


class QlibRecurrent(nn.Module):
    """One RNN over the day's bars and one over the order's steps, for `saoe.FullHistory`.

    Both are causal, so an episode takes one pass over its day: training reads every step's output
    from that pass, and acting goes on from where the last step stopped. Actor and critic share it.

    Attributes:
        cell: "gru", "lstm" or "rnn", with PyTorch's equations.
        hidden: The width of the RNNs and dense layers.
        output: The number of features.
        num_layers: The depth of each RNN.
    """

    cell: str = "gru"
    hidden: int = 64
    output: int = 32
    num_layers: int = 1

    # Each sequence must be one whole episode. Observations must stay raw, because the network reads
    # counts from them and divides the position by the target.
    required_settings: ClassVar = {"num_steps": None, "normalize_observations": False}

    @nn.nowrap
    def initial_memory(self, shape: tuple[int, int]) -> dict[str, Any]:
        """For each RNN, its carry and how many rows it has read."""
        check_choice("cell", self.cell, GATES)
        for name in ("hidden", "output", "num_layers"):
            check_count(name, getattr(self, name))
        width = self.num_layers * self.hidden * (1 + (self.cell == "lstm"))
        fresh = jnp.zeros((shape[0], width)), jnp.zeros(shape[0], jnp.int32)
        return {"market": fresh, "private": fresh}

    @nn.compact
    def __call__(
        self,
        observation: Mapping[str, Array],
        memory: dict[str, Any],
        first: Bool[Array, "time envs"],
        active: Bool[Array, "time envs players"],
    ) -> tuple[Array, Array, dict[str, Any]]:
        if not isinstance(observation, Mapping) or "position_history" not in observation:
            raise InputError("QlibRecurrent needs the saoe env with observation=saoe.FullHistory()")
        seen, live = {name: leaf[:, :, 0] for name, leaf in observation.items()}, active[..., 0]
        memory = select(first[0], jax.tree.map(jnp.zeros_like, memory), memory)
        # The episode's last observation holds all that its earlier ones did.
        newest = jnp.maximum(live.sum(0) - 1, 0), jnp.arange(live.shape[1])
        bars = jnp.pad(seen["data_processed"][newest].astype(float), ((0, 0), (1, 0), (0, 0)))
        held = seen["position_history"][newest] / seen["target"][0, :, None]
        elapsed = jnp.arange(held.shape[1], dtype=float) / seen["num_step"][0, :, None]
        market, market_memory = self._read("market", memory, bars, live * (seen["cur_tick"] + 1))
        private, private_memory = self._read(
            "private", memory, jnp.stack([held, elapsed], -1), live * (seen["cur_step"] + 1)
        )
        features = self._joint(market, private, seen["acquiring"] > 0, live)[:, :, None]
        return features, features, {"market": market_memory, "private": private_memory}

    def _joint(self, market: Array, private: Array, is_buy: Array, live: Array) -> Array:
        """The layers over both RNNs' outputs and the direction, for the `live` steps only."""
        # There are only two directions, so their layers run on two rows.
        directions = 1 - jnp.eye(2)
        for depth in range(2):
            layer = self._linear(f"direction_{depth}", directions.shape[-1], self.hidden)
            directions = nn.relu(_apply(layer, directions))
        inner = self._linear("joint_0", 3 * self.hidden, self.hidden)
        of_rnns, of_direction = jnp.split(inner["kernel"], [2 * self.hidden])
        outer = self._linear("joint_1", self.hidden, self.output)
        weights = of_rnns, directions @ of_direction + inner["bias"], outer
        rows = market, private, is_buy[..., None].astype(float)
        counts = live * jnp.arange(1, len(live) + 1)[:, None]
        blank = jnp.zeros((live.shape[1], self.output))
        return ragged_scan(_joint_cell, weights, blank, rows, 0 * counts[0], counts)

    def _read(self, name: str, memory: Any, rows: Array, counts: Array) -> tuple[Array, Any]:
        """The RNN's outputs after `counts`, `[time, envs]`, of its `rows`, and its new memory."""
        (carry, start), gates = memory[name], GATES[self.cell] * self.hidden
        layers = [
            [
                self._linear(f"{name}_{part}_{depth}", self.hidden, gates)
                for part in ("input", "state")
            ]
            for depth in range(self.num_layers)
        ]
        weights = self._linear(f"{name}_embedding", rows.shape[-1], self.hidden), layers
        cell = functools.partial(_stacked_cell, self.cell)
        # The first row is the same in every episode: zeros for the market, and all of the order
        # still held for the private RNN. So it is read once, for the whole batch.
        opening = jnp.zeros_like(rows[:1, 0]).at[0, 0].set(name == "private")
        begun = cell(weights, jnp.zeros_like(carry[:1]), opening)
        carry, start = jnp.where(start[:, None] > 0, carry, begun), jnp.maximum(start, 1)
        carries = ragged_scan(cell, weights, carry, rows.swapaxes(0, 1), start, counts)
        furthest = carries[counts.argmax(0), jnp.arange(len(start))]
        return carries[..., -self.hidden :], (furthest, jnp.maximum(counts.max(0), start))

    def _linear(self, name: str, inputs: int, outputs: int) -> dict[str, Array]:
        def as_pytorch(key: PRNGKeyArray) -> dict[str, Array]:
            both = jax.random.uniform(key, (inputs + 1, outputs), minval=-1) * inputs**-0.5
            return {"kernel": both[1:], "bias": both[0]}

        return self.param(name, as_pytorch)


def _apply(linear: Mapping[str, Array], inputs: Array) -> Array:
    return inputs @ linear["kernel"] + linear["bias"]


def _sigmoid(x: Array) -> Array:
    return (1 + jnp.tanh(x / 2)) / 2  # quicker on a CPU than an exponential and a division


def _joint_cell(weights: Any, carry: Array, row: tuple[Array, ...]) -> Array:
    (of_rnns, (sell, buy), outer), (*outputs, is_buy) = weights, row
    inner = jnp.concatenate(outputs, -1) @ of_rnns + jnp.where(is_buy > 0, buy, sell)
    # The zero term makes the result depend on the carry. Without it, XLA copies every carry at each
    # turn of the loop.
    return nn.relu(_apply(outer, nn.relu(inner))) + 0 * carry


def _stacked_cell(kind: str, weights: Any, carry: Array, row: Array) -> Array:
    """The carry holds each layer's state side by side, and ends with the top layer's output."""
    embedding, layers = weights
    output, states = nn.relu(_apply(embedding, row)), []
    for (from_input, from_state), state in zip(
        layers, jnp.split(carry, len(layers), -1), strict=True
    ):
        previous = state[:, -output.shape[-1] :]
        given, kept = _apply(from_input, output), _apply(from_state, previous)
        if kind == "gru":
            given_parts, kept_parts = jnp.split(given, 3, -1), jnp.split(kept, 3, -1)
            reset, update = (_sigmoid(given_parts[i] + kept_parts[i]) for i in (0, 1))
            candidate = jnp.tanh(given_parts[2] + reset * kept_parts[2])
            output = candidate + update * (previous - candidate)
        elif kind == "lstm":
            let_in, forget, candidate, let_out = jnp.split(given + kept, 4, -1)
            cell = nn.sigmoid(forget) * state[:, : output.shape[-1]]
            cell += nn.sigmoid(let_in) * jnp.tanh(candidate)
            output = nn.sigmoid(let_out) * jnp.tanh(cell)
            states.append(cell)
        else:
            output = jnp.tanh(given + kept)
        states.append(output)
    return jnp.concatenate(states, -1)
