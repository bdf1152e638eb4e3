"""Rewards: one for training, and qlib's two for parity."""

from typing import TYPE_CHECKING, Literal

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array

from jaxrl.core.checks import check_choice, check_number
from jaxrl.envs.saoe.metrics import fill_advantage, vwap_excess
from jaxrl.envs.saoe.parts import Reward
from jaxrl.envs.saoe.state import BASIS_POINTS, SaoeState, advantage, ratio

if TYPE_CHECKING:
    from jaxrl.envs.saoe.env import Saoe


class NetAdvantage(Reward):
    """The price advantage of what was filled, less all costs, in basis points of the whole order.

    What stays unfilled is valued at the window's last price and then charged, so leaving an order
    open does not escape a bad price.

    Attributes:
        unfilled_penalty: That charge, in basis points. Keep it above the cost of trading.
        risk_aversion: The weight, per basis point, of the variance of the position's value. Each
            bar costs this times `(volatility in basis points * share of the order still held)^2`.
        benchmark: The window's price to beat.
    """

    unfilled_penalty: float = 100.0
    risk_aversion: float = 0.0
    benchmark: Literal["twap", "vwap", "arrival"] = struct.field(pytree_node=False, default="twap")

    def __call__(self, env: "Saoe", state: SaoeState) -> Array:
        order, fills = state.order, state.last_step.fills
        bars = env.step_bars(order, state.cur_step - 1)
        excess = state.twap_excess * (self.benchmark == "twap")
        if self.benchmark == "vwap":
            excess = vwap_excess(env, state)
        gains = advantage(state, bars.price, excess)
        dealt_before = order.amount - state.position - fills.sum()
        costs = state.last_step.fees + env.slippage(state, bars, fills, dealt_before)
        net = fills * gains - costs * (BASIS_POINTS / (state.arrival_price + excess))
        is_last = bars.tick == order.end_tick - 1
        net += is_last * state.position * (gains - self.unfilled_penalty)
        return jnp.sum(net / order.amount - self.risk_aversion * variance_held(env, state))

    def validate(self, env: "Saoe") -> None:
        check_number("unfilled_penalty", self.unfilled_penalty, high=1e9)
        check_number("risk_aversion", self.risk_aversion, high=1e9)
        check_choice("benchmark", self.benchmark, ("twap", "vwap", "arrival"))


def variance_held(env: "Saoe", state: SaoeState) -> Array:
    """For each bar of the last step, the variance of what is held, in squared basis points."""
    order, fills = state.order, state.last_step.fills
    held = (state.position + fills.sum() - jnp.cumsum(fills)) / order.amount
    variance = (BASIS_POINTS * env.market.volatility[order.day]) ** 2
    return variance * held**2 * env.step_bars(order, state.cur_step - 1).inside


class PAPenaltyReward(Reward):
    """qlib's `scale * (pa * asked / amount - penalty * sum((fill / amount)^2))` for each step.

    It weighs by the volume asked, and a buy that fills nothing has a `pa` of 10,000. A policy can
    exploit that wherever fills are capped.
    """

    penalty: float = 100.0
    scale: float = 1.0

    def __call__(self, env: "Saoe", state: SaoeState) -> Array:
        order, fills = state.order, state.last_step.fills
        gains = advantage(state, env.step_bars(order, state.cur_step - 1).price)
        pa = fill_advantage(order, jnp.sum(fills * gains), fills.sum())
        crowding = jnp.sum((fills / order.amount) ** 2)
        return self.scale * (pa * state.last_step.asked / order.amount - self.penalty * crowding)

    def validate(self, env: "Saoe") -> None:
        check_number("penalty", self.penalty)
        check_number("scale", self.scale)


class PPOReward(Reward):
    """qlib's -1, 0 or 1, for fills worse than the whole day's mean price, better, or 10% better.

    It is given after step `max_step - 1`, and again when the order is filled.

    Attributes:
        max_step: By default, the number of steps in the order's window.
    """

    max_step: int | None = None

    def __call__(self, env: "Saoe", state: SaoeState) -> Array:
        order, so_far = state.order, env.metrics(state)
        day = env.bars(order, 0, env.market.max_ticks)
        mean = ratio(jnp.sum(day.price, where=day.tradable), day.tradable.sum())
        dealt = jnp.where(so_far.deal_amount > 0, so_far.trade_price, so_far.market_price)
        gain = jnp.where(order.sign > 0, ratio(dealt, mean, 1.0), ratio(mean, dealt, 1.0))
        max_step = env.num_steps(order) if self.max_step is None else self.max_step
        due = (state.cur_step == max_step - 1) | (state.position == 0)
        return jnp.where(due, (gain >= 1.1).astype(float) - (gain < 1), 0)

    def validate(self, env: "Saoe") -> None:
        if self.max_step is not None:
            check_number("max_step", self.max_step, low=1)
