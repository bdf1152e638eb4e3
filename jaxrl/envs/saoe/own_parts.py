"""A user's own parts, in the place of those that a command would choose."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array

from jaxrl.core import Box, InputError, Space
from jaxrl.envs.saoe.actions import Volume
from jaxrl.envs.saoe.env import Saoe
from jaxrl.envs.saoe.impact import Impact
from jaxrl.envs.saoe.orders import Order
from jaxrl.envs.saoe.parts import Action, Observation, Reward
from jaxrl.envs.saoe.state import SaoeState

_FUTURE = "price", "volume", "features", "change", "bid", "ask"


class Parts(struct.PyTreeNode):
    """What `saoe train` and `saoe backtest` take from Python. None leaves a part to the settings.

    Attributes:
        features: Its `__call__(env, state)` gives numbers that are added to the observation.
            It needs no `space`.
    """

    reward: Reward | None = None
    features: Observation | None = None
    impact: Impact | None = None
    action: Action | None = None
    observation: Observation | None = None

    def _options(self, usual: dict[str, Any]) -> dict[str, Any]:
        """The `usual` keywords of `jaxrl.make`, with these parts."""
        names = "reward", "impact", "action", "observation"
        options = usual | {x: getattr(self, x) for x in names if getattr(self, x) is not None}
        if self.features is not None:
            options["observation"] = _Extended(options["observation"], self.features)
        return options


class _Extended(Observation):
    usual: Observation
    features: Observation

    def space(self, env: Saoe) -> Space:
        state = jax.eval_shape(env.start, Order(0, 1.0, 0))
        return Box(shape=jax.eval_shape(self.__call__, env, state).shape)

    def __call__(self, env: Saoe, state: SaoeState) -> Array:
        added = jnp.ravel(jnp.asarray(self.features(env, state), float))
        return jnp.concatenate([self.usual(env, state), added])

    def validate(self, env: Saoe) -> None:
        if not isinstance(self.features, Observation):
            raise InputError(f"features must be a saoe.Observation, not {self.features!r}")
        if not isinstance(self.usual.space(env), Box):
            raise InputError("features are added to the compact observation, not to qlib's")
        self.features.validate(env)


def check_causal(env: Saoe, order: Order) -> None:
    """Raise `InputError` if what is seen in the middle of `order` changes with the bars to come."""
    env = env.replace(action=Volume(), orders=None)
    steps = max(1, int(env.num_steps(order)) // 2)
    seen, now = _seen_after(env, order, steps)
    market, day = jax.device_get(env.market), int(order.day)
    changed = {name: np.array(x) for name in _FUTURE if (x := getattr(market, name)) is not None}
    for values in changed.values():
        values[day, int(now) :] = 1.1 * values[day, int(now) :] + 0.01
    other, _ = _seen_after(env.replace(market=market.replace(**changed)), order, steps)
    if not jax.tree.all(jax.tree.map(functools.partial(np.allclose, equal_nan=True), seen, other)):
        raise InputError(
            "the observation changes with bars that have not yet closed, so a policy would see "
            "the future. Use only bars before state.cur_tick, and not twap_price or day_volume"
        )


@jax.jit
def _seen_after(env: Saoe, order: Order, steps: int) -> tuple[Any, Array]:
    state = jax.lax.fori_loop(0, steps, lambda _, x: env.step(x, jnp.zeros(())), env.start(order))
    return env.observe(state), state.cur_tick
