"""A trunk that bids and plays bridge."""

from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxrl.core.checks import check_count
from jaxrl.core.errors import InputError
from jaxrl.networks.auction_summary import CALL_PRIOR, summarize
from jaxrl.networks.shared_features import dense

_RANK = np.linspace(-1, 1, 13, dtype=np.float32)
_SMALL = nn.initializers.normal(0.01)


class BridgeNetwork(nn.Module):
    """For `jaxrl.make("bridge", observation="features")`.

    Dense layers over the auction score the calls. One small network, applied to each suit in turn,
    scores the cards, so that what it learns of one suit holds for all.

    Attributes:
        hidden: The width of each of the bidder's layers.
        suit_width: The width of the layers that score the cards, and of the critic's.
    """

    hidden: tuple[int, ...] = (128, 128)
    suit_width: int = 32
    gives_logits: ClassVar[bool] = True

    @nn.compact
    def __call__(self, observation: dict[str, Array]) -> tuple[Array, Array]:
        check_count("each of hidden", min(self.hidden, default=None))
        check_count("suit_width", self.suit_width)
        if "cards" not in observation:
            raise InputError('BridgeNetwork needs the bridge env with observation="features"')
        batch = observation["table"].shape[:-1]
        auction, cards, table = (
            observation[name].reshape(-1, *observation[name].shape[len(batch) :]).astype(float)
            for name in ("auction", "cards", "table")
        )
        bidder = jnp.concatenate([summarize(auction), table], 1)
        for depth, width in enumerate(self.hidden):
            bidder = self._layer(f"bidder_{depth}", width, bidder)
        card_logits, suits = self._score_cards(cards, table)
        call_logits = dense(38, "calls", init=_SMALL)(bidder) + CALL_PRIOR
        logits = jnp.concatenate([card_logits, call_logits], 1)

        critic = jnp.concatenate([table, *jax.lax.stop_gradient((suits, bidder))], 1)
        for depth in range(2):
            critic = self._layer(f"critic_{depth}", 2 * self.suit_width, critic)
        return logits.reshape(*batch, -1), critic.reshape(*batch, -1)

    def _score_cards(
        self, cards: Float[Array, "rows 4 8 13"], table: Float[Array, "rows 50"]
    ) -> tuple[Float[Array, "rows 52"], Float[Array, "rows width"]]:
        width, rows = self.suit_width, len(cards)
        suits = self._layer("suit_0", width, cards.reshape(rows, 4, -1), table)
        suits = self._layer("suit_1", width, suits, _mean(suits))
        outputs = dense(13 + 5, "cards", init=_SMALL)(suits)
        # Each rank gets a score. Five more outputs weigh facts that matter for any rank, such as
        # whether the card would win the trick.
        by_rank, (slope, win, win_slope, master, master_slope) = (
            outputs[..., :13],
            jnp.split(outputs[..., 13:], 5, -1),
        )
        logits = (
            by_rank
            + slope * _RANK
            + cards[:, :, 6] * (win + win_slope * _RANK)
            + cards[:, :, 7] * (master + master_slope * _RANK)
        )
        return logits.transpose(0, 2, 1).reshape(rows, 52), _mean(suits)

    def _layer(self, name: str, width: int, inputs: Array, context: Array | None = None) -> Array:
        """`context`, `[rows, features]`, is an input that the suits share."""
        init = nn.initializers.he_normal()
        total = dense(width, name, init=init)(inputs)
        if context is not None:
            total += dense(width, f"{name}_context", use_bias=False, init=init)(context)[:, None]
        return nn.relu(total)


def _mean(suits: Float[Array, "rows 4 width"]) -> Float[Array, "rows width"]:
    # On a CPU three additions are many times faster than a reduction over a middle axis.
    return (suits[:, 0] + suits[:, 1] + suits[:, 2] + suits[:, 3]) / 4
