"""`jaxrl saoe analyze`: real fills, in the report that simulated ones get."""

import dataclasses
from typing import Any

import jax

from jaxrl import envs
from jaxrl.analysis.saoe.baselines import backtest_baselines
from jaxrl.core.errors import InputError
from jaxrl.envs import saoe
from jaxrl.envs.saoe.backtests import warn_of_no_past
from jaxrl.envs.saoe.recorded import Fills, replay
from jaxrl.runs import Run
from jaxrl.runs.given import Given
from jaxrl.workflows.saoe import costs, data, report
from jaxrl.workflows.saoe.fills import FillsConfig, read_fills
from jaxrl.workflows.workflow import RunConfig, Workflow


@dataclasses.dataclass(frozen=True, kw_only=True)
class AnalyzeConfig(costs.CostConfig, FillsConfig, RunConfig):
    """Report on your own fills, beside what the standard schedules would have cost."""


def analyze(config: AnalyzeConfig) -> Run:
    """Fill a run folder with the report."""
    return WORKFLOW.start(config)


class _Workflow(Workflow[AnalyzeConfig]):
    command = "saoe analyze"
    folder = "analysis"
    files = report.FILES
    config_type = AnalyzeConfig

    def settle(self, config: AnalyzeConfig, given: Given) -> tuple[AnalyzeConfig, Given]:
        return costs.settled(config), given

    def prepare(self, config: AnalyzeConfig, run: Run | None, given: Given) -> Any:
        market = data.read_market(config, config.seed)
        if (fills := read_fills(config, market)) is None:
            raise InputError("give your fills with --fills, and their bars with --data")
        options = costs.env_options(config, market)
        step = data.step_length(config, market)
        return envs.make("saoe", market=market, ticks_per_step=step, **options), fills

    def work(self, run: Run, config: AnalyzeConfig, inputs: tuple[saoe.Saoe, Fills]) -> Any:
        env, fills = inputs
        result = jax.device_get(replay(env, fills))
        report.describe(env.market, {"filled": result.state.order})
        warn_of_no_past(env.market, fills.orders)
        played = {"your fills": result} | backtest_baselines(env, result.state.order)
        return report.write(run, config, env, played, "Your orders")


WORKFLOW = _Workflow()
