"""Open-loop Nash equilibria, and what a region could gain by leaving a plan or a policy."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from jaxrl.algorithms.ascent import Ascent, Search, solve
from jaxrl.analysis.rice import deviation
from jaxrl.analysis.rice.planning import (
    FIRST_GUESS,
    STEPS,
    Plan,
    as_plan,
    check_discount_rate,
    planning_env,
)
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import jit, pad_rank
from jaxrl.core.rollouts import Agent
from jaxrl.envs.rice import Rice
from jaxrl.envs.rice.actions import DomesticRates, Rates
from jaxrl.envs.rice.episodes import constant_rates, discounted_returns, rates_in_force, simulate


def nash_equilibrium(env: Rice, *, discount_rate: float = 0.0, steps: int = STEPS) -> Plan:
    """Rates from which no region gains by changing its own alone, as `planner_optimum` gives them.

    All regions climb the gradients of their own returns at once; `best_response_gains` tells how
    close they came. There is no trade: where nobody offers or bids, no region can start it.
    """
    check_discount_rate(discount_rate)
    search = simultaneous_play(planning_env(env), discount_rate)
    return as_plan(by_period(solve(search, steps).point))


def best_response_gains(
    env: Rice,
    policy: Agent | ArrayLike,
    key: PRNGKeyArray | None = None,
    *,
    discount_rate: float = 0.0,
    steps: int = STEPS,
) -> Float[np.ndarray, " regions"]:
    """How much more return each region gets from its best plan, while the others keep to `policy`.

    The search is local, so each gain is a lower bound.

    Args:
        env: The env that `policy` acts in.
        policy: Actions as `rice.replay` takes them, against which a region may choose any rates.
            Or a trained policy, which goes on reacting, and against which a region is held to the
            env's levels and masks. The gain is then a mean over sampled episodes.
        key: Samples those episodes.
        discount_rate: Per year.
        steps: Of gradient ascent.
    """
    check_discount_rate(discount_rate)
    plain = planning_env(env)
    if not isinstance(policy, Agent):
        rates = jax.device_get(rates_in_force(env, policy))
        trades = rates.export_limit.any() or rates.import_bids.any()
        search = against(plain, rates if trades else DomesticRates(*rates[:2]), discount_rate)
        return gains(search, solve(search, steps))
    if key is None:
        raise InputError("a trained policy needs a key, to sample its episodes")
    record_key, play_key = jax.random.split(key)
    search = against_policy(env, policy, record_key, discount_rate)
    replies = search.own_rates(solve(search, steps).best_point)
    return deviation.gains(env, policy, replies, play_key, discount_rate).mean(1)


class Replies(Search):
    """A problem for each region: its own rates `[regions, periods, ...]`, against the others'.

    Attributes:
        others: Everyone's rates `[episodes, periods, ...]`. Payoffs are means over the episodes.
        simultaneous: Answer the other regions' current points instead.
    """

    env: Rice
    others: Rates | DomesticRates
    discount_rate: float
    simultaneous: bool = False

    def start(self) -> Any:
        guess = by_period(constant_rates(self.env, *FIRST_GUESS))
        if isinstance(self.others, DomesticRates):
            return guess
        usual = by_period(jax.tree.map(lambda leaf: leaf.mean(0), self.others))
        return usual._replace(import_bids=jnp.sqrt(usual.import_bids))

    def own_rates(self, point: Any) -> Any:
        """Bids are held as their roots, in which consumption is smooth."""
        if isinstance(point, DomesticRates):
            return point
        return point._replace(import_bids=point.import_bids**2)

    def payoffs(self, point: Any) -> Array:
        own = self.own_rates(point)
        current = jax.lax.stop_gradient(by_period(own))
        others = jax.tree.map(lambda a, b: jnp.where(self.simultaneous, a, b), current, self.others)

        def payoff(region: Array, own: Any, others: Any) -> Array:
            def put(row: Array, everyone: Array) -> Array:
                is_own = pad_rank(jnp.arange(self.env.num_players) == region, everyone[0])
                return jnp.where(is_own, row[:, None], everyone)

            return self.returns(jax.tree.map(put, own, others))[region]

        for_all = jax.vmap(jax.vmap(payoff, (None, None, 0)), (0, 0, None))
        return for_all(jnp.arange(self.env.num_players), own, others).mean(1)

    @jit
    def returns(self, rates: Rates | DomesticRates) -> Array:
        return discounted_returns(self.env, simulate(self.env, rates), self.discount_rate)


def simultaneous_play(env: Rice, discount_rate: float) -> Replies:
    return against(env, constant_rates(env, *FIRST_GUESS), discount_rate).replace(simultaneous=True)


def against(env: Rice, rates: Rates | DomesticRates, discount_rate: float) -> Replies:
    return Replies(env, jax.tree.map(lambda leaf: leaf[None], rates), discount_rate)


def against_policy(env: Rice, policy: Agent, key: PRNGKeyArray, discount_rate: float) -> Replies:
    return Replies(planning_env(env), deviation.sample_rates(env, policy, key), discount_rate)


def gains(search: Replies, ascent: Ascent) -> np.ndarray:
    """Over keeping to the one episode of `search.others`, which a region can always do."""
    kept = search.returns(jax.tree.map(lambda leaf: leaf[0], search.others))
    return np.maximum(np.asarray(ascent.best_payoffs - kept, float), 0)


def by_period(rates: Any) -> Any:
    """Swaps the axes of regions and periods, either way."""
    return jax.tree.map(lambda leaf: leaf.swapaxes(0, 1), rates)
