"""Who imports what from whom, and what that leaves each region to consume.

Sums over partners are fenced, or the backward pass would work out a region's slope anew for each.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike

from jaxrl.core.fusion import fence, in_one_loop
from jaxrl.envs.rice.actions import Rates
from jaxrl.envs.rice.calibration import PerRegion
from jaxrl.envs.rice.numerics import clip, root, shrinkage
from jaxrl.envs.rice.state import PerPair


class Trade(NamedTuple):
    """Flows in trillion USD a year. `imports[i, j]` goes from `j` to `i`."""

    imports: PerPair
    exports: PerRegion
    domestic_consumption: PerRegion


def credit(balance: PerRegion, initial_capital: PerRegion, multiplier: ArrayLike) -> PerRegion:
    """The share of its bids that a region can pay for: 1 out of debt, falling to 0 with it."""
    return jnp.clip(1 + multiplier * balance / initial_capital, 0, 1)


def clear_market(rates: Rates, output: PerRegion, credit: PerRegion) -> Trade:
    """Cut bids down to each importer's means, and then to each exporter's limit."""
    bids = jnp.where(np.eye(len(output), dtype=bool), 0, rates.import_bids)
    budget = output * credit / jnp.maximum(fence(bids.sum(1)), 1)
    demand = fence(jnp.matmul(budget, bids, precision="highest"))

    # Where exports take all that is not invested, exactly nothing is left at home. A rounding
    # error there would reach the square root in `consumption`, with a huge false slope.
    uninvested = clip(1 - rates.savings, 0, 1)
    kept = uninvested - rates.export_limit
    limit_binds_first = kept > 4 * jnp.finfo(kept.dtype).eps
    cap = output * jnp.where(limit_binds_first, rates.export_limit, uninvested)
    capped = demand > cap
    left_at_cap = jnp.where(limit_binds_first, output * kept, 0)
    return Trade(
        imports=budget[:, None] * bids * shrinkage(demand, cap),
        exports=jnp.where(capped, cap, demand),
        domestic_consumption=jnp.where(capped, left_at_cap, output * uninvested - demand),
    )


def consumption(trade: Trade, tariffs: PerPair, home_preference: ArrayLike) -> PerRegion:
    """The Armington aggregate of home and foreign goods, with exponent 1/2."""
    foreign_preference = (1 - home_preference) / max(len(tariffs) - 1, 1)
    foreign = fence(_root_of_delivered(trade.imports, tariffs).sum(1))
    return (home_preference * root(trade.domestic_consumption) + foreign_preference * foreign) ** 2


@in_one_loop
def _root_of_delivered(imports: PerPair, tariffs: PerPair) -> PerPair:
    return root(imports * (1 - tariffs))
