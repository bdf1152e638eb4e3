"""What trading costs in a command."""

import dataclasses
from typing import Any, Literal, TypeVar

from jaxrl.core.checks import check_choice
from jaxrl.core.errors import InputError
from jaxrl.envs import saoe

_EXCHANGE = ("open_cost", "close_cost", "min_cost", "impact_cost", "trade_unit", "limit_threshold")


@dataclasses.dataclass(frozen=True, kw_only=True)
class CostConfig:
    """The costs and limits of trading. None is the policy's own setting, or else the usual one.

    Attributes:
        half_spread: Basis points paid on every share. Usually 1.
        temporary_impact: Basis points paid on a fill as large as its bar's volume. Usually 100.
        permanent_impact: Basis points that dealing the whole day's volume would move the price.
            Usually 100.
        vol_threshold: The largest share of a bar's volume to deal. Usually 0, for no limit.
        risk_aversion: The weight, per basis point, of the position's variance. Usually 0.
        unfilled_penalty: Basis points charged on what stays unfilled. Usually 100.
        execution: qlib's simple simulator (the usual), or its exchange with the next six settings.
        open_cost: The exchange's fee for a buy, as a share of the value. Usually 0.0005.
        close_cost: Its fee for a sell. Usually 0.0015.
        min_cost: Its smallest fee for a bar with a fill, in money. Usually 5.
        impact_cost: Adds this times the squared share of the bar's volume to its fee. Usually 0.
        trade_unit: Its shares in a lot, or 0 for no lots. Usually 100.
        limit_threshold: Its price limit, as a relative change. Usually 0, for no limit.
    """

    half_spread: float | None = None
    temporary_impact: float | None = None
    permanent_impact: float | None = None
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


USUAL = CostConfig(
    half_spread=1.0,
    temporary_impact=100.0,
    permanent_impact=100.0,
    vol_threshold=0.0,
    risk_aversion=0.0,
    unfilled_penalty=saoe.NetAdvantage.unfilled_penalty,
    execution="simple",
    **{name: getattr(saoe.Exchange, name) or 0.0 for name in _EXCHANGE},
)

Config = TypeVar("Config", bound=CostConfig)


def settled(config: Config, fallback: CostConfig = USUAL) -> Config:
    """`config` with every cost given, so that a run folder records what was used."""
    check_choice("execution", config.execution, (None, "simple", "exchange"))
    names = [field.name for field in dataclasses.fields(CostConfig)]
    unset = {name: getattr(fallback, name) for name in names if getattr(config, name) is None}
    result = dataclasses.replace(config, **unset)
    for name in _EXCHANGE:
        if result.execution == "simple" and getattr(result, name) != getattr(fallback, name):
            raise InputError(f"--{name.replace('_', '-')} needs --execution exchange")
    return result


def env_options(config: Any) -> dict[str, Any]:
    """The keywords of `jaxrl.make` for settled costs."""
    fees = {name: getattr(config, name) for name in _EXCHANGE}
    fees |= {name: fees[name] or None for name in ("trade_unit", "limit_threshold")}
    return {
        "vol_threshold": config.vol_threshold or None,
        "impact": saoe.Impact(config.half_spread, config.temporary_impact, config.permanent_impact),
        "reward": saoe.NetAdvantage(config.unfilled_penalty, config.risk_aversion),
        "execution": saoe.Exchange(**fees) if config.execution == "exchange" else saoe.Simple(),
    }
