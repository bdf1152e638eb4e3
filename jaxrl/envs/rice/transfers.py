"""Goods that pass between regions outside the market: transfers and tariff revenue."""

from typing import TYPE_CHECKING

import jax.numpy as jnp
import numpy as np

from jaxrl.core.checks import check_number
from jaxrl.core.errors import InputError
from jaxrl.envs.rice.calibration import PerRegion
from jaxrl.envs.rice.negotiation import Protocol
from jaxrl.envs.rice.numerics import clip, shrinkage
from jaxrl.envs.rice.parts import Part, TransferModel
from jaxrl.envs.rice.state import PerPair, RiceState

if TYPE_CHECKING:
    from jaxrl.envs.rice.env import Rice

_TRILLIONS_PER_GIGATONNE = 1e-3  # at a dollar a tonne


class CarbonDividend(TransferModel):
    """Each region pays `price` dollars a tonne of CO2 from its industry. All share it by head."""

    price: float = 50.0

    def __call__(self, env: "Rice", before: RiceState, after: RiceState) -> PerPair:
        dues = self.price * _TRILLIONS_PER_GIGATONNE * (after.emissions - after.land_emissions)
        return dues[:, None] * before.labor / before.labor.sum()

    def validate(self, env: "Rice") -> None:
        check_number("transfers.price", self.price, high=1e6)


class MitigationFund(TransferModel):
    """Each region earns `price` dollars a tonne of CO2 that it avoids. All pay by their output."""

    price: float = 50.0

    def __call__(self, env: "Rice", before: RiceState, after: RiceState) -> PerPair:
        avoided = before.intensity * after.mitigation * after.production
        total = after.production.sum()
        shares = after.production / jnp.where(total == 0, 1, total)
        return shares[:, None] * self.price * _TRILLIONS_PER_GIGATONNE * avoided

    def validate(self, env: "Rice") -> None:
        check_number("transfers.price", self.price, high=1e6)


class TariffRevenue(Part):
    """The goods that tariffs take are consumed as home goods. In the original they are lost.

    Attributes:
        refund: The share that goes back to the exporter. The importer keeps the rest.
    """

    refund: float = 0.0

    def __call__(self, env: "Rice", duties: PerPair) -> PerRegion:
        """What each region receives. `duties[i, j]` is what `i` took of its imports from `j`."""
        return (1 - self.refund) * duties.sum(1) + self.refund * duties.sum(0)

    def validate(self, env: "Rice") -> None:
        check_number("tariff_revenue.refund", self.refund, high=1)


def has_transfers(env: "Rice") -> bool:
    return env.transfers is not None or type(env.protocol).payments is not Protocol.payments


def net_receipts(env: "Rice", before: RiceState, after: RiceState, means: PerRegion) -> PerRegion:
    """What each region receives less what it pays. One that owes more than `means` pays those."""
    regions = env.num_players
    dues = [env.protocol.payments(env, before, after)]
    if env.transfers is not None:
        dues.append(env.transfers(env, before, after))
    for shape in map(jnp.shape, dues):
        if shape != (regions, regions):
            raise InputError(
                f"payments must be [payers, receivers], here {(regions, regions)}, not {shape}"
            )
    owed = jnp.stack(dues).sum(0) * (1 - np.eye(regions))
    owed = jnp.maximum(owed, 0) + jnp.maximum(-owed.T, 0)
    paid = owed * shrinkage(owed.sum(1), clip(means, 0, jnp.inf))[:, None]
    return paid.sum(0) - paid.sum(1)
