"""qlib's records of an order: by tick, by step and in all."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array

from jaxrl.envs.saoe.orders import Order
from jaxrl.envs.saoe.state import BASIS_POINTS, SaoeState, advantage, ratio

if TYPE_CHECKING:
    from jaxrl.envs.saoe.env import Saoe


class Metrics(struct.PyTreeNode):
    """What happened in a bar, a step or the whole order so far. Advantages are in basis points.

    With no fill, a step or an order has a `trade_price` of 0, and so advantages of -10,000 for a
    sell and +10,000 for a buy, as in qlib. Keep those out of averages.

    Attributes:
        visited: Whether the order has passed through this bar or step. Others hold no result.
        market_volume: The market's shares.
        market_price: The plain mean of its prices.
        amount: Shares that the actions asked for.
        inner_amount: Shares asked of the market.
        deal_amount: Shares dealt.
        trade_price: Their mean price, before costs.
        trade_value: Their value, before costs.
        trade_cost: Fees, in money.
        slippage: Spread and impact, in money.
        position: Shares left afterwards.
        ffr: The share of the order that was dealt.
        pa: The advantage of `trade_price` over the window's TWAP.
        pa_vwap, pa_arrival: That over the window's VWAP, and over its first price.
        pa_net: `pa` less fees and slippage, for the shares dealt.
    """

    visited: Array
    market_volume: Array
    market_price: Array
    amount: Array
    inner_amount: Array
    deal_amount: Array
    trade_price: Array
    trade_value: Array
    trade_cost: Array
    slippage: Array
    position: Array
    ffr: Array
    pa: Array
    pa_vwap: Array
    pa_arrival: Array
    pa_net: Array


def by_tick(env: "Saoe", state: SaoeState) -> Metrics:
    fills = over_the_day(env, state, state.history.fills)
    left = state.position + jnp.cumsum(jnp.append(fills[1:], 0)[::-1])[::-1]
    return _summarize(env, state, lambda values: values, fills, fills, left, priced=True)


def by_step(env: "Saoe", state: SaoeState) -> Metrics:
    member = _step_of_tick(env, state.order) == jnp.arange(env.max_steps)[:, None]
    past = state.history
    return _summarize(
        env,
        state,
        lambda values: jnp.where(member, values, 0).sum(1),
        past.asked,
        past.sent,
        past.position,
    )


def in_all(env: "Saoe", state: SaoeState) -> Metrics:
    past = state.history
    return _summarize(env, state, jnp.sum, past.asked.sum(), past.sent.sum(), state.position)


def fill_advantage(order: Order, weighted: Array, dealt: Array) -> Array:
    """The mean advantage of fills, from its sum weighted by shares; with none, that of price 0."""
    return ratio(weighted, jnp.where(dealt < 1e-12, 0, dealt), -order.sign * BASIS_POINTS)


def vwap_excess(env: "Saoe", state: SaoeState) -> Array:
    """The window's volume-weighted price less the arrival price. With no volume, the TWAP's."""
    bars = env.bars(state.order, state.order.start_tick, state.order.end_tick)
    volume = jnp.where(bars.inside, bars.volume, 0)
    weighted = jnp.sum(volume * (bars.price - state.arrival_price))
    return ratio(weighted, volume.sum(), state.twap_excess)


def _summarize(
    env: "Saoe",
    state: SaoeState,
    total: Callable[[Array], Array],
    asked: Array,
    sent: Array,
    position: Array,
    priced: bool = False,
) -> Metrics:
    """`total` sums an array `[ticks]` into the records: one for each bar or step, or one in all.

    With `priced`, a record has its bar's price and advantage even if nothing was dealt there.
    """
    order, fills = state.order, over_the_day(env, state, state.history.fills)
    bars = env.bars(order, order.start_tick, state.cur_tick)
    fees = total(over_the_day(env, state, state.history.fees))
    slippage = total(env.slippage(state, bars, fills, 0.0))
    weights = bars.inside.astype(float) if priced else fills
    dealt = total(fills)

    def mean_price(weights: Array) -> Array:
        excess = ratio(total(weights * (bars.price - state.arrival_price)), total(weights))
        return jnp.where(total(weights) < 1e-12, 0, state.arrival_price + excess)

    def over(excess: Array | float) -> Array:
        gains = advantage(state, bars.price, excess)
        return fill_advantage(order, total(weights * gains), total(weights))

    pa = over(state.twap_excess)
    return Metrics(
        visited=total(bars.inside.astype(float)) > 0,
        market_volume=total(jnp.where(bars.inside, bars.volume, 0)),
        market_price=mean_price(bars.tradable.astype(float)),
        amount=asked,
        inner_amount=sent,
        deal_amount=dealt,
        trade_price=mean_price(weights),
        trade_value=total(fills * bars.price),
        trade_cost=fees,
        slippage=slippage,
        position=position,
        ffr=dealt / order.amount,
        pa=pa,
        pa_vwap=over(vwap_excess(env, state)),
        pa_arrival=over(0.0),
        pa_net=pa - BASIS_POINTS * ratio(fees + slippage, dealt * state.twap_price),
    )


def _step_of_tick(env: "Saoe", order: Order) -> Array:
    width = env.ticks_per_step
    return jnp.arange(env.market.max_ticks) // width - order.start_tick // width


def over_the_day(env: "Saoe", state: SaoeState, by_step: Array) -> Array:
    """A field of the history, laid out over the day's bars."""
    step = _step_of_tick(env, state.order)
    column = jnp.arange(env.market.max_ticks) - env.first_column(state.order, step)
    return jnp.where(step >= 0, by_step[jnp.maximum(step, 0), column], 0)
