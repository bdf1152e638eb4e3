"""Policies between the points of a front (Xu et al., 2020, section 3.4)."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int, PRNGKeyArray
from numpy.typing import ArrayLike

from jaxrl.algorithms.pgmorl import families, pareto
from jaxrl.algorithms.pgmorl.front import Front, evaluator
from jaxrl.algorithms.pgmorl.state import join, take
from jaxrl.algorithms.policy import Policy
from jaxrl.core import Env
from jaxrl.core.checks import check_count, check_number
from jaxrl.core.errors import InputError

MAX_BLENDS = 100_000
_SEARCHED_PAIRS, _SEARCHED_SHARES, _SEARCH_ROUNDS = 8, 16, 3
_BLENDS_AT_ONCE = _SEARCHED_PAIRS * _SEARCHED_SHARES  # every batch has this size, to compile once


class Blends(NamedTuple):
    """Each is `share` of the way from the front's row `first` to `second`, and gets `returns`."""

    first: Int[np.ndarray, " *blends"]
    second: Int[np.ndarray, " *blends"]
    share: Float[np.ndarray, " *blends"]
    returns: Float[np.ndarray, "*blends objectives"]


class ContinuousFront:
    """A front whose gaps are filled by blends of its policies (Xu et al., 2020).

    A *family* is a set of policies with similar parameters. Two neighbours in one are blended as:

        parameters = (1 - share) first + share second

    A blend need not do as well as its parents, so every return here is measured: it is the mean
    over the `num_episodes` episodes that `key` gives.

    Attributes:
        front: The given front, with its returns in those episodes.
        families: `[policies]`, the family of each of its rows. Number 0 is the largest.
    """

    def __init__(
        self,
        front: Front,
        env: Env,
        key: PRNGKeyArray,
        *,
        num_episodes: int = 16,
        discount: float = 1.0,
    ) -> None:
        front.best()  # refuses an empty one
        self._returns_of = evaluator(env, key, num_episodes, discount)
        self.front, rows = front, np.arange(len(front))
        self._own = self._play(rows, rows, np.zeros(len(rows)))
        self.front = dataclasses.replace(front, returns=self._own.returns)
        self.families = families.find_families(front.policies)
        self._units = pareto.ranges(front.returns)
        self._pairs = families.neighbours(front.returns / self._units, self.families)

    def blend(self, first: ArrayLike, second: ArrayLike, share: ArrayLike) -> Policy:
        """The policy `share` of the way from row `first` to row `second`. Arrays give a batch."""
        check_number("share", share, high=1)

        def between(start: np.ndarray, end: np.ndarray) -> np.ndarray:
            part = np.reshape(share, np.shape(share) + (1,) * (start.ndim - np.ndim(share)))
            return (start + part * (end - start)).astype(start.dtype)

        ends = (take(self.front.policies, np.asarray(rows)) for rows in (first, second))
        return jax.tree.map(between, *ends)

    def fill(self, count: int = 2000) -> Blends:
        """Play `count` blends, spaced evenly between neighbours, and keep what none dominates.

        The front's own policies take part, with a `share` of 0.
        """
        check_count("count", count, high=MAX_BLENDS)
        origin = self.front._known_origin()
        gaps = np.diff(self.front.returns[self._pairs] / self._units, axis=1)[:, 0]
        lengths = np.nan_to_num(np.linalg.norm(gaps, axis=1))
        found = self._own
        if lengths.any():
            marks = np.round(count * np.cumsum(lengths) / lengths.sum()).astype(int)
            numbers = np.diff(marks, prepend=0)
            shares = np.concatenate([np.linspace(0, 1, number + 2)[1:-1] for number in numbers])
            first, second = self._pairs.repeat(numbers, axis=0).T
            found = join(found, self._play(first, second, shares))
        found = take(found, pareto.front_indices(found.returns))
        return take(found, (found.returns >= origin).all(1))

    def search(
        self, weights: ArrayLike | None = None, *, target: Sequence[float | None] | None = None
    ) -> Blends:
        """The one blend with the best weighted return, or with returns nearest to `target`.

        Args:
            weights: `[objectives]`, on raw returns; by default equal.
            target: A return for each objective, or None for one that should be as high as it can.
                A miss is measured in each objective's range on the front.
        """
        score = self._score(weights, target)
        found, shares = self._own, np.linspace(0, 1, _SEARCHED_SHARES)
        if len(self._pairs):
            # Take the pairs that would score best if returns blended linearly. Then play a grid of
            # shares for each, and narrow it round by round around its best.
            start, end = self.front.returns[self._pairs.T, None]
            expected = score(start + np.linspace(0, 1, 101)[:, None] * (end - start)).max(1)
            first, second = self._pairs[np.argsort(-expected)[:_SEARCHED_PAIRS]].T
            low, width = np.zeros(len(first)), 1.0
            for _ in range(_SEARCH_ROUNDS):
                grid = low[:, None] + width * shares
                new = self._play(
                    first.repeat(len(shares)), second.repeat(len(shares)), grid.ravel()
                )
                found, width = join(found, new), width * 2 * shares[1]
                scores = np.nan_to_num(score(new.returns), nan=-np.inf).reshape(grid.shape)
                low = (grid[np.arange(len(grid)), scores.argmax(1)] - width / 2).clip(0, 1 - width)
        found = take(found, pareto.front_indices(found.returns))
        return take(found, score(found.returns).argmax())

    def policy_for(
        self, weights: ArrayLike | None = None, *, target: Sequence[float | None] | None = None
    ) -> tuple[Policy, Float[np.ndarray, " objectives"]]:
        """The policy that `search` finds, and its returns."""
        *recipe, returns = self.search(weights, target=target)
        return jax.tree.map(jnp.asarray, self.blend(*recipe)), returns

    def _score(
        self, weights: ArrayLike | None, target: Sequence[float | None] | None
    ) -> Callable[[np.ndarray], np.ndarray]:
        if target is None:
            scale = self.front._checked(weights)
            return lambda returns: returns @ scale
        if weights is not None:
            raise InputError("give weights or a target, but not both")
        aim, size = np.array(target, float), len(self._units)
        if aim.shape != (size,) or np.isinf(aim).any() or np.isnan(aim).all():
            raise InputError(
                f"target needs {size} entries, one per objective: finite returns, or None for some"
            )
        given = ~np.isnan(aim)
        return lambda returns: -(((returns - aim) / self._units)[..., given] ** 2).sum(-1)

    def _play(self, first: np.ndarray, second: np.ndarray, share: np.ndarray) -> Blends:
        count, returns = len(share), []
        for start in range(0, count, _BLENDS_AT_ONCE):
            rows = np.minimum(np.arange(start, start + _BLENDS_AT_ONCE), count - 1)
            policies = self.blend(first[rows], second[rows], share[rows].clip(0, 1))
            returns.append(self._returns_of(policies))
        return Blends(first, second, share, np.concatenate(returns, dtype=float)[:count])
