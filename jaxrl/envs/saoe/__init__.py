"""Single-asset order execution, after Microsoft's qlib."""

from typing import TYPE_CHECKING

from jaxrl.core.lazy import lazy_names
from jaxrl.envs.saoe.actions import Categorical, Volume
from jaxrl.envs.saoe.backtests import Backtest, backtest
from jaxrl.envs.saoe.env import Saoe
from jaxrl.envs.saoe.execution import Exchange, Simple
from jaxrl.envs.saoe.frontier import CostAndRisk
from jaxrl.envs.saoe.impact import Impact, SquareRootImpact, TransientImpact
from jaxrl.envs.saoe.market import Market
from jaxrl.envs.saoe.metrics import Metrics
from jaxrl.envs.saoe.observations import Compact, CurrentStep, FullHistory
from jaxrl.envs.saoe.orders import BUY, SELL, Order, generate_orders
from jaxrl.envs.saoe.own_parts import Parts
from jaxrl.envs.saoe.parts import Action, Observation, Reward
from jaxrl.envs.saoe.rewards import NetAdvantage, PAPenaltyReward, PPOReward
from jaxrl.envs.saoe.schedules import (
    AlmgrenChriss,
    Momentum,
    PercentOfVolume,
    Schedule,
    Twap,
    TwapRelative,
    Vwap,
)
from jaxrl.envs.saoe.splits import split_by_date
from jaxrl.envs.saoe.state import SaoeState
from jaxrl.envs.saoe.synthetic import synthetic_market

if TYPE_CHECKING:
    from jaxrl.readers.saoe.bars import load_bars
    from jaxrl.readers.saoe.order_files import load_orders

__all__ = [
    "BUY",
    "SELL",
    "Action",
    "AlmgrenChriss",
    "Backtest",
    "Categorical",
    "Compact",
    "CostAndRisk",
    "CurrentStep",
    "Exchange",
    "FullHistory",
    "Impact",
    "Market",
    "Metrics",
    "Momentum",
    "NetAdvantage",
    "Observation",
    "Order",
    "PAPenaltyReward",
    "PPOReward",
    "Parts",
    "PercentOfVolume",
    "Reward",
    "Saoe",
    "SaoeState",
    "Schedule",
    "Simple",
    "SquareRootImpact",
    "TransientImpact",
    "Twap",
    "TwapRelative",
    "Volume",
    "Vwap",
    "backtest",
    "generate_orders",
    "load_bars",
    "load_orders",
    "split_by_date",
    "synthetic_market",
]

# Loaded on first use, so that the env needs no pandas.
__getattr__ = lazy_names(
    __name__,
    {"load_bars": "jaxrl.readers.saoe.bars", "load_orders": "jaxrl.readers.saoe.order_files"},
)


def __dir__() -> list[str]:
    return __all__
