"""Whole episodes of actions or rates that are fixed in advance."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jaxrl.core import Env
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import Tree, jit
from jaxrl.envs.rice import economy, negotiation
from jaxrl.envs.rice.actions import DomesticRates, Rates, decode_rates, encode_rates, within
from jaxrl.envs.rice.calibration import PerRegion
from jaxrl.envs.rice.env import Rice
from jaxrl.envs.rice.state import RiceState


class Choices(NamedTuple):
    """All that the regions do in an episode, `[periods, regions, ...]` and from 0 to 1.

    Without trade its three rates are None. `moves` has each of the protocol's moves by name, as
    `[periods, regions, stages, ...]`, or is None where there are no talks.
    """

    savings: Array
    mitigation: Array
    export_limit: Any = None
    tariffs: Any = None
    import_bids: Any = None
    moves: Any = None

    @property
    def rates(self) -> Rates | DomesticRates:
        return DomesticRates(*self[:2]) if self.import_bids is None else Rates(*self[:5])

    @property
    def domestic(self) -> "Choices":
        return Choices(self.savings, self.mitigation, moves=self.moves)

    def said(self, stage: int) -> dict[str, Array]:
        """The moves of one stage, where these are the choices of one period."""
        return {name: move[:, stage] for name, move in (self.moves or {}).items()}


@jit
def replay(env: Rice, actions: ArrayLike) -> RiceState:
    """The states `[max_steps]` after each of `actions`. It is differentiable in both arguments.

    `actions` is `[max_steps, regions, entries]`, or one action to repeat.
    """
    return _play(env, actions)[0]


@jit
def choices_in_force(env: Rice, actions: ArrayLike) -> Choices:
    """The choices to which `actions`, as `replay` takes them, amount within the bounds."""
    rates = period_states(env, _play(env, actions)[1])
    return choices_of(env, actions)._replace(**rates._asdict())


@jit
def choices_of(env: Rice, actions: ArrayLike) -> Choices:
    """What `actions`, as `replay` takes them, ask for."""
    steps = _each_step(env, actions).reshape(-1, env.steps_per_period, *env.action_space.shape)
    rates = jax.vmap(lambda action: decode_rates(action, env.top_level, env.trade))(steps[:, -1])
    if not env.protocol.num_stages:
        return Choices(*rates)
    by_stage = jax.vmap(lambda action: negotiation.decode_moves(env, action), out_axes=1)
    return Choices(*rates)._replace(moves=jax.vmap(by_stage)(steps[:, :-1]))


@jit
def as_actions(env: Rice, choices: Choices) -> Float[Array, "steps regions entries"]:
    """`choices` as the actions of `env` with `continuous=True`. What they lack is 0."""
    regions, stages = env.num_players, env.protocol.num_stages

    def period(choices: Choices) -> Array:
        rates = encode_rates(regions, choices.rates._asdict(), env.trade)
        if not env.protocol.moves:
            return jnp.stack([rates] * (stages + 1))
        said = [choices.said(stage) for stage in range(stages)] + [{}]
        moves = [negotiation.encode_moves(env.protocol, regions, each) for each in said]
        return jnp.stack([jnp.concatenate([rates, each], axis=1) for each in moves])

    return jax.vmap(period)(choices).reshape(env.max_steps, *env.action_space.shape)


def simulate(
    env: Rice, rates: Choices | Rates | DomesticRates, shocks: economy.Shock | None = None
) -> RiceState:
    """The states `[periods]` under `rates` and `shocks`, both `[periods]`, whatever the bounds."""
    return _periods(env, Choices(*rates), shocks, bounded=False)


def follow(env: Rice, choices: Choices, shocks: economy.Shock | None = None) -> RiceState:
    """The states `[periods]` under `choices`, held to the bounds as a continuous env holds them.

    A rate beyond its bound keeps the slope that it would have there, so a search can bring it back.
    """
    return _periods(env, choices, shocks, bounded=bool(env.negotiation))


def first_state(env: Rice) -> RiceState:
    return env.reset(jax.random.key(0))


def constant_rates(env: Rice, savings: ArrayLike, mitigation: ArrayLike) -> DomesticRates:
    shape = env.calibration.num_periods, env.num_players
    return DomesticRates(jnp.full(shape, savings, float), jnp.full(shape, mitigation, float))


def constant_choices(env: Rice, savings: ArrayLike, mitigation: ArrayLike) -> Choices:
    """With no trade, and with every move at 0: nobody offers or accepts anything."""
    rates, protocol = constant_rates(env, savings, mitigation), env.protocol
    if not protocol.num_stages:
        return Choices(*rates)
    shape = *rates.savings.shape, protocol.num_stages
    moves = {x.name: jnp.zeros(shape + (env.num_players,) * x.per_region) for x in protocol.moves}
    return Choices(*rates)._replace(moves=moves)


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


def _periods(env: Rice, choices: Choices, shocks: economy.Shock | None, bounded: bool) -> RiceState:
    """Unlike `step`, this runs the economy only when it is its turn."""

    def counted(state: RiceState) -> RiceState:
        return state.replace(step_count=state.step_count + 1)

    def period(state: RiceState, inputs: tuple[Choices, Any]) -> tuple[RiceState, RiceState]:
        now, shock = inputs
        for stage in range(0 if now.moves is None else env.protocol.num_stages):
            state = negotiation.talk(env, counted(state), stage, now.said(stage))
        state, rates = counted(state), now.rates
        if bounded:
            asked = jax.lax.stop_gradient(rates)
            held = within(asked, env.protocol.bounds(env, state))
            rates = jax.tree.map(lambda held, x, asked: held + (x - asked), held, rates, asked)
        state = economy.run_period(env, state, rates, shock)
        return state, state

    return jax.lax.scan(period, first_state(env), (choices, shocks))[1]


def _each_step(env: Rice, actions: ArrayLike) -> Array:
    actions, shape = jnp.asarray(actions), (env.max_steps, *env.action_space.shape)
    if actions.shape not in (shape, shape[1:]):
        raise InputError(f"actions must have shape {shape} or {shape[1:]}, not {actions.shape}")
    return jnp.broadcast_to(actions, shape)


def _play(env: Rice, actions: ArrayLike) -> tuple[RiceState, Rates | DomesticRates]:
    def step(state: RiceState, action: Array) -> tuple[RiceState, Any]:
        after = env.step(state, action)
        return after, (after, env._rates(state.replace(step_count=after.step_count), action))

    return jax.lax.scan(step, first_state(env), _each_step(env, actions))[1]
