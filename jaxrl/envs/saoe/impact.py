"""What an order's own trading does to its prices."""

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxrl.core.checks import check_number
from jaxrl.envs.saoe.metrics import over_the_day
from jaxrl.envs.saoe.parts import Part
from jaxrl.envs.saoe.state import BASIS_POINTS, Bars, SaoeState, ratio

if TYPE_CHECKING:
    from jaxrl.envs.saoe.env import Saoe

# A bar with few trades still has a book, so it counts as this share of the day's mean bar.
_THINNEST_BAR = 0.1


class Impact(Part):
    """Almgren and Chriss's linear costs, in basis points of the bar's price.

    They are paid on top of the recorded prices, which never change. For a model of your own,
    subclass it and define `slippage`. Each share of a fill pays:

        half_spread + temporary * fill / bar's volume + permanent * dealt before / day's volume

    A bar counts as at least a tenth of the day's mean bar.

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
        pressure = self._pressure(ratio(fills, jnp.maximum(bars.volume, _THINNEST_BAR * mean_bar)))
        share_of_day = ratio(dealt_before + jnp.cumsum(fills) - fills, state.day_volume)
        rate = self.half_spread + self.temporary * pressure + self.permanent * share_of_day
        return fills * bars.price * rate / BASIS_POINTS

    def validate(self, env: "Saoe") -> None:
        for name in ("half_spread", "temporary", "permanent"):
            check_number(name, getattr(self, name), high=1e9)

    def _pressure(self, share_of_bar: Array) -> Array:
        return share_of_bar


class SquareRootImpact(Impact):
    """As `Impact`, but a fill pays `temporary * sqrt(fill / bar's volume)`."""

    def _pressure(self, share_of_bar: Array) -> Array:
        is_dealt = share_of_bar > 0  # at 0 the slope is infinite
        return is_dealt * jnp.sqrt(jnp.where(is_dealt, share_of_bar, 1))


class TransientImpact(Impact):
    """`Impact`, and a push on the price that fades, as in Obizhaeva and Wang (2013).

    A fill `x[t]` walks through a book of even depth that has yet to recover from earlier ones:

        transient * (x[t] / 2 + sum(x[s] * 0.5 ** ((t - s) / half_life) for s < t)) / day's volume

    Attributes:
        transient: The push, in basis points, of dealing the whole day's volume at once.
        half_life: The bars in which half of a push fades.
    """

    transient: float = 0.0
    half_life: float = 10.0

    def slippage(
        self, env: "Saoe", state: SaoeState, bars: Bars, fills: Array, dealt_before: Array | float
    ) -> Float[Array, " ticks"]:
        kept = 0.5 ** (1 / self.half_life)
        day = over_the_day(env, state, state.history.fills)
        _, earlier = jax.lax.scan(lambda push, fill: (kept * (push + fill), push), 0 * day[0], day)
        rate = self.transient * ratio(earlier[bars.tick] + fills / 2, state.day_volume)
        lasting = super().slippage(env, state, bars, fills, dealt_before)
        return lasting + fills * bars.price * rate / BASIS_POINTS

    def validate(self, env: "Saoe") -> None:
        super().validate(env)
        check_number("transient", self.transient, high=1e9)
        check_number("half_life", self.half_life, low=1e-3, high=1e9)


MODELS: dict[str, type[Impact]] = {
    "linear": Impact,
    "square-root": SquareRootImpact,
    "transient": TransientImpact,
}
