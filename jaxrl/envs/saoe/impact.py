"""What an order's own trading does to its prices."""

from typing import TYPE_CHECKING

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxrl.core.checks import check_number
from jaxrl.envs.saoe.parts import Part
from jaxrl.envs.saoe.state import BASIS_POINTS, Bars, SaoeState, ratio

if TYPE_CHECKING:
    from jaxrl.envs.saoe.env import Saoe

# A bar with few trades still has a book, so it counts as this share of the day's mean bar.
_THINNEST_BAR = 0.1


class Impact(Part):
    """Almgren and Chriss's linear costs, in basis points of the bar's price.

    They are paid on top of the recorded prices, which never change.

    Attributes:
        half_spread: Paid on every share.
        temporary: Paid on a fill as large as the bar's volume, and in proportion on others.
        permanent: Paid on all later fills once the whole day's volume has been dealt, and in
            proportion before.
    """

    half_spread: float = 0.0
    temporary: float = 0.0
    permanent: float = 0.0

    def slippage(
        self, env: "Saoe", state: SaoeState, bars: Bars, fills: Array, dealt_before: Array | float
    ) -> Float[Array, " ticks"]:
        """The cost of each bar's fill, in money. `dealt_before` is the shares of earlier bars."""
        mean_bar = state.day_volume / env.market.num_ticks[state.order.day]
        share_of_bar = ratio(fills, jnp.maximum(bars.volume, _THINNEST_BAR * mean_bar))
        share_of_day = ratio(dealt_before + jnp.cumsum(fills) - fills, state.day_volume)
        rate = self.half_spread + self.temporary * share_of_bar + self.permanent * share_of_day
        return fills * bars.price * rate / BASIS_POINTS

    def validate(self, env: "Saoe") -> None:
        for name in ("half_spread", "temporary", "permanent"):
            check_number(name, getattr(self, name), high=1e9)
