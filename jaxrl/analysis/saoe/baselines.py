"""The standard schedules, and whether a policy's lead over the best of them is real."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxrl.analysis.estimates import Estimate, estimate_mean
from jaxrl.envs import saoe
from jaxrl.envs.saoe.backtests import backtest_in_batches
from jaxrl.envs.saoe.splits import dates_of

RULE = "momentum rule"
# With no risk aversion the optimum is TWAP, which has its row already.
_NEUTRAL_URGENCY = 2.0


class _OneOf(saoe.Schedule):
    """Follows `schedules[number]`. That is traced, so all baselines share one compiled backtest."""

    schedules: tuple[saoe.Schedule, ...]
    number: int

    def plan(self, env: saoe.Saoe, state: saoe.SaoeState) -> Array:
        return jnp.stack([each.plan(env, state) for each in self.schedules])[self.number]


def baselines(env: saoe.Saoe) -> dict[str, saoe.Schedule]:
    """The standard schedules by name. A synthetic market adds the rule that finds its signal."""
    urgency = None if getattr(env.reward, "risk_aversion", 0) else _NEUTRAL_URGENCY
    name = "Almgren-Chriss" + (f" (urgency {urgency:g})" if urgency else "")
    schedules = {
        "TWAP": saoe.Twap("step" if isinstance(env.execution, saoe.Exchange) else "tick"),
        "VWAP": saoe.Vwap(),
        "percent of volume": saoe.PercentOfVolume(),
        name: saoe.AlmgrenChriss(urgency),
        **({RULE: saoe.Momentum()} if env.market.synthetic else {}),
    }
    every = tuple(schedules.values())
    return {name: _OneOf(every, number) for number, name in enumerate(schedules)}


def backtest_baselines(env: saoe.Saoe, orders: saoe.Order) -> dict[str, saoe.Backtest]:
    return {name: backtest_in_batches(env, each, orders) for name, each in baselines(env).items()}


class Yardstick(NamedTuple):
    """Some orders and each baseline's rewards on them, `[orders]`, to measure a policy against."""

    env: saoe.Saoe
    orders: saoe.Order
    rewards: dict[str, np.ndarray]

    @classmethod
    def of(cls, env: saoe.Saoe, orders: saoe.Order) -> "Yardstick":
        played = backtest_baselines(env, orders)
        return cls(env, orders, {name: np.asarray(x.total_reward) for name, x in played.items()})

    @property
    def best(self) -> str:
        """The standard schedule with the highest mean reward."""
        return max((x for x in self.rewards if x != RULE), key=lambda x: self.rewards[x].mean())

    def measure(self, policy: Any, against: str | None = None) -> tuple[float, Estimate]:
        """The policy's mean reward, and its lead over a baseline: by default, the best."""
        reward = np.asarray(backtest_in_batches(self.env, policy, self.orders).total_reward)
        lead = reward - self.rewards[against or self.best]
        return float(reward.mean()), estimate_mean(lead, dates_of(self.orders, self.env.market))
