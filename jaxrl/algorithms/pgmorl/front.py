"""The result of a run: policies to choose from, and what each achieves."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, PRNGKeyArray
from numpy.typing import ArrayLike

from jaxrl.algorithms.pgmorl import pareto
from jaxrl.algorithms.pgmorl.state import take
from jaxrl.algorithms.pgmorl.tasks import Evaluation, in_groups
from jaxrl.algorithms.ppo import Policy
from jaxrl.core import Env
from jaxrl.core.checks import check_count, check_number
from jaxrl.core.errors import InputError

_EPISODES_AT_ONCE = 4096


@dataclasses.dataclass(frozen=True, eq=False)
class Front:
    """Policies with their returns. `front[i]` is the `Policy` of row `i`, and acts greedily.

    Attributes:
        returns: Mean episode returns, in the env's own units.
        weights: Those by which each policy was last trained.
        policies: All policies as one, with a leading axis, for `jax.vmap`.
        origin: `[objectives]`, from where hypervolume is measured.
    """

    returns: Float[np.ndarray, "policies objectives"]
    weights: Float[np.ndarray, "policies objectives"] = dataclasses.field(repr=False)
    policies: Policy = dataclasses.field(repr=False)
    origin: np.ndarray

    def __len__(self) -> int:
        return len(self.returns)

    def __getitem__(self, row: int) -> Policy:
        return jax.tree.map(jnp.asarray, take(self.policies, operator.index(row)))

    def best(
        self, weights: ArrayLike | None = None, *, at_least: Mapping[int, float] | None = None
    ) -> int:
        """The row with the highest weighted return. Raises `InputError` if none qualifies.

        Args:
            weights: `[objectives]`, on raw returns; by default equal.
            at_least: The lowest acceptable return for some objectives, by their index from 0.
        """
        scale = self._checked(weights)
        allowed = np.isfinite(self.returns).all(1)
        if not allowed.any():
            raise InputError(f"the front is empty: no policy got above the origin {self.origin}")
        for objective, floor in (at_least or {}).items():
            check_count("each key of at_least", objective, low=0, high=len(scale) - 1)
            column = self.returns[:, objective]
            if not (allowed & (column >= floor)).any():
                raise InputError(
                    f"no policy reaches {floor} in objective {objective}; "
                    f"the best gets {column[allowed].max():.6g}"
                )
            allowed &= column >= floor
        return int(np.where(allowed, self.returns @ scale, -np.inf).argmax())

    def reevaluate(
        self, env: Env, key: PRNGKeyArray, *, num_episodes: int = 100, discount: float = 1.0
    ) -> "Front":
        """The same rows, with returns from new episodes. Some may now be dominated.

        The archive is chosen on the episodes that score it, which flatters it in a noisy env.
        """
        play = evaluator(env, key, num_episodes, discount)
        if not len(self):
            return self
        return dataclasses.replace(self, returns=play(self.policies).astype(float))

    def hypervolume(self) -> float:
        """As `pgmorl.hypervolume`, from `origin`."""
        return pareto.hypervolume(self.returns, self._known_origin())

    def sparsity(self) -> float:
        """As `pgmorl.sparsity`."""
        return pareto.sparsity(self.returns)

    def expected_utility(self, weights: ArrayLike | None = None) -> float:
        """As `pgmorl.expected_utility`."""
        return pareto.expected_utility(self.returns, weights)

    def igd(self, true_front: ArrayLike) -> float:
        """As `pgmorl.igd`."""
        return pareto.igd(self.returns, true_front)

    def _checked(self, weights: ArrayLike | None) -> np.ndarray:
        size = self.returns.shape[1]
        array = np.ones(size) if weights is None else np.asarray(weights, float)
        if array.shape != (size,) or not np.isfinite(array).all():
            raise InputError(f"weights needs {size} finite numbers, one per objective")
        return array

    def _known_origin(self) -> np.ndarray:
        if not self.origin.size:
            raise InputError("the origin is chosen when the warm-up ends, which it has not yet")
        return self.origin


def evaluator(
    env: Env, key: PRNGKeyArray, num_episodes: int, discount: float
) -> Callable[[Policy], pareto.Points]:
    """A function from a batch of policies to their mean returns in the episodes of `key`."""
    check_count("num_episodes", num_episodes)
    check_number("discount", discount, high=1)
    evaluation = Evaluation(env, key, discount, num_episodes)
    at_most = max(1, _EPISODES_AT_ONCE // num_episodes)
    return functools.partial(in_groups, evaluation, at_most=at_most)
