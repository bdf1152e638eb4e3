"""The social planner's optimum."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxrl.algorithms.ascent import Search, solve
from jaxrl.analysis.rice import talks
from jaxrl.analysis.rice.welfare import Weighting, welfare_weights
from jaxrl.core.checks import check_number
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import jit
from jaxrl.envs.rice import Rice
from jaxrl.envs.rice.calibration import PerRegion
from jaxrl.envs.rice.episodes import (
    Choices,
    as_actions,
    choices_in_force,
    constant_choices,
    discounted_returns,
    follow,
)

Plan = Float[Array, "steps regions entries"]  # the actions of the env with `continuous=True`
FIRST_GUESS = (0.25, 0.2)  # savings and mitigation
STEPS = 400
_MAX_GRID = 20  # levels tried for each of the two constant rates
_LEAST_ROOT = 0.003  # a bid of exactly 0 has no slope, so it would never grow again
_ROOT_PER_UNIT = 0.5  # the roots of good bids are small, so they move more slowly


def planner_optimum(
    env: Rice,
    *,
    trade: bool = True,
    discount_rate: float = 0.0,
    steps: int = STEPS,
    weights: Weighting | ArrayLike = "equal",
) -> Plan:
    """The actions that gradient ascent finds best for the weighted mean of the regions' returns.

    The result is `[max_steps, regions, entries]`, for `env.replace(continuous=True)`. The planner
    is held to the protocol's bounds, and makes all regions' moves. It is a local optimum. Rewards
    are discounted by `discount_rate` a year, and `weights` are as `welfare_weights` takes them.
    """
    check_discount_rate(discount_rate)
    env = planning_env(env)
    kind = TradingPlanner if trade and env.trade else Planner
    search = kind(env, discount_rate, welfare_weights(env, weights, discount_rate))
    return search.plan(solve(search, steps).best_point)


class Planner(Search):
    """One problem: everyone's savings, mitigation and moves, without trade."""

    env: Rice
    discount_rate: float
    weights: PerRegion

    def start(self) -> Any:
        return jax.tree.map(lambda leaf: leaf[None], constant_choices(self.env, *FIRST_GUESS))

    def choices(self, point: Any) -> Choices:
        return talks.settled(self.env, jax.tree.map(lambda leaf: leaf[0], point))

    def payoffs(self, point: Any) -> Array:
        states = follow(self.env, self.choices(point))
        return (self.weights * discounted_returns(self.env, states, self.discount_rate)).mean()[
            None
        ]

    def revise(self, point: Any) -> Any:
        def turn(region: Array, point: Choices) -> Choices:
            def put(own: talks.Moves) -> Choices:
                moves = jax.tree.map(lambda old, x: old.at[0, :, region].set(x), point.moves, own)
                return point._replace(moves=moves)

            own = jax.tree.map(lambda leaf: leaf[0, :, region], point.moves)
            return put(talks.improve(self.env, own, lambda own: self.payoffs(put(own))[0]))

        return jax.lax.fori_loop(0, self.env.num_players, turn, point) if point.moves else point

    @jit
    def plan(self, point: Any) -> Plan:
        return as_plan(self.env, self.choices(point))


class TradingPlanner(Planner):
    """The planner with import bids as well, held as roots since consumption is smooth in those.

    The debt rule is an unstable feedback: from balanced trade it magnifies rounding errors until
    they decide the result. So under that rule the search keeps clear of it. The smallest economy
    borrows once, in the first period, which leaves all others in credit. They then trade in balance
    pair by pair until the last period, when debt no longer matters.
    """

    def start(self) -> Any:
        regions, periods = self.env.num_players, self.env.calibration.num_periods
        return super().start(), jnp.full((1, periods, regions, regions), 1 / (regions + 1))

    def revise(self, point: Any) -> Any:
        return Planner(self.env, self.discount_rate, self.weights).revise(point[0]), point[1]

    def choices(self, point: Any) -> Choices:
        domestic, roots = super().choices(point[0]), point[1][0]
        bids = (_LEAST_ROOT + _ROOT_PER_UNIT * roots) ** 2
        bids = jnp.where(self.env.debt_multiplier > 0, self._solvent(domestic, bids), bids)
        bids = jnp.minimum(bids, 1) * (1 - jnp.eye(self.env.num_players))
        limit, tariffs = jnp.ones_like(domestic.savings), jnp.zeros_like(bids)
        return domestic._replace(export_limit=limit, tariffs=tariffs, import_bids=bids)

    def _solvent(self, domestic: Choices, bids: Array) -> Array:
        output = follow(self.env, domestic).gross_output
        importer, exporter = output[:, :, None], output[:, None, :]
        # A bid is a share of the importer's output. These bids make each pair's two flows equal.
        balanced = (bids + bids.mT) * exporter / jnp.maximum(importer + exporter, 1e-9)
        debtor = jnp.arange(self.env.num_players) == output[0].argmin()
        solvent = balanced * ~(debtor[:, None] | debtor)
        solvent = solvent.at[0].add(bids[0] * debtor[:, None])
        return solvent.at[-1].set(bids[-1] * ~debtor[:, None])


def planning_env(env: Rice) -> Rice:
    if not isinstance(env, Rice):
        raise InputError(f'this needs the env from jaxrl.make("rice"), not {type(env).__name__}')
    return env.replace(continuous=True)


def as_plan(env: Rice, choices: Choices) -> Plan:
    """Under a standing rule a plan has the rates in force, and with talks those that are asked for.

    A region that asks for less than its floor follows the floor down if another region lowers it.
    That is what makes an agreement conditional, so the plan must keep it.
    """
    plan = as_actions(env, choices)
    if env.negotiation and not env.protocol.num_stages:
        return as_actions(env, choices_in_force(env, plan))
    return plan


def constant_levels(env: Rice) -> np.ndarray:
    """The pairs `[2, pairs]` of savings and mitigation levels that count as constant policies."""
    levels = np.linspace(0, env.levels - 1, min(env.levels, _MAX_GRID)).round().astype(int)
    return np.stack(np.meshgrid(levels, levels)).reshape(2, -1)


def best_constant(env: Rice, discount_rate: float = 0.0) -> tuple[float, float]:
    """The savings and mitigation rates of the best constant policy, which does not trade."""
    rates = constant_levels(env) / env.levels
    savings, mitigation = rates[:, np.nanargmax(_constant_returns(env, rates, discount_rate))]
    return float(savings), float(mitigation)


def check_discount_rate(rate: float, name: str = "discount_rate") -> None:
    check_number(f"{name}, a share per year such as 0.015,", rate, high=0.5)


@jit
def _constant_returns(env: Rice, rates: np.ndarray, discount_rate: float) -> Array:
    def mean_return(savings: Any, mitigation: Any) -> Array:
        states = follow(env, constant_choices(env, savings, mitigation))
        return discounted_returns(env, states, discount_rate).mean()

    return jax.vmap(mean_return)(*rates)
