"""A trunk for the bidding game."""

from typing import Any, ClassVar

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxrl.core.checks import check_count
from jaxrl.core.errors import InputError
from jaxrl.networks import auction_facts, bfloat16
from jaxrl.networks.auction_summary import CALL_PRIOR

_HINDSIGHT_SIZE = 96  # as in the env
# The bits of the observation up to the bid of 5NT, and those of the cards from the ten up.
_BELOW_SLAM, _HONOURS = slice(8 + 12 * 25), slice(-20, None)


class BidderNetwork(nn.Module):
    """For `jaxrl.make("bridge-bidding")`. The critic sees only `hindsight`, so train with that.

    The bidder sees the calls below slam, its honours, and 184 facts such as "at least 15 points".

    Attributes:
        width: Of each of the bidder's layers.
        depth: How many there are. Each after the first adds to the one before it.
        critic_width: Of the critic's first layer. Its second has a quarter of that.
        bfloat16: Round the factors of matrix products, which recent CPUs multiply far faster.
    """

    width: int = 256
    depth: int = 3
    critic_width: int = 128
    bfloat16: bool = False
    gives_logits: ClassVar[bool] = True

    @nn.compact
    def __call__(self, observation: Array | dict[str, Array]) -> tuple[Array, Array]:
        for name in ("width", "depth", "critic_width"):
            check_count(name, getattr(self, name))
        parts = observation if isinstance(observation, dict) else {"auction": observation}
        if parts.keys() - {"hindsight"} != {"auction"} or parts["auction"].shape[-1] != 480:
            raise InputError("BidderNetwork needs the env bridge-bidding")
        batch, bits = parts["auction"].shape[:-1], parts["auction"].reshape(-1, 480)
        facts = self._multiply(bits.astype(float), auction_facts.WEIGHTS) > auction_facts.LIMITS

        seen = jnp.concatenate([bits[:, _BELOW_SLAM], bits[:, _HONOURS], facts], 1)
        bidder = nn.relu(self._dense("bidder_0", self.width, seen.astype(float), first=True))
        for number in range(1, self.depth):
            bidder += nn.relu(self._dense(f"bidder_{number}", self.width, bidder, 1 / self.depth))
        logits = self._dense("calls", len(CALL_PRIOR), bidder, 0.02).T + CALL_PRIOR

        known = parts.get("hindsight", jnp.zeros((*batch, _HINDSIGHT_SIZE))).reshape(len(bits), -1)
        critic = nn.relu(self._dense("critic_0", self.critic_width, known, first=True))
        critic = nn.relu(self._dense("critic_1", self.critic_width // 4 or 1, critic))
        return logits.reshape(*batch, -1), critic.T.reshape(*batch, -1)

    def _dense(
        self, name: str, width: int, inputs: Array, variance: float = 2, first: bool = False
    ) -> Float[Array, "width rows"]:
        """A `first` layer takes `[rows, features]`, and any other takes `[features, rows]`.

        With the rows last, a CPU multiplies faster in bfloat16.
        """
        size = inputs.shape[first]
        init = nn.initializers.normal((variance / size) ** 0.5)
        kernel = self.param(f"{name}_kernel", init, (width, size), float)
        bias = self.param(f"{name}_bias", nn.initializers.zeros, (width, 1), float)
        return self._multiply(kernel, inputs, first) + bias

    @nn.nowrap
    def _multiply(self, left: Array, right: Any, transposed: bool = False) -> Array:
        if self.bfloat16:
            return bfloat16.product(left, right, transposed)
        return left @ (right.T if transposed else right)
