"""Open-loop Nash equilibria, and each region's best reply to what the others do."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxrl.algorithms.ascent import Ascent, Search, solve
from jaxrl.analysis.rice import talks
from jaxrl.analysis.rice.planning import (
    FIRST_GUESS,
    STEPS,
    Plan,
    as_plan,
    check_discount_rate,
    planning_env,
)
from jaxrl.core.compiling import jit_once
from jaxrl.core.lazy import lazy_names
from jaxrl.core.pytree import jit, pad_rank
from jaxrl.envs.rice import Rice
from jaxrl.envs.rice.episodes import (
    Choices,
    constant_choices,
    discounted_returns,
    first_state,
    follow,
)

_FIRST_OFFER = 0.5

__getattr__ = lazy_names(__name__, {"best_response_gains": "jaxrl.analysis.rice.deviation"})


def nash_equilibrium(env: Rice, *, discount_rate: float = 0.0, steps: int = STEPS) -> Plan:
    """Actions that no region gains by changing alone, in the form that `planner_optimum` gives.

    All regions climb the gradients of their own returns at once, within the protocol's bounds. In
    talks they start by offering a half and accepting all, and take turns to try other moves.
    `best_response_gains` tells how close they came. Nobody trades unless the protocol bounds
    exports or bids: where nobody offers or bids, no region can start it.
    """
    check_discount_rate(discount_rate)
    search = simultaneous_play(planning_env(env), discount_rate)
    return as_plan(search.env, search.joint(solve(search, steps).point))


class Replies(Search):
    """A problem for each region: its own choices `[regions, periods, ...]`, against the others'.

    Attributes:
        others: Everyone's choices `[episodes, periods, ...]`. Payoffs are means over the episodes.
        simultaneous: Answer the other regions' current points instead.
        altruism: The share of its aim that is the mean return of all, and not its own.
    """

    env: Rice
    others: Choices
    discount_rate: float
    simultaneous: bool = False
    altruism: float = 0.0

    def start(self) -> Choices:
        usual = self._usual()
        if usual.import_bids is not None:
            return usual
        guess = by_period(constant_choices(self.env, *FIRST_GUESS))
        return guess._replace(moves=usual.moves)

    def own_choices(self, point: Choices) -> Choices:
        """Bids are held as their roots, in which consumption is smooth."""
        bids = None if point.import_bids is None else point.import_bids**2
        return talks.settled(self.env, point._replace(import_bids=bids))

    @jit
    def joint(self, point: Choices) -> Choices:
        """The episode in which every region plays its own part of `point`."""
        return by_period(self.own_choices(point))

    def payoffs(self, point: Choices) -> Array:
        regions = jnp.arange(self.env.num_players)
        others = self._others(point)
        return jax.vmap(self.payoff, (0, 0, None))(regions, self.own_choices(point), others)

    def payoff(self, region: Array, own: Choices, others: Choices) -> Array:
        def put(row: Array, everyone: Array) -> Array:
            is_own = pad_rank(jnp.arange(self.env.num_players) == region, everyone[0])
            return jnp.where(is_own, row[:, None], everyone)

        episodes = jax.vmap(lambda each: self.returns(jax.tree.map(put, own, each)))(others)
        return (1 - self.altruism) * episodes[:, region].mean() + self.altruism * episodes.mean()

    def revise(self, point: Choices) -> Choices:
        """The regions take turns, since two that change at once may undo each other for ever.

        In a second round they may only withdraw, so that none is left at the last one's mercy.
        """
        regions = self.env.num_players

        def turn(number: Array, point: Choices) -> Choices:
            region = number % regions
            own, others = jax.tree.map(lambda leaf: leaf[region], point), self._others(point)

            def payoff(moves: talks.Moves) -> Array:
                return self.payoff(region, self.own_choices(own._replace(moves=moves)), others)

            moves = talks.improve(self.env, own.moves, payoff, self._span, number < regions)
            moves = jax.tree.map(lambda old, new: old.at[region].set(new), point.moves, moves)
            return point._replace(moves=moves)

        turns = jnp.where(self.simultaneous, 2 * regions, regions)
        return jax.lax.fori_loop(0, turns, turn, point) if point.moves else point

    @jit_once
    def returns(self, choices: Choices) -> Array:
        return discounted_returns(self.env, follow(self.env, choices), self.discount_rate)

    @property
    def _span(self) -> int:
        """Against sampled episodes, finer trials would only fit their chance."""
        return 1 if len(self.others.savings) == 1 else -(-self.env.calibration.num_periods // 4)

    def _usual(self) -> Choices:
        usual = by_period(jax.tree.map(lambda leaf: leaf.mean(0), self.others))
        roots = None if usual.import_bids is None else jnp.sqrt(usual.import_bids)
        return usual._replace(import_bids=roots)

    def _others(self, point: Choices) -> Choices:
        current = jax.lax.stop_gradient(self.joint(point))
        return jax.tree.map(lambda a, b: jnp.where(self.simultaneous, a, b), current, self.others)


def simultaneous_play(env: Rice, discount_rate: float) -> Replies:
    first = constant_choices(env, *FIRST_GUESS)
    for move in env.protocol.moves:
        first.moves[move.name] += 1 if move.binary else _FIRST_OFFER
    if rules_trade(env):
        regions, nothing = env.num_players, jnp.zeros_like(first.savings)
        pairs = jnp.zeros((*nothing.shape, regions))
        first = first._replace(export_limit=nothing, tariffs=pairs, import_bids=pairs + regions**-2)
    return against(env, first, discount_rate).replace(simultaneous=True)


def rules_trade(env: Rice) -> bool:
    """Whether the protocol could make a region export or bid."""
    bounded = jax.eval_shape(lambda: env.protocol.bounds(env, first_state(env)))
    return env.trade and not bounded.keys().isdisjoint({"export_limit", "import_bids"})


def against(env: Rice, choices: Choices, discount_rate: float) -> Replies:
    return Replies(env, jax.tree.map(lambda leaf: leaf[None], choices), discount_rate)


def gains(search: Replies, ascent: Ascent) -> np.ndarray:
    """Over keeping to the one episode of `search.others`, which a region can always do."""
    kept = search.returns(jax.tree.map(lambda leaf: leaf[0], search.others))
    return np.maximum(np.asarray(ascent.best_payoffs - kept, float), 0)


def by_period(choices: Any) -> Any:
    """Swaps the axes of regions and periods, either way."""
    return jax.tree.map(lambda leaf: leaf.swapaxes(0, 1), choices)
