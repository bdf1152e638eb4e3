"""Fitting the env's own models of impact to fills that were really made.

Each model's slippage is linear in its coefficients, so the env gives the regressors: the slippage
with one coefficient at 1. The fit is least squares in basis points, weighted by the value dealt,
with no coefficient below 0. The intervals are the sandwich ones, clustered by date.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy
from jaxtyping import Float

from jaxrl.analysis.estimates import Estimate
from jaxrl.core.errors import InputError
from jaxrl.core.intervals import margin_of_error
from jaxrl.envs.saoe import Impact, Saoe
from jaxrl.envs.saoe.impact import MODELS
from jaxrl.envs.saoe.recorded import Fills, fills_of, replay
from jaxrl.envs.saoe.splits import dates_of
from jaxrl.envs.saoe.state import BASIS_POINTS

FEWEST_BARS = 20
_SHORTEST_HALF_LIFE = 0.5  # in bars; a shorter one cannot be told from temporary impact


class Fit(NamedTuple):
    """A model's settings, with a half-life in bars.

    Attributes:
        error: The root mean square misfit, in basis points.
        criterion: Schwarz's; the lower, the better.
        costs: What each bar with a fill paid, and what the model gives, in basis points.
    """

    model: str
    settings: dict[str, Estimate]
    error: float
    criterion: float
    costs: Float[np.ndarray, "2 bars"]


def fit_impact(env: Saoe, fills: Fills) -> list[Fit]:
    """A fit of every model, the best first by Schwarz's criterion."""
    problem = _Problem(env, fills)
    return sorted(map(problem.fit, MODELS), key=lambda fit: fit.criterion)


class _Problem:
    """The regression, with a row for each bar in which an order dealt.

    Each row is scaled by the root of its weight, so that plain least squares is the weighted fit.
    """

    def __init__(self, env: Saoe, fills: Fills) -> None:
        self.env = env
        self.dealt = np.asarray(fills.shares) > 0
        if (count := int(self.dealt.sum())) < FEWEST_BARS:
            raise InputError(f"a fit needs fills in {FEWEST_BARS} bars or more, not in {count}")
        self.states = replay(env, fills).state
        prices = np.asarray(env.market.price, float)[np.asarray(fills.orders.day)]
        self.value = (prices * np.asarray(fills.shares))[self.dealt]
        self.roots = np.sqrt(self.value / self.value.mean())
        self.paid = self._scaled(fills.slippage)
        dates = dates_of(fills.orders, env.market)[np.nonzero(self.dealt)[0]]
        self.clusters = np.unique(dates, return_inverse=True)[1]

    def fit(self, model: str) -> Fit:
        names = ["half_spread", "temporary", "permanent"]
        columns = [self._column(MODELS[model], name) for name in names]
        if model == "transient":
            log_half_life = self._best_half_life(columns)
            names, columns = [*names, "transient"], [*columns, self._transient(log_half_life)]
        values = scipy.optimize.nnls(np.column_stack(columns), self.paid)[0]
        misfit = self.paid - values @ columns
        if model == "transient":  # the half-life's interval needs the fit's slope along it
            slope = self._transient(log_half_life + 0.05) - self._transient(log_half_life - 0.05)
            columns.append(values[-1] * slope / 0.1)
        margins = self._margins(np.column_stack(columns), misfit)
        settings = {
            name: Estimate(value, float(np.maximum(value - margin, 0)), value + margin)
            for name, value, margin in zip(names, values.tolist(), margins, strict=False)
        }
        if model == "transient":
            margin = np.minimum(margins[-1], 20) if values[-1] else math.nan
            settings["half_life"] = Estimate(
                *(math.exp(log_half_life + x) for x in (0, -margin, margin))
            )
        error, count = float(np.sqrt(np.mean(misfit**2))), len(misfit)
        # Below float32's rounding of a price, a smaller misfit says nothing.
        criterion = 2 * count * math.log(max(error, 1e-3)) + len(columns) * math.log(count)
        costs = np.stack([self.paid, self.paid - misfit]) / self.roots
        return Fit(model, settings, error, criterion, costs)

    def _scaled(self, slippage: Any) -> np.ndarray:
        return self.roots * BASIS_POINTS * np.asarray(slippage, float)[self.dealt] / self.value

    def _column(self, kind: type[Impact], name: str, **others: float) -> np.ndarray:
        unit: Any = {name: 1.0, **others}
        return self._scaled(fills_of(self.env.replace(impact=kind(**unit)), self.states).slippage)

    def _transient(self, log_half_life: float) -> np.ndarray:
        return self._column(MODELS["transient"], "transient", half_life=math.exp(log_half_life))

    def _best_half_life(self, columns: list[np.ndarray]) -> float:
        def misfit(log_half_life: float) -> float:
            regressors = np.column_stack([*columns, self._transient(log_half_life)])
            return scipy.optimize.nnls(regressors, self.paid)[1]

        grid = np.log(np.geomspace(_SHORTEST_HALF_LIFE, self.env.market.max_ticks, 12))
        best = int(np.argmin([misfit(each) for each in grid]))
        around = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
        return float(
            scipy.optimize.minimize_scalar(misfit, bounds=around, options={"xatol": 1e-3}).x
        )

    def _margins(self, slopes: np.ndarray, misfit: np.ndarray) -> list[float]:
        if not self.clusters.any():
            return [math.nan] * slopes.shape[1]
        sizes = np.maximum(np.linalg.norm(slopes, axis=0), 1e-300)
        # The ridge leaves terms that cannot be told apart with very wide intervals.
        gram = (slopes / sizes).T @ (slopes / sizes) + 1e-12 * np.eye(len(sizes))
        influence = np.linalg.solve(gram, (slopes / sizes).T * misfit) / sizes[:, None]
        by_date = np.array([np.bincount(self.clusters, row) for row in influence])
        return margin_of_error(by_date, 1).tolist()
