"""`jaxrl saoe backtest`: the standard schedules, and any policy, on the same orders."""

import dataclasses
import datetime
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np

from jaxrl import envs
from jaxrl.algorithms.ppo import Policy
from jaxrl.core.errors import InputError
from jaxrl.envs import saoe
from jaxrl.envs.saoe import features
from jaxrl.envs.saoe.clock import bar_seconds
from jaxrl.envs.saoe.market import format_date
from jaxrl.runs import Run
from jaxrl.runs.given import Given
from jaxrl.workflows.saoe import costs, data, qlib_policy, report, training
from jaxrl.workflows.workflow import RunConfig, Workflow


@dataclasses.dataclass(frozen=True, kw_only=True)
class BacktestConfig(costs.CostConfig, data.DataConfig, RunConfig):
    """Compare TWAP, VWAP, percent-of-volume, Almgren-Chriss and a policy on the same orders.

    Attributes:
        policy: A run folder of jaxrl saoe train, or a qlib .pth file. With a run and no data, the
            orders are that run's test orders.
        first_date: Leave out orders before this date, written as 2024-06-28.
        last_date: Leave out orders after this date.
    """

    policy: Path | None = None
    first_date: str | None = None
    last_date: str | None = None


def backtest(config: BacktestConfig, network: nn.Module | None = None) -> Run:
    """Fill a run folder with the report. `network` is the one that the policy's run was given."""
    return WORKFLOW.start(config, network)


class _Job(NamedTuple):
    env: saoe.Saoe
    policy: Policy | None
    orders: saoe.Order


class _Workflow(Workflow[BacktestConfig]):
    command = "saoe backtest"
    files = report.FILES
    config_type = BacktestConfig

    def settle(self, config: BacktestConfig, given: Given) -> tuple[BacktestConfig, Given]:
        trained = _training_run(config)
        fallback = training.WORKFLOW.config_of(trained) if trained else costs.USUAL
        return costs.settled(config, fallback), given

    def folder_name(self, config: BacktestConfig) -> str:
        trained = _training_run(config)
        synthetic = config.data is None and (not trained or trained.config["synthetic"])
        return "backtest-synthetic" if synthetic else "backtest"

    def prepare(self, config: BacktestConfig, run: Run | None, given: Given) -> _Job:
        if trained := _training_run(config):
            return _of_run(config, trained, given)
        market = data.read_market(config, config.seed)
        orders = _within_dates(config, market, data.read_orders(config, market, config.seed))
        step = data.step_length(config, market)
        env = envs.make("saoe", market=market, ticks_per_step=step, **costs.env_options(config))
        if config.policy is None:
            return _Job(env, None, orders)
        trunk, params = qlib_policy.read_network(Path(config.policy).expanduser())
        action = saoe.Categorical(qlib_policy.num_actions(params) - 1, finish=True)
        env = env.replace(action=action, observation=saoe.FullHistory())
        if market.feature_names == features.NAMES:
            warnings.warn(
                f"{config.policy} gets jaxrl's standard features, not those it was trained on; "
                "give qlib's folder of pickles as --data, or name the columns with --features",
                stacklevel=2,
            )
        return _Job(env, qlib_policy.policy_for(env, trunk, params, str(config.policy)), orders)

    def facts(self, inputs: _Job) -> dict[str, Any]:
        return {"synthetic": inputs.env.market.synthetic}

    def work(self, run: Run, config: BacktestConfig, inputs: _Job) -> dict[str, Any]:
        report.describe(inputs.env.market, {"backtest": inputs.orders})
        return report.write(run, inputs.env, inputs.policy, inputs.orders, "Backtest")


def _training_run(config: BacktestConfig) -> Run | None:
    if config.policy is None or not Path(config.policy).expanduser().is_dir():
        return None
    run = Run(config.policy)
    if run.config.get("command") != training.WORKFLOW.command:
        raise InputError(f"{run.path} is not a run of jaxrl {training.WORKFLOW.command}")
    return run


def _of_run(config: BacktestConfig, run: Run, given: Given) -> _Job:
    saved = data.load_inputs(run)
    if config.ticks_per_step not in (None, saved.ticks_per_step):
        raise InputError(f"{run.path} was trained with {saved.ticks_per_step} ticks per step")
    market = data.read_market(config, config.seed, fallback=saved.market)
    for name, measure in (
        ("seconds in a bar", bar_seconds),
        ("features", lambda m: m.feature_names),
    ):
        if measure(market) != measure(saved.market):
            raise InputError(
                f"{run.path} was trained with other {name}: {measure(saved.market)}, "
                f"not {measure(market)}"
            )
    trained = training.WORKFLOW.config_of(run)
    if data.given_flags(config, "data", "orders", "window", "order_size"):
        orders = data.read_orders(config, market, config.seed)
        applying = "window", "order_size", *(data.READING if config.data else ())
        had, has = (data.given_flags(settings, *applying) for settings in (trained, config))
        if flags := ", ".join(flag for flag in had if flag not in has):
            warnings.warn(f"{run.path} had {flags}; repeat any that apply here", stacklevel=2)
    elif config.first_date or config.last_date:
        orders = jax.tree.map(lambda *parts: np.concatenate(parts), *saved.orders.values())
    else:
        orders = saved.orders["test"]
    orders = _within_dates(config, market, orders)
    seen = np.union1d(
        *(_dates(saved.market, saved.orders[part]) for part in ("train", "validation"))
    )
    overlap = np.intersect1d(seen, _dates(market, orders))
    if len(overlap) and market.synthetic == saved.market.synthetic:
        warnings.warn(
            f"the policy was trained or chosen on {len(overlap):,} of these dates, which flatters "
            f"it; leave them out with a --first-date after {format_date(int(overlap.max()))}",
            stacklevel=2,
        )
    own_costs = {
        field.name: getattr(config, field.name) for field in dataclasses.fields(costs.CostConfig)
    }
    settings = dataclasses.replace(trained, **own_costs)
    env = training.make_env(settings, data.Inputs(market, {}, saved.ticks_per_step))
    # No weight depends on the length of a day, though the shape of a full history does.
    spaces = tuple(jax.tree.leaves(env.observation_space))
    return _Job(
        env, training.WORKFLOW.load_policy(run, given).replace(observation_spaces=spaces), orders
    )


def _dates(market: saoe.Market, orders: saoe.Order) -> np.ndarray:
    return np.asarray(market.date)[np.asarray(orders.day)]


def _within_dates(config: BacktestConfig, market: saoe.Market, orders: saoe.Order) -> saoe.Order:
    def number(text: str) -> int:
        try:
            return int(datetime.date.fromisoformat(text).strftime("%Y%m%d"))
        except ValueError:
            raise InputError(f"{text!r} is not a date such as 2024-06-28") from None

    first, last = (
        number(config.first_date or "1000-01-01"),
        number(config.last_date or "9999-12-31"),
    )
    dates = _dates(market, orders)
    if not (kept := (dates >= first) & (dates <= last)).any():
        raise InputError("no order lies between --first-date and --last-date")
    return jax.device_get(orders)[kept]


WORKFLOW = _Workflow()
