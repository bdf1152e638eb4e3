"""Single-asset order execution."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxrl.core import Env, Space
from jaxrl.core.checks import check_count, check_number
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import jit, select
from jaxrl.envs.saoe.actions import Categorical
from jaxrl.envs.saoe.execution import Simple
from jaxrl.envs.saoe.impact import Impact
from jaxrl.envs.saoe.market import Market
from jaxrl.envs.saoe.metrics import Metrics, by_step, by_tick, in_all
from jaxrl.envs.saoe.observations import Compact
from jaxrl.envs.saoe.orders import BUY, Order, check_orders, completed, draw_order
from jaxrl.envs.saoe.parts import Action, Execution, Observation, Reward
from jaxrl.envs.saoe.rewards import NetAdvantage
from jaxrl.envs.saoe.state import Bars, SaoeState, Step, ratio
from jaxrl.envs.saoe.synthetic import synthetic_market


class Saoe(Env[SaoeState]):
    """Single-asset order execution, as in qlib (Yang et al., 2020): work one order through a day.

    The agent asks for a volume every `ticks_per_step` bars, which is spread evenly over them. With
    the default parts it is paid for dealing at better prices than the window's mean, the TWAP. In
    basis points, with a sign of 1 for a sell and -1 for a buy, and sums over the step's bars:

        advantage = sign * 10,000 * (price / TWAP - 1)
        reward = Σ fill * (advantage - costs) / amount

    - Observation, action and reward: as the parts below define them. An ask is clipped to
      `[0, position]`, and NaN asks for nothing.
    - Ending: terminated at the end of the window or, under `Simple`, once the order is filled.

    Steps are aligned to the day's first bar, so an order's first and last may be short.

    Attributes:
        market: The bars. By default, `synthetic_market()`.
        ticks_per_step: Bars in a step. It counts rows, not minutes.
        vol_threshold: The largest share of a bar's volume that can be dealt, or None.
        action: `Categorical`, `Volume`, or a schedule to scale, such as `TwapRelative`.
        observation: `Compact`, `FullHistory` or `CurrentStep`.
        reward: `NetAdvantage`, `PAPenaltyReward` or `PPOReward`.
        execution: `Simple` or `Exchange`.
        impact: Spread and price impact, or None.
        orders: The batch that `reset` draws from. By default it makes up whole-day orders for 1% to
            5% of the usual volume.

    Examples:
        >>> import jaxrl
        >>> from jaxrl.envs import saoe
        >>> market = saoe.Market.from_arrays(price=[[101.0, 99.0]], volume=[[1e6, 1e6]])
        >>> env = jaxrl.make("saoe", market=market, ticks_per_step=1, action=saoe.Volume())
        >>> start = env.start(saoe.Order(day=0, amount=500, direction=saoe.SELL))
        >>> print(f"{env.step(start, 500).reward:.0f} bp")  # all sold 1% above the mean price
        100 bp
    """

    market: Market = struct.field(default_factory=synthetic_market)
    ticks_per_step: int = struct.field(pytree_node=False, default=30)
    vol_threshold: float | None = None
    action: Action = struct.field(default_factory=Categorical)
    observation: Observation = struct.field(default_factory=Compact)
    reward: Reward = struct.field(default_factory=NetAdvantage)
    execution: Execution = struct.field(default_factory=Simple)
    impact: Impact | None = None
    orders: Order | None = None

    _trains_briefly = True

    @property
    def observation_space(self) -> Any:
        return self.observation.space(self)

    @property
    def action_space(self) -> Space:
        return self.action.space(self)

    @property
    def max_steps(self) -> int:
        return -(-self.market.max_ticks // self.ticks_per_step)

    @property
    def restricts_actions(self) -> bool:
        return False

    def start(self, order: Order) -> SaoeState:
        """The first state of one order. Raises `InputError` if it does not fit the market.

        A traced order, as under `jax.vmap`, cannot be checked and is clipped to fit.
        """
        check_orders(order, self.market, batch=False)
        return self._started(order)

    @jit
    def metrics(self, state: SaoeState) -> Metrics:
        """The order's result so far, as scalars, whether or not it is filled."""
        return in_all(self, state)

    @jit
    def step_metrics(self, state: SaoeState) -> Metrics:
        """A record for each step, `[max_steps]`, from the order's first."""
        return by_step(self, state)

    @jit
    def tick_metrics(self, state: SaoeState) -> Metrics:
        """A record for each of the day's bars, `[ticks]`."""
        return by_tick(self, state)

    # The methods below serve the parts, including any that a user writes.

    def num_steps(self, order: Order) -> Int[Array, ""]:
        """The number of steps in the order's window."""
        width = self.ticks_per_step
        return (order.end_tick - 1) // width - order.start_tick // width + 1

    def next_tick(self, state: SaoeState) -> Int[Array, ""]:
        """What `cur_tick` will be after the next step."""
        width = self.ticks_per_step
        return jnp.minimum((state.cur_tick // width + 1) * width, state.order.end_tick)

    def usual_volume(self, state: SaoeState, start: Any, end: Any) -> Float[Array, ""]:
        """The market's usual volume from tick `start` until `end`."""
        tick = jnp.arange(self.market.max_ticks)
        return jnp.sum(
            self.market.usual_volume[state.order.day], where=(tick >= start) & (tick < end)
        )

    def bars(self, order: Order, start: Any, end: Any) -> Bars:
        """The whole day's bars, of which those from tick `start` until `end` are inside."""
        return self._bars(order, jnp.zeros_like(order.day), self.market.max_ticks, start, end)

    def step_bars(self, order: Order, step: Array) -> Bars:
        """`step_width` bars, of which those of the order's step number `step` are inside."""
        boundary = (order.start_tick // self.ticks_per_step + step) * self.ticks_per_step
        start = jnp.maximum(boundary, order.start_tick)
        end = jnp.minimum(boundary + self.ticks_per_step, order.end_tick)
        return self._bars(order, self.first_column(order, step), self.step_width, start, end)

    @property
    def step_width(self) -> int:
        return min(self.ticks_per_step, self.market.max_ticks)

    def first_column(self, order: Order, step: Array) -> Array:
        """The first tick of `step_bars`. A short last step reaches back, to need no padding."""
        boundary = (order.start_tick // self.ticks_per_step + step) * self.ticks_per_step
        return jnp.clip(boundary, 0, self.market.max_ticks - self.step_width)

    def slippage(self, state: SaoeState, bars: Bars, fills: Array, dealt_before: Any) -> Array:
        """The spread and impact on each bar's fill, in money."""
        if self.impact is None:
            return jnp.zeros_like(fills)
        return self.impact.slippage(self, state, bars, fills, dealt_before)

    def _bars(self, order: Order, first: Array, width: int, start: Any, end: Any) -> Bars:
        def cut(values: Any) -> Array:
            return jax.lax.dynamic_slice(
                values, (order.day, first), (1, width), allow_negative_indices=False
            )[0]

        market, tick = self.market, first + jnp.arange(width, dtype=jnp.int32)
        price = cut(market.price)
        if self.execution.uses_quotes:
            quote = jnp.where(order.direction == BUY, cut(market.ask), cut(market.bid))
            price = jnp.where(quote > 0, quote, price)
        inside = (tick >= start) & (tick < end)
        return Bars(
            tick, price, cut(market.volume), cut(market.change), cut(market.suspended), inside
        )

    @jit
    def _started(self, order: Order) -> SaoeState:
        return self._begin(self._first_state(order))

    def _reset(self, key: PRNGKeyArray) -> SaoeState:
        if self.orders is None:
            return self._first_state(draw_order(key, self.market))
        orders = completed(self.orders, self.market)
        return self._first_state(orders[jax.random.randint(key, (), 0, len(orders.day))])

    def _first_state(self, order: Order) -> SaoeState:
        order = completed(order, self.market)
        bars = self.bars(order, order.start_tick, order.end_tick)
        first = jnp.min(bars.tick, where=bars.tradable, initial=self.market.max_ticks - 1)
        arrival = bars.price[first]
        excess = ratio(jnp.sum(bars.price - arrival, where=bars.tradable), bars.tradable.sum())
        zero, zeros = jnp.zeros(()), jnp.zeros(self.step_width)
        nothing = Step(zero, zero, zero, zeros, zeros)
        return SaoeState(
            order=order,
            cur_step=jnp.zeros((), jnp.int32),
            cur_tick=order.start_tick,
            position=order.amount,
            history=jax.tree.map(lambda leaf: jnp.zeros((self.max_steps, *leaf.shape)), nothing),
            last_step=nothing,
            arrival_price=arrival,
            twap_excess=excess,
            day_volume=bars.volume.sum(),
        )

    def _step(self, state: SaoeState, action: Array) -> SaoeState:
        order = state.order
        asked = jnp.asarray(self.action(self, state, action), float)
        asked = jnp.where(asked > 0, jnp.minimum(asked, state.position), 0)
        step = self.execution.fill(self, state, self.step_bars(order, state.cur_step), asked)
        # qlib's 1e-6 shares is below what float32 can resolve at real sizes.
        resolution = 8 * jnp.finfo(asked.dtype).eps * order.amount
        filled = step.position < jnp.maximum(1e-6 * jnp.minimum(order.amount, 1), resolution)
        step = step.replace(position=jnp.where(filled, 0, step.position))
        is_now = jnp.arange(self.max_steps) == state.cur_step
        cur_tick = self.next_tick(state)
        state = state.replace(
            cur_step=state.cur_step + 1,
            cur_tick=cur_tick,
            position=step.position,
            history=select(is_now, jax.tree.map(lambda leaf: leaf[None], step), state.history),
            last_step=step,
            terminated=(cur_tick >= order.end_tick) | (filled & self.execution.ends_when_filled),
        )
        return state.replace(reward=self.reward(self, state))

    def _observe(self, state: SaoeState) -> Any:
        return self.observation(self, state)

    def _validate(self) -> None:
        if not isinstance(self.market, Market):
            raise InputError("market must be a saoe.Market, as from saoe.load_bars(path)")
        check_count("ticks_per_step", self.ticks_per_step, high=2**30)
        if self.vol_threshold is not None:
            check_number("vol_threshold", self.vol_threshold)
        if self.orders is not None:
            check_orders(self.orders, self.market, batch=True)
        for name, kind, example in (
            ("action", Action, Categorical),
            ("observation", Observation, Compact),
            ("reward", Reward, NetAdvantage),
            ("execution", Execution, Simple),
            ("impact", Impact | None, Impact),
        ):
            part = getattr(self, name)
            if not isinstance(part, kind):
                raise InputError(
                    f"{name} must be a part such as saoe.{example.__name__}(), not {part!r}"
                )
            if part is not None:
                part.validate(self)
