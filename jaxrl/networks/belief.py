"""A network for the hidden hands in bridge."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxrl.core.checks import check_count
from jaxrl.networks.auction_summary import HAND_START, summarize
from jaxrl.networks.shared_features import dense

_RANK, _SUIT = np.divmod(np.arange(52), 4)
# Each honour from the ten up is a class of its own, and the spot cards of a suit share one.
_CARDS_IN_CLASS = np.eye(24, dtype=np.float32)[4 * np.maximum(_RANK - 7, 0) + _SUIT].T


class BeliefNetwork(nn.Module):
    """From bridge's auction observation, `[..., 480]`, to log-probabilities `[..., 3, 52]`.

    For each card they are a softmax over the left-hand opponent, partner and right-hand opponent.
    Those of the observer's own cards mean nothing. Untrained, every probability is a third.

    Attributes:
        hidden: The width of each dense layer.
    """

    hidden: tuple[int, ...] = (256, 256)

    @nn.compact
    def __call__(self, observation: Float[Array, "... 480"]) -> Float[Array, "... 3 52"]:
        check_count("each of hidden", min(self.hidden, default=None))
        rows = observation.reshape(-1, observation.shape[-1]).astype(float)
        features = summarize(rows)
        for depth, width in enumerate(self.hidden):
            features = nn.relu(
                dense(width, f"hidden_{depth}", init=nn.linear.default_kernel_init)(features)
            )
        by_class = dense(3 * 24, "seats", init=nn.initializers.zeros)(features).reshape(-1, 24)
        beliefs = nn.log_softmax((by_class @ _CARDS_IN_CLASS).reshape(-1, 3, 52), axis=1)
        # Nudge each seat's beliefs toward a total of 13 cards. The softmax over three seats undoes
        # a third of any shift, so the shift is 1.5 times the error.
        sizes = (jnp.exp(beliefs) * (1 - rows[:, None, HAND_START:])).sum(2, keepdims=True)
        beliefs = nn.log_softmax(beliefs - 1.5 * jnp.log(sizes), axis=1)
        return beliefs.reshape(*observation.shape[:-1], 3, 52)
