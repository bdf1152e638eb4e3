"""The social planner's optimum."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxrl.algorithms.ascent import Search, solve
from jaxrl.core.checks import check_number
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import jit
from jaxrl.envs.rice import Rice
from jaxrl.envs.rice.actions import DomesticRates, Rates, encode_rates
from jaxrl.envs.rice.episodes import constant_rates, discounted_returns, simulate

Plan = Float[Array, "periods regions entries"]  # the actions of a continuous env without talks
FIRST_GUESS = (0.25, 0.2)  # savings and mitigation
STEPS = 400
_MAX_GRID = 20  # levels tried for each of the two constant rates
_LEAST_ROOT = 0.003  # a bid of exactly 0 has no slope, so it would never grow again
_ROOT_PER_UNIT = 0.5  # the roots of good bids are small, so they move more slowly


def planner_optimum(
    env: Rice, *, trade: bool = True, discount_rate: float = 0.0, steps: int = STEPS
) -> Plan:
    """The rates that gradient ascent finds best for the mean of the regions' returns.

    The result is `[periods, regions, entries]`: actions for `env.replace(continuous=True,
    negotiation=False)`. It is a local optimum. Rewards are discounted by `discount_rate` a year.
    """
    check_discount_rate(discount_rate)
    search = (TradingPlanner if trade else Planner)(planning_env(env), discount_rate)
    return search.plan(solve(search, steps).best_point)


class Planner(Search):
    """One problem: everyone's savings and mitigation, without trade."""

    env: Rice
    discount_rate: float

    def start(self) -> Any:
        return jax.tree.map(lambda leaf: leaf[None], constant_rates(self.env, *FIRST_GUESS))

    def payoffs(self, point: Any) -> Array:
        states = simulate(self.env, self._rates(point))
        return discounted_returns(self.env, states, self.discount_rate).mean()[None]

    @jit
    def plan(self, point: Any) -> Plan:
        return as_plan(self._rates(point))

    def _rates(self, point: Any) -> Rates | DomesticRates:
        return jax.tree.map(lambda leaf: leaf[0], point)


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

    def _rates(self, point: Any) -> Rates:
        domestic, roots = jax.tree.map(lambda leaf: leaf[0], point)
        bids = (_LEAST_ROOT + _ROOT_PER_UNIT * roots) ** 2
        bids = jnp.where(self.env.debt_multiplier > 0, self._solvent(domestic, bids), bids)
        bids = jnp.minimum(bids, 1) * (1 - jnp.eye(self.env.num_players))
        savings, mitigation = domestic
        return Rates(savings, mitigation, jnp.ones_like(savings), jnp.zeros_like(bids), bids)

    def _solvent(self, domestic: DomesticRates, bids: Array) -> Array:
        output = simulate(self.env, domestic).gross_output
        importer, exporter = output[:, :, None], output[:, None, :]
        # Times the importer's output, this is the same flow in both directions.
        balanced = (bids + bids.mT) * exporter / jnp.maximum(importer + exporter, 1e-9)
        debtor = jnp.arange(self.env.num_players) == output[0].argmin()
        solvent = balanced * ~(debtor[:, None] | debtor)
        solvent = solvent.at[0].add(bids[0] * debtor[:, None])
        return solvent.at[-1].set(bids[-1] * ~debtor[:, None])


def planning_env(env: Rice) -> Rice:
    if not isinstance(env, Rice):
        raise InputError(f'this needs the env from jaxrl.make("rice"), not {type(env).__name__}')
    return env.replace(continuous=True, negotiation=False)


def as_plan(rates: Rates | DomesticRates) -> Plan:
    regions = rates.savings.shape[1]
    return jax.vmap(lambda period: encode_rates(regions, period._asdict()))(rates)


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
        states = simulate(env, constant_rates(env, savings, mitigation))
        return discounted_returns(env, states, discount_rate).mean()

    return jax.vmap(mean_return)(*rates)
