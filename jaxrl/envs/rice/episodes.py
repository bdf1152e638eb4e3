"""Whole episodes of actions or rates that are fixed in advance."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jaxrl.core import Env
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import Tree, jit
from jaxrl.envs.rice import economy
from jaxrl.envs.rice.actions import DomesticRates, Rates
from jaxrl.envs.rice.calibration import PerRegion
from jaxrl.envs.rice.env import Rice
from jaxrl.envs.rice.state import RiceState


@jit
def replay(env: Rice, actions: ArrayLike) -> RiceState:
    """The states `[max_steps]` after each of `actions`. It is differentiable in both arguments.

    `actions` is `[max_steps, regions, entries]`, or one action to repeat.
    """
    return _play(env, actions)[0]


@jit
def rates_in_force(env: Rice, actions: ArrayLike) -> Rates:
    """The rates `[periods]` to which `actions`, as `replay` takes them, amount."""
    return period_states(env, _play(env, actions)[1])


def simulate(
    env: Rice, rates: Rates | DomesticRates, shocks: economy.Shock | None = None
) -> RiceState:
    """The states `[periods]` under `rates` and `shocks`, both `[periods]`, with no talks."""

    def step(state: RiceState, inputs: Any) -> tuple[RiceState, RiceState]:
        state = economy.run_period(env, state, *inputs)
        return state, state

    return jax.lax.scan(step, first_state(env), (rates, shocks))[1]


def first_state(env: Rice) -> RiceState:
    return env.reset(jax.random.key(0))


def constant_rates(env: Rice, savings: ArrayLike, mitigation: ArrayLike) -> DomesticRates:
    shape = env.calibration.num_periods, env.num_players
    return DomesticRates(jnp.full(shape, savings, float), jnp.full(shape, mitigation, float))


def period_states(env: Rice, states: Tree) -> Tree:
    """Of the states after each step, those that end a period."""
    stride = env.steps_per_period
    return jax.tree.map(lambda leaf: leaf[stride - 1 :: stride], states)


def regional_rewards(states: RiceState) -> Float[Array, "... regions"]:
    """`states.reward`, with a region axis even where there is one region."""
    return states.reward.reshape(states.utility.shape)


def discounted_returns(env: Rice, periods: RiceState, rate: ArrayLike) -> PerRegion:
    """Each region's rewards over `[periods]`, discounted to the start at `rate` a year."""
    return (discount_factors(env, rate) * regional_rewards(periods)).sum(0)


def discount_factors(env: Rice, rate: ArrayLike) -> Float[Array, "periods regions"]:
    years = env.calibration.period_years * jnp.arange(env.calibration.num_periods)
    return jnp.exp(-years[:, None] * jnp.log1p(rate) * jnp.ones(env.num_players))


def check_whole_episodes(caller: str, env: Env, states: RiceState) -> None:
    if states.period.shape[:1] != (env.max_steps,):
        raise InputError(
            f"{caller} needs the states after all {env.max_steps} steps along the first axis, "
            f"not a batch of shape {states.period.shape}"
        )


def _play(env: Rice, actions: ArrayLike) -> tuple[RiceState, Rates]:
    actions, shape = jnp.asarray(actions), (env.max_steps, *env.action_space.shape)
    if actions.shape not in (shape, shape[1:]):
        raise InputError(f"actions must have shape {shape} or {shape[1:]}, not {actions.shape}")

    def step(state: RiceState, action: Array) -> tuple[RiceState, tuple[RiceState, Rates]]:
        after = env.step(state, action)
        return after, (after, env._rates(state, action))

    return jax.lax.scan(step, first_state(env), jnp.broadcast_to(actions, shape))[1]
