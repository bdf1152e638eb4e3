"""`jaxrl rice optimize`: a planner, a Nash equilibrium and the social cost of carbon."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from jaxrl.algorithms import ascent
from jaxrl.analysis.rice import deviation, equilibrium, planning
from jaxrl.core.checks import check_count
from jaxrl.envs.rice import Rice
from jaxrl.envs.rice.episodes import constant_rates
from jaxrl.runs import Run
from jaxrl.runs.folder import Row
from jaxrl.runs.given import Given
from jaxrl.runs.loop import Chunk, run_chunks
from jaxrl.workflows.rice import optimize_report
from jaxrl.workflows.rice.analysis import INPUT_FILES, Analysis, AnalysisConfig, Subject

Ascents = dict[str, ascent.Ascent]
_NO_MITIGATION_SAVINGS = 0.25


@dataclasses.dataclass(frozen=True, kw_only=True)
class OptimizeConfig(AnalysisConfig):
    """Find the planner's optimum, a Nash equilibrium and the social cost of carbon, by gradients.

    With --policy, also find what each region would gain by leaving that trained policy.

    Attributes:
        steps: Of gradient ascent, for each search.
        discount_rate: Per year, on the rewards that the planner and the regions maximise. 0 gives
            the env's own return.
        scc_discount_rate: The rate of pure time preference in the social cost of carbon; by
            default the calibration's, which is 0.015 in the built-in ones.
    """

    steps: int = planning.STEPS
    discount_rate: float = 0.0
    scc_discount_rate: float | None = None


def optimize(config: OptimizeConfig, network: nn.Module | None = None) -> Run:
    """Fill a run folder with the results. `network` is the one that the policy's run was given."""
    return WORKFLOW.start(config, network)


class _Workflow(Analysis[OptimizeConfig]):
    command = "rice optimize"
    files = (*INPUT_FILES, *optimize_report.FILES)
    config_type = OptimizeConfig

    def prepare(self, config: OptimizeConfig, run: Run | None, given: Given) -> Subject:
        check_count("steps", config.steps, high=ascent.MAX_STEPS)
        planning.check_discount_rate(config.discount_rate)
        if config.scc_discount_rate is not None:
            planning.check_discount_rate(config.scc_discount_rate, "scc_discount_rate")
        return super().prepare(config, run, given)

    def load_env(self, run: Run, given: Given) -> Rice:
        return planning.planning_env(super().load_env(run, given))

    def work(self, run: Run, config: OptimizeConfig, inputs: Subject) -> dict[str, Any]:
        env, rate = planning.planning_env(inputs.env), float(config.discount_rate)
        record_key, play_key = jax.random.split(jax.random.key(config.seed))
        alone, trading = planning.Planner(env, rate), planning.TradingPlanner(env, rate)

        def against_nash(found: Ascents) -> equilibrium.Replies:
            return equilibrium.against(env, equilibrium.by_period(found["nash"].point), rate)

        searches: dict[str, Callable[[Ascents], ascent.Search]] = {
            "planner_no_trade": lambda _: alone,
            "planner": lambda _: trading,
            "nash": lambda _: equilibrium.simultaneous_play(env, rate),
            "nash_replies": against_nash,
        }
        if inputs.policy:
            replies = equilibrium.against_policy(inputs.env, inputs.policy, record_key, rate)
            searches["policy_replies"] = lambda _: replies
        found = _search(run, config, searches)

        def constant(savings: float, mitigation: float) -> planning.Plan:
            return planning.as_plan(constant_rates(env, savings, mitigation))

        with_trade = found["planner"].best_payoffs > found["planner_no_trade"].best_payoffs
        no_trade = alone.plan(found["planner_no_trade"].best_point)
        plans = {
            "planner": trading.plan(found["planner"].best_point) if with_trade else no_trade,
            "planner_no_trade": no_trade,
            "nash": planning.as_plan(equilibrium.by_period(found["nash"].point)),
            "best_constant": constant(*planning.best_constant(env, rate)),
            "no_mitigation": constant(_NO_MITIGATION_SAVINGS, 0),
        }
        gains = {"nash": equilibrium.gains(against_nash(found), found["nash_replies"])[:, None]}
        if inputs.policy:
            own = replies.own_rates(found["policy_replies"].best_point)
            gains["trained"] = deviation.gains(inputs.env, inputs.policy, own, play_key, rate)
        return optimize_report.write(run, env, plans, gains, rate, config.scc_discount_rate)


def _search(
    run: Run, config: OptimizeConfig, searches: dict[str, Callable[[Ascents], ascent.Search]]
) -> Ascents:
    """Run the searches in turn. Each is built from the results of those before it."""
    names, chunks = list(searches), ascent.num_chunks(config.steps)
    start: Ascents = {}
    for name, build in searches.items():
        start[name] = ascent.begin(build(start))

    def advance(found: Ascents, rows: Sequence[Row]) -> Chunk:
        number = len(rows) // chunks
        name = names[number]
        climbed = ascent.climb(searches[name](found), found[name], config.steps)
        payoff = float(np.mean(climbed.payoffs))
        row: Row = {"search": number, "step": int(climbed.steps), "mean_return": payoff}
        return Chunk(found | {name: climbed}, row, bool(np.isfinite(climbed.best_payoffs).all()))

    return run_chunks(
        run,
        start,
        advance,
        len(names) * chunks,
        checkpoint_seconds=config.checkpoint_seconds,
        progress=config.progress,
        shown=("search", "mean_return"),
    )


WORKFLOW = _Workflow()
