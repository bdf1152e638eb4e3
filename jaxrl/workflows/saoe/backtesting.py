"""`jaxrl saoe backtest`: the standard schedules, and any policy, on the same orders."""

import dataclasses
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import numpy as np

from jaxrl import envs
from jaxrl.algorithms.ppo import Policy
from jaxrl.analysis.saoe.baselines import backtest_baselines
from jaxrl.core.errors import InputError
from jaxrl.envs import saoe
from jaxrl.envs.saoe import features
from jaxrl.envs.saoe.backtests import backtest_in_batches, warn_of_no_past
from jaxrl.envs.saoe.clock import bar_seconds
from jaxrl.envs.saoe.history import with_history
from jaxrl.envs.saoe.market import format_date
from jaxrl.envs.saoe.splits import between_dates, dates_of, joined
from jaxrl.runs import Run
from jaxrl.runs.given import Given
from jaxrl.workflows.saoe import costs, data, qlib_policy, qlib_settings, report, training
from jaxrl.workflows.workflow import RunConfig, Workflow


@dataclasses.dataclass(frozen=True, kw_only=True)
class BacktestConfig(costs.CostConfig, data.DataConfig, RunConfig):
    """Compare TWAP, VWAP, percent-of-volume, Almgren-Chriss and a policy on the same orders.

    Attributes:
        policy: A run folder of jaxrl saoe train, or a qlib .pth file. With a run and no data, the
            orders are that run's test orders.
    """

    policy: Path | None = None


def backtest(
    config: BacktestConfig, network: nn.Module | None = None, parts: saoe.Parts | None = None
) -> Run:
    """Fill a run folder with the report. A policy's run needs its own `network` and `parts`."""
    return WORKFLOW.start(config, network, env=parts)


class _Job(NamedTuple):
    env: saoe.Saoe
    policy: Policy | None
    orders: saoe.Order


class _Workflow(Workflow[BacktestConfig]):
    command = "saoe backtest"
    files = report.FILES
    config_type = BacktestConfig
    leading_settings = ("qlib_config",)

    def defaults(self, **leading: str) -> BacktestConfig:
        file = leading.get("qlib_config")
        return qlib_settings.applied(BacktestConfig(), Path(file)) if file else BacktestConfig()

    def settle(self, config: BacktestConfig, given: Given) -> tuple[BacktestConfig, Given]:
        config, with_qlibs = qlib_settings.settled(config, given)
        if trained := _training_run(config):  # its action and observation prevail over qlib's
            return costs.settled(config, training.WORKFLOW.config_of(trained)), given
        return costs.settled(config), with_qlibs

    def folder_name(self, config: BacktestConfig) -> str:
        trained = _training_run(config)
        synthetic = config.data is None and (not trained or trained.config["synthetic"])
        return "backtest-synthetic" if synthetic else "backtest"

    def prepare(self, config: BacktestConfig, run: Run | None, given: Given) -> _Job:
        if trained := _training_run(config):
            return _of_run(config, trained, given)
        market = data.read_market(config, config.seed)
        orders = data.read_orders(config, market, config.seed)
        step = data.step_length(config, market)
        options = costs.env_options(config, market) | {"observation": saoe.FullHistory()}
        if config.policy is not None:
            trunk, params = qlib_policy.read_network(config.policy)
            options["action"] = qlib_policy.action_of(params)
        options = training.parts_of(given)._options(options)
        env: Any = envs.make("saoe", market=market, ticks_per_step=step, **options)
        if config.policy is None:
            return _Job(env, None, orders)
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
        env, policy, orders = inputs
        report.describe(env.market, {"backtest": orders})
        warn_of_no_past(env.market, orders)
        played = {} if policy is None else {report.POLICY: backtest_in_batches(env, policy, orders)}
        return report.write(run, config, env, played | backtest_baselines(env, orders), "Backtest")


def _training_run(config: BacktestConfig) -> Run | None:
    if config.policy is None or not Path(config.policy).expanduser().is_dir():
        return None
    return training.WORKFLOW.open(config.policy)


def _of_run(config: BacktestConfig, run: Run, given: Given) -> _Job:
    """The backtest of a training run's policy, on that run's bars unless `config` gives others."""
    job = training.WORKFLOW.reopen(run, given)
    saved, trained, fold = job.data.inputs, job.data.config, job.data.folds[-1]
    if config.ticks_per_step not in (None, saved.ticks_per_step):
        raise InputError(f"{run.path} was trained with {saved.ticks_per_step} ticks per step")
    market = data.read_market(config, config.seed, fallback=saved.market)
    for name, measure in ("seconds in a bar", bar_seconds), ("features", lambda m: m.feature_names):
        if measure(market) != measure(saved.market):
            raise InputError(
                f"{run.path} was trained with other {name}: {measure(saved.market)}, "
                f"not {measure(market)}"
            )
    if config.data is not None and not saved.market.synthetic:
        market = with_history(market, saved.market)
    if data.given_flags(config, "data", "orders", "window", "window_bars", "order_size"):
        orders = data.read_orders(config, market, config.seed)
        reading = (*data.READING, "feature_data") if config.data else ()
        applying = "window", "window_bars", "order_size", *reading
        had, has = (data.given_flags(settings, *applying) for settings in (trained, config))
        if flags := ", ".join(flag for flag in had if flag not in has):
            warnings.warn(f"{run.path} had {flags}; repeat any that apply here", stacklevel=2)
    elif config.first_date or config.last_date:
        orders = joined(*(saved.orders[part] for part in ("test", "train", "validation")))
        orders = between_dates(orders, market, config.first_date, config.last_date)
    else:
        orders = fold.test
    seen = dates_of(joined(fold.train, fold.validation), saved.market)
    overlap = np.intersect1d(seen, dates_of(orders, market))
    if len(overlap) and market.synthetic == saved.market.synthetic:
        warnings.warn(
            f"the policy was trained or chosen on {len(overlap):,} of these dates, which flatters "
            f"it; leave them out with a --first-date after {format_date(int(overlap.max()))}",
            stacklevel=2,
        )
    own_costs = {x.name: getattr(config, x.name) for x in dataclasses.fields(costs.CostConfig)}
    inputs = data.Inputs(market, {}, saved.ticks_per_step)
    parts = training.WORKFLOW.recall(run, given)
    _, env = training.make_envs(dataclasses.replace(trained, **own_costs), inputs, parts)
    return _Job(env, training.for_any_day(training.WORKFLOW.policy_of(run, job), env), orders)


WORKFLOW = _Workflow()
