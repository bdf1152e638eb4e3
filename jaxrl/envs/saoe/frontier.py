"""Execution with cost and risk as two objectives, for PGMORL."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from jaxrl.core import evaluate
from jaxrl.core.checks import check_count, check_number
from jaxrl.envs.saoe.env import Saoe
from jaxrl.envs.saoe.impact import Impact
from jaxrl.envs.saoe.market import Market
from jaxrl.envs.saoe.orders import SELL, Order
from jaxrl.envs.saoe.rewards import NetAdvantage, variance_held
from jaxrl.envs.saoe.schedules import AlmgrenChriss, Twap
from jaxrl.envs.saoe.state import BASIS_POINTS, SaoeState

# In per cent, cost and variance are of like size, so that an even grid of weights spreads well.
_PERCENT = BASIS_POINTS / 100


class CostAndRisk(Saoe):
    """`Saoe` with two objectives, the cost and the risk of Almgren and Chriss (2000).

    The first is `Saoe`'s reward, in per cent of the order. The second is minus the variance of what
    is still held, in squared per cent, summed over the step's bars:

        reward = [reward in basis points / 100, -Σ (volatility * share still held)²]

    Attributes:
        origin: The `reference_point`, if any.

    Examples:
        >>> import jax, jaxrl
        >>> env = jaxrl.make("saoe-frontier")  # their example: a sale in five periods
        >>> evenly = jaxrl.evaluate(env, lambda *_: 0.0, jax.random.key(0), num_episodes=1)
        >>> print("cost {:.1f}, variance {:.1f}".format(*-evenly[0]))
        cost 1.3, variance 4.3
    """

    origin: tuple[float, float] | None = struct.field(pytree_node=False, default=None)

    @property
    def num_objectives(self) -> int:
        return 2

    @property
    def objective_names(self) -> tuple[str, ...]:
        return "-cost (% of the order)", "-variance (squared %)"

    def known_front(self) -> np.ndarray:
        return self.almgren_chriss_front()

    @property
    def reference_point(self) -> np.ndarray | None:
        return None if self.origin is None else np.array(self.origin)

    def almgren_chriss_front(self, num_episodes: int = 1) -> Float[np.ndarray, "2000 2"]:
        """The mean returns of Almgren-Chriss schedules, from even to all at once.

        With constant prices and volumes, that is the exact front.
        """

        def returns(urgency: Any) -> Array:
            env = self.replace(action=AlmgrenChriss(urgency))
            key = jax.random.key(0)
            return evaluate(env, lambda *_: jnp.ones(()), key, num_episodes=num_episodes).mean(0)

        urgencies = np.geomspace(1e-2, 15 * self.market.max_ticks, 2000)
        return np.asarray(jax.jit(jax.vmap(returns))(urgencies), float)

    def _step(self, state: SaoeState, action: Array) -> SaoeState:
        state = super()._step(state, action)
        risk = variance_held(self, state).sum()
        return state.replace(reward=jnp.stack([state.reward / _PERCENT, -risk / _PERCENT**2]))


def liquidation(
    periods: int = 5,
    volatility: float = 190.0,
    half_spread: float = 12.5,
    temporary: float = 500.0,
    permanent: float = 50.0,
) -> CostAndRisk:
    """Sell one order at a constant price. The defaults are Almgren and Chriss's (2000) example.

    The variance is that of the stated volatility, so returns are exact expectations. All figures
    are in basis points.

    Args:
        periods: The number of trades.
        volatility: The price's standard deviation per period.
        half_spread: Paid on every share.
        temporary: Paid on a trade of the whole order, and in proportion on smaller ones.
        permanent: How far selling the whole order would move the price.
    """
    check_count("periods", periods, low=2, high=1000)
    check_number("volatility", volatility, low=1e-3, high=1e4)
    shares = np.full((1, periods), 1e6)
    market = Market.from_arrays(np.ones_like(shares), shares, volatility=volatility / BASIS_POINTS)
    impact = Impact(half_spread, temporary, permanent * periods)
    for name, value in vars(impact).items():
        if not name.startswith("_"):
            check_number(name, value, high=1e9)
    all_at_once = (half_spread + temporary) / _PERCENT
    even = (volatility / _PERCENT) ** 2 * float(((np.arange(periods) / periods) ** 2).sum())
    return CostAndRisk(
        market=market,
        ticks_per_step=1,
        action=Twap(logarithmic=True),
        reward=NetAdvantage(),
        impact=impact,
        orders=Order(np.zeros(1, int), 1e6, SELL),
        origin=(-1.1 * all_at_once, -1.1 * even),
    )
