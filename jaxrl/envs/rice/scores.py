"""The scores of the AI for Global Climate Cooperation competition."""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array

from jaxrl.core.pytree import jit
from jaxrl.envs.rice.env import Rice
from jaxrl.envs.rice.state import RiceState


class Scores(struct.PyTreeNode):
    """The outcome of an episode. Totals run over regions and periods, each period counted once.

    Attributes:
        mean_return: The sum of rewards, averaged over regions.
        temperature_rise: Final less initial air temperature, in °C.
        gross_output: The total of yearly gross output, in trillion USD.
        climate_index: 1 at the warming of no savings and full mitigation, 0 at that of full
            savings and no mitigation. Not clipped; NaN where those are equal, as in one period.
        economic_index: 0 and 1 at the gross output of the same two episodes.
        final_carbon: Carbon in the air at the end, in GtC.
        capital: Total, the initial stock included.
        production, investment, abatement_cost: Totals of those fields of the state.
    """

    mean_return: Array
    temperature_rise: Array
    gross_output: Array
    climate_index: Array
    economic_index: Array
    final_carbon: Array
    capital: Array
    production: Array
    investment: Array
    abatement_cost: Array


@jit
def score(env: Rice, states: RiceState) -> Scores:
    """Score whole episodes from the states after each of their steps, `[max_steps, ...]`.

    `jaxrl.rollout(...).state` has that form. The scores have the shape `[...]`.
    """
    if states.period.shape[:1] != (env.max_steps,):
        raise ValueError(
            f"score needs the states after all {env.max_steps} steps along the first axis, "
            f"not a batch of shape {states.period.shape}"
        )
    periods = period_states(env, states)

    def total(values: Array) -> Array:
        return values.sum((0, -1))

    rise = periods.temperature[-1, ..., 0] - env.calibration.initial_air_temperature
    output = total(periods.gross_output)
    climate_index, economic_index = _indices(env, rise, output)
    initial_capital = jnp.broadcast_to(env.calibration.initial_capital, env.num_players)
    return Scores(
        mean_return=total(periods.utility) / env.num_players,
        temperature_rise=rise,
        gross_output=output,
        climate_index=climate_index,
        economic_index=economic_index,
        final_carbon=periods.carbon_mass[-1, ..., 0],
        capital=total(periods.capital) + initial_capital.sum(),
        production=total(periods.production),
        investment=total(periods.investment),
        abatement_cost=total(periods.abatement_cost),
    )


def competition_indices(env: Rice, scores: Scores) -> tuple[float, float]:
    """The climate and economic index of a batch of episodes, rounded as the competition does.

    It averages first, rounds warming to 0.01 °C and output to a whole trillion, then each index.
    """
    rise = round(float(scores.temperature_rise.mean()), 2)
    output = round(float(scores.gross_output.mean()))
    climate_index, economic_index = _indices(env, jnp.asarray(rise), jnp.asarray(float(output)))
    return round(float(climate_index), 2), round(float(economic_index), 2)


def period_states(env: Rice, states: RiceState) -> RiceState:
    """Of the states after each step, those that end a period."""
    stride = env.steps_per_period
    return jax.tree.map(lambda leaf: leaf[stride - 1 :: stride], states)


@jit
def _indices(env: Rice, rise: Array, output: Array) -> tuple[Array, Array]:
    """Both indices, anchored on the two extreme episodes of this calibration."""
    env = env.replace(negotiation=False)

    def extreme(savings: Array) -> tuple[Array, Array]:
        action = env.action(savings=savings, mitigation=env.levels - savings)

        def step(state: RiceState, _: None) -> tuple[RiceState, Array]:
            state = env.step(state, action)
            return state, state.gross_output

        start = env.reset(jax.random.key(0))
        end, outputs = jax.lax.scan(step, start, length=env.max_steps)
        return end.temperature[0] - start.temperature[0], outputs.sum()

    (coolest, hottest), (poorest, richest) = jax.vmap(extreme)(jnp.array([0, env.levels]))
    return _between(rise, hottest, coolest), _between(output, poorest, richest)


def _between(value: Array, zero: Array, one: Array) -> Array:
    return (value - zero) / jnp.where(one == zero, jnp.nan, one - zero)
