"""Fills that were really made, passed through the env, so that they are measured as its own are."""

from typing import Any

import jax
from flax import struct
from jaxtyping import Array, ArrayLike, Float

from jaxrl.core.rollouts import Agent
from jaxrl.envs.saoe.backtests import Backtest, playable, work
from jaxrl.envs.saoe.env import Saoe
from jaxrl.envs.saoe.impact import Impact
from jaxrl.envs.saoe.orders import Order, completed
from jaxrl.envs.saoe.parts import Execution
from jaxrl.envs.saoe.schedules import Twap
from jaxrl.envs.saoe.state import Bars, SaoeState, Step


class Fills(struct.PyTreeNode):
    """What some orders dealt in each bar of their days.

    Attributes:
        shares: Positive for both directions.
        fees: In money.
        slippage: The money lost against dealing at the bar's price. It may be negative.
    """

    orders: Order
    shares: Float[ArrayLike, "orders ticks"]
    fees: Float[ArrayLike, "orders ticks"]
    slippage: Float[ArrayLike, "orders ticks"]


class _Dealt(Execution):
    """Deals the recorded shares, whatever is asked."""

    shares: Array
    fees: Array

    ends_when_filled = False

    def fill(self, env: Saoe, state: SaoeState, bars: Bars, asked: Array) -> Step:
        fills, fees = (values[bars.tick] * bars.inside for values in (self.shares, self.fees))
        return Step(asked, fills.sum(), state.position - fills.sum(), fills, fees)


class _Paid(Impact):
    """Charges the recorded slippage."""

    paid: Any = None

    def slippage(self, env: Saoe, state: SaoeState, bars: Bars, *_: Any) -> Array:
        return self.paid[bars.tick] * bars.inside


def replay(env: Saoe, fills: Fills, strategy: Any = None) -> Backtest:
    """The backtest in which just these `fills` are dealt, at just these costs.

    `state.history.asked` has what a `strategy` would ask at each step, given the fills before it.
    """
    return _replay(*playable(env, Twap() if strategy is None else strategy), fills)


@jax.jit
def _replay(env: Saoe, agent: Agent, fills: Fills) -> Backtest:
    def one(row: Any) -> Backtest:
        as_dealt = env.replace(
            execution=_Dealt(row.shares, row.fees), impact=_Paid(paid=row.slippage)
        )
        result = work(as_dealt, agent, jax.tree.map(lambda x: x[None], row.orders), key)
        return jax.tree.map(lambda leaf: leaf[0], result)

    key = jax.random.key(0)
    return jax.vmap(one)(fills.replace(orders=completed(fills.orders, env.market)))


@jax.jit
def fills_of(env: Saoe, states: SaoeState) -> Fills:
    """The fills of a batch of simulated orders, with the slippage that `env` would charge."""
    bars = jax.vmap(env.tick_metrics)(states)
    return Fills(states.order, bars.deal_amount, bars.trade_cost, bars.slippage)
