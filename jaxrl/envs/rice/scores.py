"""The scores of the AI for Global Climate Cooperation competition."""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array

from jaxrl.core.pytree import jit
from jaxrl.envs.rice.env import Rice
from jaxrl.envs.rice.episodes import (
    check_whole_episodes,
    constant_rates,
    period_states,
    regional_rewards,
    simulate,
)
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
    check_whole_episodes("score", env, states)
    return score_periods(env, period_states(env, states))


def score_periods(env: Rice, periods: RiceState) -> Scores:
    """Like `score`, from the states that end each period."""

    def total(values: Array) -> Array:
        return values.sum((0, -1))

    rise = temperature_rise(env, periods)
    output = total(periods.gross_output)
    climate_index, economic_index = find_anchors(env).indices(rise, output)
    initial_capital = jnp.broadcast_to(env.calibration.initial_capital, env.num_players)
    return Scores(
        mean_return=total(regional_rewards(periods)) / env.num_players,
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
    climate, economy = find_anchors(env).indices(jnp.asarray(rise), jnp.asarray(float(output)))
    return round(float(climate), 2), round(float(economy), 2)


class Anchors(struct.PyTreeNode):
    """The temperature rise and total gross output of the two episodes that scale the indices."""

    coolest: Array
    hottest: Array
    poorest: Array
    richest: Array

    def indices(self, rise: Array, output: Array) -> tuple[Array, Array]:
        climate = _between(rise, self.hottest, self.coolest)
        return climate, _between(output, self.poorest, self.richest)


@jit
def find_anchors(env: Rice) -> Anchors:
    """From no savings with full mitigation, and full savings with none."""

    def extreme(savings: Array) -> tuple[Array, Array]:
        states = simulate(env, constant_rates(env, savings, 1 - savings))
        return temperature_rise(env, states), states.gross_output.sum()

    rises, outputs = jax.vmap(extreme)(jnp.array([0.0, 1.0]))
    return Anchors(*rises, *outputs)


def temperature_rise(env: Rice, states: RiceState) -> Array:
    """Over whole episodes `[steps, ...]`, in °C."""
    return states.temperature[-1, ..., 0] - env.temperature.start(env)[0][0]


def _between(value: Array, zero: Array, one: Array) -> Array:
    return (value - zero) / jnp.where(one == zero, jnp.nan, one - zero)
