"""What trading costs in a command."""

import dataclasses
from pathlib import Path
from typing import Any, Literal, TypeVar

from jaxrl.core.checks import check_choice
from jaxrl.core.errors import InputError
from jaxrl.envs import saoe
from jaxrl.envs.saoe.clock import bar_length
from jaxrl.envs.saoe.impact import MODELS
from jaxrl.runs import Run

CALIBRATE = "saoe calibrate"
ImpactName = Literal["linear", "square-root", "transient"]
# For each field of an `Impact`, its setting here.
FLAGS = {
    "half_spread": "half_spread",
    **{name: f"{name}_impact" for name in ("temporary", "permanent", "transient")},
    "half_life": "half_life",
}
_LIMITS = ("trade_unit", "limit_threshold", "cumulative_threshold", "cash")  # 0 stands for None
_EXCHANGE = ("open_cost", "close_cost", "min_cost", "impact_cost", "holdings", *_LIMITS)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CostConfig:
    """The costs and limits of trading. None is the policy's own setting, or else the usual one.

    Attributes:
        costs: A folder of jaxrl saoe calibrate, which sets the spread and the impact.
        impact: The model of impact. Usually linear.
        half_spread: Basis points paid on every share. Usually 1.
        temporary_impact: Basis points paid on a fill as large as its bar's volume. Usually 100.
        permanent_impact: Basis points that dealing the whole day's volume would move the price.
            Usually 100.
        transient_impact: For --impact transient, the push in basis points of dealing the whole
            day's volume at once. Usually 0.
        half_life: The minutes in which half of that push fades. Usually 10.
        benchmark: The window's price against which net is measured. Usually twap.
        vol_threshold: The largest share of a bar's volume to deal. Usually 0, for no limit.
        risk_aversion: The weight, per basis point, of the position's variance. Usually 0.
        unfilled_penalty: Basis points charged on what stays unfilled. Usually 100.
        execution: qlib's simple simulator (the usual), or its exchange with the settings below.
        open_cost: The exchange's fee for a buy, as a share of the value. Usually 0.0005.
        close_cost: Its fee for a sell. Usually 0.0015.
        min_cost: Its smallest fee for a bar with a fill, in money. Usually 5.
        impact_cost: Adds this times the squared share of the bar's volume to its fee. Usually 0.
        trade_unit: Its shares in a lot, or 0 for no lots. Usually 100.
        limit_threshold: Its price limit, as a relative change. Usually 0, for no limit.
        cumulative_threshold: Its limit on an order's fills, as a share of the day's volume so far.
            Usually 0, for no limit.
        cash: The money with which each instrument's account opens. Its buys then need cash, and
            its sells need shares. Usually 0, for no account.
        holdings: The shares with which that account opens. Usually 0.
    """

    costs: Path | None = None
    impact: ImpactName | None = None
    half_spread: float | None = None
    temporary_impact: float | None = None
    permanent_impact: float | None = None
    transient_impact: float | None = None
    half_life: float | None = None
    benchmark: Literal["twap", "vwap", "arrival"] | None = None
    vol_threshold: float | None = None
    risk_aversion: float | None = None
    unfilled_penalty: float | None = None
    execution: Literal["simple", "exchange"] | None = None
    open_cost: float | None = None
    close_cost: float | None = None
    min_cost: float | None = None
    impact_cost: float | None = None
    trade_unit: float | None = None
    limit_threshold: float | None = None
    cumulative_threshold: float | None = None
    cash: float | None = None
    holdings: float | None = None


_FEES: Any = {name: getattr(saoe.Exchange, name) or 0.0 for name in _EXCHANGE}
USUAL = CostConfig(
    impact="linear",
    half_spread=1.0,
    temporary_impact=100.0,
    permanent_impact=100.0,
    transient_impact=0.0,
    half_life=10.0,
    benchmark="twap",
    vol_threshold=0.0,
    risk_aversion=0.0,
    unfilled_penalty=saoe.NetAdvantage.unfilled_penalty,
    execution="simple",
    **_FEES,
)

Config = TypeVar("Config", bound=CostConfig)


def settled(config: Config, fallback: CostConfig = USUAL) -> Config:
    """`config` with every cost given, so that a run folder records what was used.

    A cost comes from the first of these that has it: `config`, its calibration, `fallback` and
    `USUAL`. Raises `InputError` for one that was changed but would have no effect.
    """
    check_choice("execution", config.execution, (None, "simple", "exchange"))
    check_choice("impact", config.impact, (None, *MODELS))
    inherited = _given(USUAL) | _given(fallback)
    result = dataclasses.replace(config, **inherited | _calibrated(config.costs) | _given(config))
    for names, needed, is_met in (
        (_EXCHANGE, "--execution exchange", result.execution == "exchange"),
        (("holdings",), "--cash", result.cash),
        (("transient_impact", "half_life"), "--impact transient", result.impact == "transient"),
    ):
        for name in names:
            if not is_met and getattr(config, name) not in (None, inherited[name]):
                raise InputError(f"--{name.replace('_', '-')} needs {needed}")
    return result


def env_options(config: CostConfig, market: saoe.Market) -> dict[str, Any]:
    """The costs as keywords of `jaxrl.make`."""
    costs = _given(USUAL) | _given(config)  # an older run lacks the newer settings
    costs["half_life"] *= 60 / bar_length(market)  # from minutes to bars
    model = MODELS[costs["impact"]]
    exchange: Any = {name: costs[name] or (None if name in _LIMITS else 0.0) for name in _EXCHANGE}
    impact = {name: costs[flag] for name, flag in FLAGS.items() if hasattr(model, name)}
    reward = {name: costs[name] for name in ("unfilled_penalty", "risk_aversion", "benchmark")}
    is_exchange = costs["execution"] == "exchange"
    return {
        "vol_threshold": costs["vol_threshold"] or None,
        "impact": model(**impact),
        "reward": saoe.NetAdvantage(**reward),
        "execution": saoe.Exchange(**exchange) if is_exchange else saoe.Simple(),
    }


def _given(config: CostConfig) -> dict[str, Any]:
    names = (field.name for field in dataclasses.fields(CostConfig) if field.name != "costs")
    return {name: getattr(config, name) for name in names if getattr(config, name) is not None}


def _calibrated(folder: Path | None) -> dict[str, Any]:
    if folder is None:
        return {}
    if (run := Run(folder)).config.get("command") != CALIBRATE:
        raise InputError(f"{run.path} is not a run of jaxrl {CALIBRATE}")
    if not run.summary["costs"]:
        raise InputError(f"{run.path} found no costs; calibrate with --quotes or --fills")
    return run.summary["costs"]
