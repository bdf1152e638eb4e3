"""The choice of model that all RICE-N commands offer."""

import dataclasses
from pathlib import Path
from typing import Any, Literal

from jaxrl import envs
from jaxrl.core.checks import check_choice
from jaxrl.envs import rice
from jaxrl.runs import Run

CALIBRATION_FILE = "calibration.csv"
_PARTS: dict[str, dict[str, type]] = {
    "damages": {"dice": rice.DiceDamages, "updated": rice.UpdatedDamages},
    "abatement": {"dice": rice.DiceAbatement, "path-dependent": rice.PathDependentAbatement},
    "temperature": {
        "dice": rice.DiceTemperature,
        "fair": rice.FaIRTemperature,
        "dfair": rice.DFaIRTemperature,
    },
    "carbon": {
        "dice": rice.DiceCarbon,
        "fair": rice.FaIRCarbon,
        "dfair": rice.DFaIRCarbon,
        "ar5": rice.AR5Carbon,
    },
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelConfig:
    """A variant of RICE-N. The defaults are the original's.

    Attributes:
        calibration: 3-regions, 7-regions, 20-regions, a folder of RICE-N's YAML files, or a CSV;
            by default the standard 27 regions.
        damages: What warming costs. The updated losses are about three times as large.
        abatement: What mitigation costs: by its rate, or half by the change in its rate.
        temperature: The temperature model.
        carbon: The carbon cycle.
        tariff_welfare: Let exports raise, and tariffs on them lower, the exporter's reward.
        debt_rule: Cut the imports of a region that is in debt.
    """

    calibration: Path | None = None
    damages: Literal["dice", "updated"] = "dice"
    abatement: Literal["dice", "path-dependent"] = "dice"
    temperature: Literal["dice", "fair", "dfair"] = "dice"
    carbon: Literal["dice", "fair", "dfair", "ar5"] = "dice"
    tariff_welfare: bool = False
    debt_rule: bool = True


def make_env(config: ModelConfig, run: Run | None, **options: Any) -> rice.Rice:
    """The env, with the calibration that `run` holds or, for a new run, the user's own."""
    for name, kinds in _PARTS.items():
        check_choice(name, getattr(config, name), kinds)
        options[name] = kinds[getattr(config, name)]()
    if config.tariff_welfare:
        options["welfare"] = rice.TariffWelfare()
    if not config.debt_rule:
        options["debt_multiplier"] = 0.0
    calibration = rice.load_calibration(run.path / CALIBRATION_FILE if run else config.calibration)
    return envs.make("rice", calibration=calibration, **options)
