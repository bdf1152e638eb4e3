"""Equilibria between a coalition, whose members act as one, and the regions outside it."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxrl.algorithms.ascent import Search, solve
from jaxrl.analysis import stability
from jaxrl.analysis.rice.planning import FIRST_GUESS, check_discount_rate, planning_env
from jaxrl.analysis.rice.welfare import Weighting, value_of_money, welfare_weights
from jaxrl.analysis.stability import Members, Stability
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import jit
from jaxrl.envs.rice import Rice
from jaxrl.envs.rice.calibration import PerRegion
from jaxrl.envs.rice.episodes import Choices, constant_choices, discounted_returns, follow
from jaxrl.envs.rice.scores import temperature_rise

STEPS = 200
MAX_REGIONS_FOR_ALL = 10
MAX_SOLVED = 5000


class Equilibria(NamedTuple):
    """The outcome of each coalition's equilibrium with the outsiders.

    Attributes:
        value_of_money: As `welfare.value_of_money` gives it.
        mitigation: Each region's mean over the periods.
        residual: The steepest slope that a region could still follow, as a share of what it
            maximises per unit of a rate. It is 0 at an equilibrium.
    """

    returns: Float[Array, "coalitions regions"]
    value_of_money: Float[Array, "coalitions regions"]
    mitigation: Float[Array, "coalitions regions"]
    temperature_rise: Float[Array, " coalitions"]
    residual: Float[Array, " coalitions"]


class Coalitions(NamedTuple):
    """What `coalition_stability` finds. The first axis of every array is that of `members`."""

    members: Members
    equilibria: Equilibria
    stability: Stability


def coalition_stability(
    env: Rice,
    members: ArrayLike | None = None,
    *,
    weights: Weighting | ArrayLike = "equal",
    discount_rate: float = 0.0,
    steps: int = STEPS,
) -> Coalitions:
    """Solve each coalition's open-loop equilibrium without trade, and judge whether it is stable.

    Args:
        env: The model. A protocol may bound the rates and call for payments, but has no moves.
        members: `[coalitions, regions]`, True for a member. By default, all coalitions.
        weights: On the members' returns in their joint welfare, as `welfare_weights` takes them.
        discount_rate: Per year.
        steps: Of gradient ascent.
    """
    check_discount_rate(discount_rate)
    judged = to_judge(env, members)
    solved = stability.with_neighbors(judged)
    found = jax.device_get(equilibria(env, solved, weights, discount_rate, steps))
    verdicts = stability.judge(solved, found.returns, found.value_of_money, len(judged))
    return Coalitions(judged, jax.tree.map(lambda leaf: leaf[: len(judged)], found), verdicts)


def to_judge(env: Rice, members: ArrayLike | None) -> Members:
    """`members`, or all coalitions. Raises `InputError` for what cannot be solved."""
    regions = planning_env(env).num_players
    if env.protocol.moves:
        raise InputError(
            f"{type(env.protocol).__name__} has moves, but here the coalition is the agreement; "
            "use a protocol of bounds and payments alone, or nash_equilibrium"
        )
    if members is None:
        if regions > MAX_REGIONS_FOR_ALL:
            raise InputError(
                f"all coalitions are solved for up to {MAX_REGIONS_FOR_ALL} regions, not for "
                f"{regions}; name those to judge, with --coalitions or members="
            )
        return stability.all_coalitions(regions)
    given = np.asarray(members)
    if given.shape[1:] != (regions,) or not given.size or not np.isin(given, (0, 1)).all():
        raise InputError(f"members must be True or False, in the shape [coalitions, {regions}]")
    judged = given.astype(bool)
    if len(np.unique(judged, axis=0)) < len(judged):
        raise InputError("a coalition is given twice")
    sizes = judged.sum(1)
    if ((sizes + 1) * (regions - sizes + 1)).max() > MAX_SOLVED or (
        len(stability.with_neighbors(judged)) > MAX_SOLVED
    ):
        raise InputError(f"with their neighbours, these are over {MAX_SOLVED:,} coalitions")
    return judged


def equilibria(
    env: Rice, members: Members, weights: Weighting | ArrayLike, discount_rate: float, steps: int
) -> Equilibria:
    env = planning_env(env)
    weights = welfare_weights(env, weights, discount_rate)
    search = _Games(env, jnp.asarray(members), weights, float(discount_rate))
    return search.outcomes(solve(search, steps).point)


class _Games(Search):
    """A problem for each coalition: every region's rates, each on the slope of its own aim."""

    env: Rice
    members: Bool[Array, "coalitions regions"]
    weights: PerRegion
    discount_rate: float

    def start(self) -> Choices:
        guess = constant_choices(self.env, *FIRST_GUESS)
        return jax.tree.map(lambda leaf: jnp.tile(leaf, (len(self.members), 1, 1)), guess)

    def payoffs(self, point: Choices) -> Array:
        """A game maximises no one function. This is 0, with the slopes that regions follow."""
        fixed = jax.lax.stop_gradient(point)
        slopes = jax.vmap(self._slopes)(self.members, fixed)
        terms = jax.tree.map(lambda s, x, y: (s * (x - y)).sum((1, 2)), slopes, point, fixed)
        return terms.savings + terms.mitigation

    @jit
    def outcomes(self, point: Choices) -> Equilibria:
        def outcome(members: Array, choices: Choices) -> Equilibria:
            states = follow(self.env, choices)
            moved = jax.tree.map(
                lambda x, slope: abs(jnp.clip(x + slope, 0, 1) - x).max(),
                *(choices, self._slopes(members, choices)),
            )
            return Equilibria(
                returns=discounted_returns(self.env, states, self.discount_rate),
                value_of_money=value_of_money(self.env, choices, self.discount_rate),
                mitigation=states.mitigation.mean(0),
                temperature_rise=temperature_rise(self.env, states),
                residual=jnp.maximum(moved.savings, moved.mitigation),
            )

        return jax.vmap(outcome)(self.members, point)

    def _slopes(self, members: Array, choices: Choices) -> Any:
        """Of each region's aim in its own rates, relative to the size of that aim."""
        returns, pull_back = jax.vjp(
            lambda x: discounted_returns(self.env, follow(self.env, x), self.discount_rate), choices
        )
        aims = jnp.where(members[:, None], members * self.weights, jnp.eye(len(members)))
        sizes = (aims * abs(returns)).sum(1, keepdims=True)
        (slopes,) = jax.vmap(pull_back)(aims / jnp.where(sizes > 0, sizes, 1))
        return jax.tree.map(lambda leaf: jnp.diagonal(leaf, axis1=0, axis2=2), slopes)
