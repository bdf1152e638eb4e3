"""Observations: qlib's two, and a compact one that needs no recurrent network."""

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array

from jaxrl.core import Box, Space
from jaxrl.core.checks import check_count
from jaxrl.envs.saoe.parts import Observation
from jaxrl.envs.saoe.state import BASIS_POINTS, SaoeState, ratio

if TYPE_CHECKING:
    from jaxrl.envs.saoe.env import Saoe

_ORDER_FEATURES = 7


class Compact(Observation):
    """One vector of `7 + 4 * features` numbers, none of which depends on the scale of prices.

    It holds the shares of the order and of its window that are left; the next step's shares of the
    time and of the usual volume left; the order's size against the usual volume; the volatility;
    and +1 for a sell or -1 for a buy. Then come the last bar's features and their means over a
    step's worth of bars, and both again times that sign.
    """

    def space(self, env: "Saoe") -> Space:
        return Box(shape=_ORDER_FEATURES + 4 * env.market.features.shape[-1])

    def __call__(self, env: "Saoe", state: SaoeState) -> Array:
        order, now, market = state.order, state.cur_tick, env.market
        left, then = (order.end_tick - now).astype(float), env.next_tick(state)
        share_of_time = ratio((then - now).astype(float), left)
        usual_left = env.usual_volume(state, now, order.end_tick)
        size = ratio(order.amount, env.usual_volume(state, order.start_tick, order.end_tick))
        about_order = [
            state.position / order.amount,
            left / (order.end_tick - order.start_tick),
            share_of_time,
            ratio(env.usual_volume(state, now, then), usual_left, share_of_time),
            jnp.log1p(100 * size),
            jnp.log1p(BASIS_POINTS * market.volatility[order.day]),
            order.sign.astype(float),
        ]
        width, zero = env.step_width, jnp.zeros_like(now)
        first = jnp.maximum(now - width, 0)
        sizes = 1, width, market.features.shape[-1]
        rows = jax.lax.dynamic_slice(market.features, (order.day, first, zero), sizes)[0]
        tick = first + jnp.arange(width)[:, None]
        last = jnp.sum(rows, 0, where=tick == now - 1)
        mean = jnp.sum(rows, 0, where=tick < now) / jnp.maximum(now - first, 1)
        return jnp.concatenate(
            [jnp.stack(about_order), last, mean, order.sign * last, order.sign * mean]
        )


class CurrentStep(Observation):
    """qlib's dict of `acquiring` (1 for a buy), `cur_step`, `num_step`, `target` and `position`.

    Attributes:
        max_step: The value of `num_step`. By default, the number of steps in the order's window.
    """

    max_step: int | None = struct.field(pytree_node=False, default=None)

    def space(self, env: "Saoe") -> dict[str, Space]:
        steps = Box(0, max(env.max_steps, self.max_step or 0), (), jnp.int32)
        return {
            "acquiring": Box(0, 1, (), jnp.int32),
            "cur_step": steps,
            "num_step": steps,
            "target": Box(0, shape=()),
            "position": Box(0, shape=()),
        }

    def __call__(self, env: "Saoe", state: SaoeState) -> dict[str, Array]:
        return {
            "acquiring": state.order.direction,
            "cur_step": state.cur_step,
            "num_step": jnp.asarray(self.max_step or env.num_steps(state.order), jnp.int32),
            "target": state.order.amount,
            "position": state.position,
        }

    def validate(self, env: "Saoe") -> None:
        if self.max_step is not None:
            check_count("max_step", self.max_step, high=100_000)


class FullHistory(CurrentStep):
    """qlib's full history: the entries of `CurrentStep`, with `cur_step` held below `num_step`, and

    - `data_processed`, `[ticks, features]`: today's features, zero from `cur_tick` on;
    - `data_processed_prev`: yesterday's, or zeros;
    - `cur_tick`, held below the day's length;
    - `position_history`, `[max_step or max_steps]`: the position before each step so far.
    """

    def space(self, env: "Saoe") -> dict[str, Space]:
        day = Box(shape=env.market.features.shape[-2:])
        return super().space(env) | {
            "data_processed": day,
            "data_processed_prev": day,
            "cur_tick": Box(0, env.market.max_ticks - 1, (), jnp.int32),
            "position_history": Box(0, shape=self.max_step or env.max_steps),
        }

    def __call__(self, env: "Saoe", state: SaoeState) -> dict[str, Array]:
        market, day, seen = env.market, state.order.day, super().__call__(env, state)
        closed = jnp.arange(market.max_ticks)[:, None] < state.cur_tick
        if market.features_prev is None:
            previous = market.previous[day]
            yesterday = jnp.where(previous >= 0, market.features[previous], 0)
        else:
            yesterday = market.features_prev[day]
        length = self.max_step or env.max_steps
        positions = jnp.append(state.order.amount, state.history.position)
        positions = jnp.pad(positions, (0, length))[:length]
        return seen | {
            "data_processed": jnp.where(closed, market.features[day], 0),
            "data_processed_prev": yesterday,
            "cur_tick": jnp.minimum(state.cur_tick, market.num_ticks[day] - 1),
            "cur_step": jnp.minimum(state.cur_step, seen["num_step"] - 1),
            "position_history": jnp.where(jnp.arange(length) < seen["num_step"], positions, 0),
        }
