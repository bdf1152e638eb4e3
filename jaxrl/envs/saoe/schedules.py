"""Standard schedules. Each is a baseline for `backtest`, and an action that scales its plan."""

from typing import TYPE_CHECKING, Any, Literal

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from jaxrl.core import Box, Discrete, Space
from jaxrl.core.checks import check_choice, check_count, check_number
from jaxrl.envs.saoe.actions import pick
from jaxrl.envs.saoe.execution import slice_of
from jaxrl.envs.saoe.parts import Action
from jaxrl.envs.saoe.rewards import NetAdvantage
from jaxrl.envs.saoe.state import BASIS_POINTS, SaoeState, ratio

if TYPE_CHECKING:
    from jaxrl.envs.saoe.env import Saoe


class Schedule(Action):
    """A plan for the next step that uses only the past. The action multiplies it.

    The window's last step asks for all that is left, whatever the action.

    Attributes:
        choices: If given, the action is discrete, and picks its multiplier from these.
        logarithmic: The action, from -3 to 3, is the multiplier's base-2 logarithm. A new policy's
            actions are near 0, so it starts near the plan.
    """

    choices: Any = struct.field(pytree_node=False, default=None, kw_only=True)
    logarithmic: bool = struct.field(pytree_node=False, default=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.choices is not None:
            object.__setattr__(self, "choices", tuple(np.ravel(self.choices).tolist()))

    def plan(self, env: "Saoe", state: SaoeState) -> Float[Array, ""]:
        """The shares to ask for in the next step."""
        raise NotImplementedError(f"{type(self).__name__} must define plan")

    def space(self, env: "Saoe") -> Space:
        if self.choices is not None:
            return Discrete(len(self.choices))
        return Box(-3.0, 3.0, ()) if self.logarithmic else Box(0.0, np.inf, ())

    def __call__(self, env: "Saoe", state: SaoeState, action: Array) -> Array:
        multiplier = action if self.choices is None else pick(self.choices, action)
        volume = (jnp.exp2(multiplier) if self.logarithmic else multiplier) * self.plan(env, state)
        return jnp.where(self._must_finish(env, state), state.position, volume)

    def validate(self, env: "Saoe") -> None:
        if self.choices is not None:
            check_choice("with choices, logarithmic", self.logarithmic, (False,))
            check_count("the number of choices", len(self.choices))
            check_number("each of choices", self.choices)

    def _must_finish(self, env: "Saoe", state: SaoeState) -> Array:
        return env.next_tick(state) >= state.order.end_tick


class TwapRelative(Schedule):
    """qlib's TWAP-relative action: the position divided by its count of the steps left.

    That count takes short steps for whole ones, and can be one too few. `Twap` is exact. As in
    qlib, the action scales the last step too.
    """

    def plan(self, env: "Saoe", state: SaoeState) -> Array:
        return state.position / jnp.maximum(self._steps_left(env, state), 1)

    def _must_finish(self, env: "Saoe", state: SaoeState) -> Array:
        return self._steps_left(env, state) <= 0

    def _steps_left(self, env: "Saoe", state: SaoeState) -> Array:
        length = state.order.end_tick - state.order.start_tick
        return (length - 1) // env.ticks_per_step + 1 - state.cur_step


class Twap(Schedule):
    """The same volume in every bar. `per="step"` is qlib's TWAP strategy: whole lots by step."""

    per: Literal["tick", "step"] = struct.field(pytree_node=False, default="tick")

    def plan(self, env: "Saoe", state: SaoeState) -> Array:
        if self.per == "tick":
            return state.position * _share_of_time(env, state)
        order = state.order
        lot = env.execution.lot_size(env.market, order)
        return slice_of(order.amount, state.position, state.cur_step + 1, env.num_steps(order), lot)

    def validate(self, env: "Saoe") -> None:
        super().validate(env)
        check_choice("per", self.per, ("tick", "step"))


class Vwap(Schedule):
    """Volume in proportion to the market's usual volume. On a day with no past, `Twap`."""

    def plan(self, env: "Saoe", state: SaoeState) -> Array:
        coming = env.usual_volume(state, state.cur_tick, env.next_tick(state))
        remaining = env.usual_volume(state, state.cur_tick, state.order.end_tick)
        return state.position * ratio(coming, remaining, _share_of_time(env, state))


class Momentum(Vwap):
    """`Vwap`, hurried while the price moves against the order and slowed while it does not.

    The plan is multiplied by `2 ** (strength * z)`, up to eight times either way, where `z` is the
    adverse move over the last step's worth of bars, in deviations of such a move.
    """

    strength: float = 1.5

    def plan(self, env: "Saoe", state: SaoeState) -> Array:
        order, width = state.order, env.step_width
        prices = env.bars(order, 0, state.cur_tick).price
        now, then = (prices[jnp.maximum(state.cur_tick - 1 - back, 0)] for back in (0, width))
        move = ratio(jnp.log(now / then), env.market.volatility[order.day] * width**0.5)
        haste = jnp.exp2(jnp.clip(-self.strength * order.sign * move, -3, 3))
        return haste * super().plan(env, state)

    def validate(self, env: "Saoe") -> None:
        super().validate(env)
        check_number("strength", self.strength, low=-100, high=100)


class PercentOfVolume(Schedule):
    """Keeps its fills at a share of the market's volume: that seen so far, plus the step's usual.

    A quiet day leaves it behind, and it catches up in the last step. If that one is short, the
    step before helps, so that the shortfall never lands on a few bars.

    Attributes:
        rate: That share. By default, the one that just completes the order on a usual day.
    """

    rate: float | None = None

    def plan(self, env: "Saoe", state: SaoeState) -> Array:
        order = state.order
        so_far = env.bars(order, order.start_tick, state.cur_tick)
        volume = jnp.sum(so_far.volume, where=so_far.inside)
        volume += env.usual_volume(state, state.cur_tick, env.next_tick(state))
        dealt = order.amount - state.position
        if self.rate is None:
            usual = env.usual_volume(state, order.start_tick, order.end_tick)
            even = state.position * _share_of_time(env, state)
            due = ratio(order.amount * volume, usual, dealt + even) - dealt
        else:
            due = self.rate * volume - dealt
        is_closing = order.end_tick - env.next_tick(state) < env.ticks_per_step
        return jnp.where(is_closing, jnp.maximum(due, Vwap().plan(env, state)), due)

    def validate(self, env: "Saoe") -> None:
        super().validate(env)
        if self.rate is not None:
            check_number("rate", self.rate, high=1)


class AlmgrenChriss(Schedule):
    """Holdings that fall as sinh(urgency * share of the window left) / sinh(urgency).

    Attributes:
        urgency: By default the optimum for the env's `Impact`, its reward's `risk_aversion`, and
            the usual volume and volatility. With no risk aversion that is 0, which gives `Twap`.
    """

    urgency: float | None = None

    def plan(self, env: "Saoe", state: SaoeState) -> Array:
        order = state.order
        length = order.end_tick - order.start_tick
        decay = _optimal_decay(env, state) if self.urgency is None else self.urgency / length
        decay = jnp.clip(decay, 1e-9, 50)
        step, left = env.next_tick(state) - state.cur_tick, order.end_tick - state.cur_tick
        # The ratio of two sinh, written so that neither overflows.
        kept = jnp.expm1(-2 * decay * (left - step)) / jnp.expm1(-2 * decay * jnp.maximum(left, 1))
        return state.position * (1 - jnp.exp(-decay * step) * kept)

    def validate(self, env: "Saoe") -> None:
        super().validate(env)
        if self.urgency is not None:
            check_number("urgency", self.urgency)


def _share_of_time(env: "Saoe", state: SaoeState) -> Array:
    step, left = env.next_tick(state) - state.cur_tick, state.order.end_tick - state.cur_tick
    return step.astype(float) / jnp.maximum(left, 1)


def _optimal_decay(env: "Saoe", state: SaoeState) -> Array:
    """Almgren and Chriss's kappa, per tick."""
    order = state.order
    aversion = env.reward.risk_aversion if isinstance(env.reward, NetAdvantage) else 0.0
    risk = aversion * (BASIS_POINTS * env.market.volatility[order.day]) ** 2
    window = env.usual_volume(state, order.start_tick, order.end_tick)
    day = env.usual_volume(state, 0, env.market.max_ticks)
    cost = jnp.zeros(())
    if env.impact is not None:
        temporary = env.impact.temporary * (order.end_tick - order.start_tick)
        cost = ratio(temporary * order.amount, window) - ratio(
            env.impact.permanent * order.amount, 2 * day
        )
    return jnp.where(window > 0, 2 * jnp.arcsinh(jnp.sqrt(risk / jnp.maximum(cost, 1e-12)) / 2), 0)
