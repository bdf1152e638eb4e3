"""The built-in models of what warming, abatement and tariffs cost."""

from typing import TYPE_CHECKING

import jax.numpy as jnp

from jaxrl.core.checks import check_number
from jaxrl.envs.rice.calibration import PerRegion
from jaxrl.envs.rice.numerics import clip, power
from jaxrl.envs.rice.parts import AbatementModel, DamageModel, WelfareModel
from jaxrl.envs.rice.state import RiceState

if TYPE_CHECKING:
    from jaxrl.envs.rice.env import Rice


class DiceDamages(DamageModel):
    """The original's: `1 / (1 + scale * harm)` survives, with the calibration's harm polynomial."""

    scale: float = 1.0

    def __call__(self, env: "Rice", state: RiceState) -> PerRegion:
        return 1 / (1 + self._harm(env, state))

    def _harm(self, env: "Rice", state: RiceState) -> PerRegion:
        numbers, warming = env.calibration, state.temperature[0]
        curved = numbers.damage_coefficient * power(abs(warming), numbers.damage_exponent)
        return self.scale * (numbers.damage_linear * warming + curved)

    def validate(self, env: "Rice") -> None:
        check_number("damages.scale", self.scale, high=1e6)


class UpdatedDamages(DamageModel):
    """`scale * coefficient * (warming - harmless_warming)²` of production is lost, at most all.

    That is about three times the original's loss, and the same in every region.
    """

    scale: float = 1.0
    coefficient: float = 0.007438  # per °C²
    harmless_warming: float = 0.115  # °C

    def __call__(self, env: "Rice", state: RiceState) -> PerRegion:
        excess = state.temperature[0] - self.harmless_warming
        return clip(1 - self.scale * self.coefficient * excess**2, 0, 1)

    def validate(self, env: "Rice") -> None:
        check_number("damages.scale", self.scale, high=1e6)
        check_number("damages.coefficient", self.coefficient, high=1e6)
        check_number("damages.harmless_warming", self.harmless_warming, low=-100, high=100)


class DiceAbatement(AbatementModel):
    """The original's: the cost is a power of the mitigation rate."""

    def __call__(
        self, env: "Rice", state: RiceState, mitigation: PerRegion, full_cost: PerRegion
    ) -> PerRegion:
        return full_cost * power(mitigation, env.calibration.abatement_exponent)


class PathDependentAbatement(AbatementModel):
    """The share `pliability` of the cost comes from changing the rate, not from keeping it."""

    pliability: float = 0.5

    def __call__(
        self, env: "Rice", state: RiceState, mitigation: PerRegion, full_cost: PerRegion
    ) -> PerRegion:
        exponent = env.calibration.abatement_exponent
        lasting = power(mitigation, exponent)
        passing = power(abs(mitigation - state.mitigation), exponent) / (exponent + 1)
        return full_cost * ((1 - self.pliability) * lasting + self.pliability * passing)

    def validate(self, env: "Rice") -> None:
        check_number("abatement.pliability", self.pliability, high=1)


class TariffWelfare(WelfareModel):
    """Lets tariffs hurt the exporter, which gives a club's sanctions their force.

    Utility is multiplied by `1 - tariff_loss * taxed + export_gain * untaxed`, where the last two
    are the parts of a region's exports that tariffs take and leave, over its gross output.
    """

    tariff_loss: float = 0.4
    export_gain: float = 0.4

    def __call__(self, env: "Rice", before: RiceState, after: RiceState) -> PerRegion:
        taxed = (after.imports * before.tariffs).sum(0)
        effect = self.export_gain * (after.imports.sum(0) - taxed) - self.tariff_loss * taxed
        output = jnp.where(after.gross_output > 0, after.gross_output, 1)
        return after.utility * (1 + effect / output)

    def validate(self, env: "Rice") -> None:
        check_number("welfare.tariff_loss", self.tariff_loss, high=1e6)
        check_number("welfare.export_gain", self.export_gain, high=1e6)
