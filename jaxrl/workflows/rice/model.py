"""The choice of model that all RICE-N commands offer."""

import dataclasses
from pathlib import Path
from typing import Any, Literal, TypeVar

from jaxrl import envs
from jaxrl.core import InputError, references
from jaxrl.core.checks import check_choice
from jaxrl.envs import rice
from jaxrl.envs.rice import dice
from jaxrl.runs import Run
from jaxrl.runs import given as givens
from jaxrl.runs.given import Given
from jaxrl.workflows.workflow import ResumableConfig, Workflow

CALIBRATION_FILE = "calibration.csv"
PROTOCOLS: dict[str, bool | rice.Protocol] = {"bilateral": True, "basic-club": rice.BasicClub()}
_FILE_OPTIONS = "region_order", "encoding", "decimal", "header_line", "sheet"
_PARTS: dict[str, dict[str, Any]] = {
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
    "transfers": {
        "none": None,
        "carbon-dividend": rice.CarbonDividend,
        "mitigation-fund": rice.MitigationFund,
    },
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelConfig(ResumableConfig):
    """A variant of RICE-N. The defaults are the original's.

    Attributes:
        calibration: 3-regions, 7-regions, 20-regions, 27-regions (the standard), a folder of
            RICE-N's YAML files, or a CSV. Or dice-2016, for Nordhaus's model with its own parts.
        protocol: The rules of negotiation: bilateral, basic-club, or your own as file.py:Class.
        damages: What warming costs. The updated losses are about three times as large.
        abatement: What mitigation costs: by its rate, or half by the change in its rate.
        temperature: The temperature model.
        carbon: The carbon cycle.
        transfers: Payments between regions, at $50 a tonne of CO2 that is emitted or avoided.
        trade: Without it, regions choose savings and mitigation alone.
        tariff_revenue: Let the importer consume what its tariffs take.
        tariff_welfare: Let exports raise, and tariffs on them lower, the exporter's reward.
        debt_rule: Cut the imports of a region that is in debt.
        region_order: That of a calibration's YAML files. In text order 10.yml comes before 2.yml.
        encoding: That of the calibration's text. By default it is detected.
        decimal: The decimal mark of a calibration's table, where its numbers leave that open.
        header_line: The line of that table's headings, from 1. By default it is found.
        sheet: That of a calibration's workbook. By default, the first.
    """

    calibration: Path | None = None
    protocol: str | None = None
    damages: Literal["dice", "updated"] = "dice"
    abatement: Literal["dice", "path-dependent"] = "dice"
    temperature: Literal["dice", "fair", "dfair"] = "dice"
    carbon: Literal["dice", "fair", "dfair", "ar5"] = "dice"
    transfers: Literal["none", "carbon-dividend", "mitigation-fund"] = "none"
    trade: bool = True
    tariff_revenue: bool = False
    tariff_welfare: bool = False
    debt_rule: bool = True
    region_order: Literal["text", "numeric"] | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    header_line: int | None = None
    sheet: str | None = None


Config = TypeVar("Config", bound=ModelConfig)


class ModelWorkflow(Workflow[Config]):
    """A command on a variant of RICE-N. It keeps a protocol of the user's own in `Given.env`.

    Such a protocol is imported only when the user names it. The name that a run folder records is
    never imported, so opening a run runs no code from it.
    """

    def settle(self, config: Config, given: Given) -> tuple[Config, Given]:
        if given.env is not None:
            if config.protocol is not None:
                raise InputError("give the protocol as an argument or in the settings, not both")
            own = _as_protocol(given.env)
            named = dataclasses.replace(config, protocol=type(own).__name__)
            return named, given._replace(env=own, reference=references.of(type(own)))
        if config.protocol is None or config.protocol in PROTOCOLS:
            return config, given
        own = _as_protocol(config.protocol)
        return config, given._replace(env=own, reference=references.absolute(config.protocol))

    def recall(self, run: Run, given: Given, parts: tuple[str, ...] = givens.PARTS) -> Given:
        entry = run.config["given"].get("env")
        if entry and given.env is None and not entry["built_in"] and "env" in parts:
            reference = run.config.get("env_reference") or f"file.py:{entry['is']['class']}"
            raise InputError(
                f"{run.path} has the protocol {entry['is']['class']}, and a run folder holds no "
                f"code. Name it again with --protocol {reference}, or from Python with env="
            )
        own = _as_protocol(given.env) if entry and given.env is not None else None
        return super().recall(run, given._replace(env=own), parts)


def is_dice(config: ModelConfig) -> bool:
    return str(config.calibration) == dice.NAME


def make_env(config: ModelConfig, run: Run | None, given: Given, **options: Any) -> rice.Rice:
    """The env, with the calibration that `run` holds or, for a new run, the user's own."""
    for name, kinds in _PARTS.items():
        check_choice(name, chosen := getattr(config, name), kinds)
        if chosen != getattr(ModelConfig, name):
            options[name] = kinds[chosen]()
    if given.env is not None:
        options["negotiation"] = given.env
    elif config.protocol is not None:
        check_choice("protocol", config.protocol, PROTOCOLS)
        options["negotiation"] = PROTOCOLS[config.protocol]
    for name in ("tariff_revenue", "tariff_welfare"):
        if getattr(config, name) and (is_dice(config) or not config.trade):
            raise InputError(f"{name} needs trade, which this model lacks")
    if config.tariff_revenue:
        options["tariff_revenue"] = rice.TariffRevenue()
    if config.tariff_welfare:
        options["welfare"] = rice.TariffWelfare()
    if not config.debt_rule:
        options["debt_multiplier"] = 0.0
    if run:
        options["calibration"] = rice.load_calibration(run.path / CALIBRATION_FILE)
    elif not is_dice(config):
        reading = {name: getattr(config, name) for name in _FILE_OPTIONS}
        options["calibration"] = rice.load_calibration(config.calibration, **reading)
    if is_dice(config):
        return rice.dice_2016(**options)
    return envs.make("rice", trade=config.trade, **options)


def _as_protocol(source: Any) -> rice.Protocol:
    """From a protocol, its class, an env that has it, or a reference to any of those."""
    found = source
    if isinstance(source, str):
        if ":" not in source and not source.endswith(".py"):
            raise InputError(
                f"protocol must be {', '.join(PROTOCOLS)} or your own as file.py:Class, "
                f"not {source!r}"
            )
        found = references.resolve(source)
    if isinstance(found, type) and issubclass(found, rice.Protocol):
        for field in dataclasses.fields(found):
            if field.default is field.default_factory is dataclasses.MISSING:
                raise InputError(
                    f"{found.__name__}.{field.name} needs a default, unless you name an instance"
                )
        found = found()
    found = found.protocol if isinstance(found, rice.Rice) else found
    if not isinstance(found, rice.Protocol):
        raise InputError(f"{source} must be a subclass of rice.Protocol, or an instance of one")
    return found
