"""A trained belief network, ready to be asked about positions."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Float

from jaxrl.core.errors import InputError
from jaxrl.core.pytree import jit
from jaxrl.envs.bridge import BridgeState
from jaxrl.envs.bridge.arguments import as_seat
from jaxrl.envs.bridge.notation import NUM_CARDS
from jaxrl.envs.bridge.observation import AUCTION_BITS, observe_auction
from jaxrl.envs.bridge.state import hand_words_of


class BeliefModel(struct.PyTreeNode):
    """A network from `[rows, 480]` to logits `[rows, 3, 52]`, with its parameters.

    Beliefs are the probabilities that the observer's left-hand opponent, partner and right-hand
    opponent were dealt each card. They are 0 for the observer's own cards.
    """

    params: Any
    network: nn.Module = struct.field(pytree_node=False)

    @jit
    def __call__(self, observation: ArrayLike) -> Float[Array, "... 3 52"]:
        """Beliefs from auction observations with all 13 cards, `[..., 480]`: a batch's `s`."""
        seen = jnp.asarray(observation, float)
        return jnp.exp(self.log_beliefs(seen)) * (1 - seen[..., None, -NUM_CARDS:])

    @jit
    def predict(self, state: BridgeState, player: ArrayLike | None = None) -> Float[Array, "3 52"]:
        """Beliefs from the auction and the hand dealt to `player`, by default the current one.

        The play so far is not used; `bridge.sample_deals` takes account of it.
        """
        seat = as_seat(state.current_player if player is None else player)
        return self(observe_auction(state.replace(hand_words=hand_words_of(state.deal)), seat))

    def log_beliefs(self, observation: Float[Array, "... 480"]) -> Float[Array, "... 3 52"]:
        """Their logarithms, which mean nothing for the observer's own cards."""
        if observation.shape[-1:] != (AUCTION_BITS,):
            raise InputError(f"observations must be [..., 480], not {list(observation.shape)}")
        logits: Any = self.network.apply(
            {"params": self.params}, observation.reshape(-1, AUCTION_BITS)
        )
        if logits.shape[1:] != (3, NUM_CARDS):
            raise InputError(f"a belief network must give [rows, 3, 52], not {list(logits.shape)}")
        return nn.log_softmax(logits, axis=1).reshape(*observation.shape[:-1], 3, NUM_CARDS)


def nats_per_card(model: BeliefModel, batch: dict[str, Array]) -> Float[Array, " rows"]:
    """The cross-entropy of each sample, as a mean over its 39 hidden cards."""
    log_beliefs = model.log_beliefs(batch["s"]).reshape(batch["belief"].shape)
    return -(log_beliefs * batch["belief"]).sum(1) / 39
