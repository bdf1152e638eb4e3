"""Searching a protocol's moves, many of which have no slope: a yes or no, or a threshold."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from jaxrl.core.pytree import pad_rank, select
from jaxrl.envs.rice import Rice
from jaxrl.envs.rice.episodes import Choices

Moves = dict[str, Array]  # of one region: `[periods, stages]`, or with a last axis of partners
_ROUNDING = 3e-7  # of a payoff; a smaller gain is no reason to move


def settled(env: Rice, choices: Choices) -> Choices:
    """`choices` whose every yes or no is 0 or 1, and is left to `improve`, not to gradients."""
    binary = [move.name for move in env.protocol.moves if move.binary]
    if not binary:
        return choices
    return choices._replace(moves=choices.moves | {x: jnp.round(choices.moves[x]) for x in binary})


def improve(
    env: Rice,
    moves: Moves,
    payoff: Callable[[Moves], Array],
    span: int = 1,
    may_offer: ArrayLike = True,
) -> Moves:
    """One region's `moves`, after it has tried some at 0 and at 1 and kept each change that pays.

    It tries all moves together and then each alone: throughout, in each `span` of periods, and
    toward each partner. It also withdraws what gains it nothing: an idle offer or an idle yes
    would invite the others to exploit it, and the search would go round in circles. Unless it
    `may_offer`, it tries only 0.
    """
    names = list(moves)

    def attempt(best: tuple[Moves, Array], trial: tuple[Array, ...]) -> tuple[tuple, None]:
        (moves, _), (which, when, whom, value) = best, trial
        changed = {}
        for name, is_tried in zip(names, which, strict=True):
            place = is_tried & pad_rank(when, moves[name])
            place &= whom if moves[name].ndim == 3 else True
            changed[name] = jnp.where(place, value, moves[name])
        found = payoff(changed)
        is_first = jnp.isneginf(best[1])
        pays = is_first | (found > best[1] + _ROUNDING * abs(best[1]))
        pays &= (value == 0) | may_offer
        pays |= (value == 0) & (found >= best[1])
        return select(pays, (changed, found), best), None

    start = moves, jnp.asarray(-jnp.inf, float)
    return jax.lax.scan(attempt, start, _trials(env, names, span))[0][0]


def _trials(env: Rice, names: list[str], span: int) -> tuple[Array, ...]:
    """Which moves, periods and partners each trial sets, and to what. The first sets none."""
    periods, regions = env.calibration.num_periods, env.num_players
    always, everyone = np.ones(periods, bool), np.ones(regions, bool)
    spans = [np.arange(periods) // span == number for number in range(-(-periods // span))]
    subsets = list(np.eye(len(names), dtype=bool))
    subsets = [np.ones(len(names), bool)] * (len(names) > 1) + subsets
    places = [(which, when, everyone) for which in subsets for when in (always, *spans)]
    if span == 1:
        for move in env.protocol.moves:
            which = np.array(names) == move.name
            places += [(which, always, x) for x in np.eye(regions, dtype=bool) if move.per_region]
    trials = [(subsets[0], ~always, everyone, 0.0)]
    trials += [(*place, value) for place in places for value in (0.0, 1.0)]
    return tuple(jnp.asarray(np.array(column)) for column in zip(*trials, strict=True))
