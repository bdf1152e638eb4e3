"""`jaxrl rice optimize`: a planner, a Nash equilibrium and the social cost of carbon."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from jaxrl.algorithms import ascent
from jaxrl.analysis.rice import deviation, equilibrium, planning, welfare
from jaxrl.core.checks import check_choice, check_count
from jaxrl.envs.rice import Protocol, Rice, dice
from jaxrl.envs.rice.episodes import constant_choices
from jaxrl.runs import Run
from jaxrl.runs.folder import Row
from jaxrl.runs.given import Given
from jaxrl.runs.loop import Chunk, run_chunks
from jaxrl.runs.settings import Unchosen, unchosen
from jaxrl.workflows.rice import model, optimize_report
from jaxrl.workflows.rice.analysis import INPUT_FILES, Analysis, AnalysisConfig, Subject

Ascents = dict[str, ascent.Ascent]
# metrics.csv gives each search as its place in this list.
_SEARCHES = "planner_no_trade", "planner", "nash", "nash_replies", "policy_replies"
# Older runs lack this entry of config.json. They ignored the protocol, and still do on resume.
_OBEYS = "obeys_protocol"
_NO_DISCOUNT = unchosen(0.0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class OptimizeConfig(AnalysisConfig):
    """Find the planner's optimum, a Nash equilibrium and the social cost of carbon, by gradients.

    With --policy, also find what each region would gain by leaving that trained policy.

    Attributes:
        steps: Of gradient ascent, for each search.
        discount_rate: Per year, on the rewards that the planner and the regions maximise. By
            default 0, which gives the env's own return, or for dice-2016 Nordhaus's 0.015.
        weights: The planner's, on the regions' returns. With Negishi's, a dollar counts the same
            in each region.
        scc_discount_rate: The rate of pure time preference in the social cost of carbon; by
            default the calibration's, which is 0.015 in the built-in ones.
    """

    steps: int = planning.STEPS
    discount_rate: float = _NO_DISCOUNT
    weights: welfare.Weighting = "equal"
    scc_discount_rate: float | None = None


def optimize(
    config: OptimizeConfig, network: nn.Module | None = None, *, protocol: Protocol | None = None
) -> Run:
    """Fill a run folder with the results.

    `network` is the one that the policy's run was given. `protocol` takes the place of that in
    `config`.
    """
    return WORKFLOW.start(config, network, env=protocol)


class _Workflow(Analysis[OptimizeConfig]):
    command = "rice optimize"
    folder = "rice_optimize"
    files = (*INPUT_FILES, *optimize_report.FILES)
    config_type = OptimizeConfig

    def settle(self, config: OptimizeConfig, given: Given) -> tuple[OptimizeConfig, Given]:
        if isinstance(config.discount_rate, Unchosen):
            rate = dice.DISCOUNT_RATE if model.is_dice(config) else 0.0
            config = dataclasses.replace(config, discount_rate=rate)
        return super().settle(config, given)

    def prepare(self, config: OptimizeConfig, run: Run | None, given: Given) -> Subject:
        check_count("steps", config.steps, high=ascent.MAX_STEPS)
        check_choice("weights", config.weights, welfare.WEIGHTINGS)
        planning.check_discount_rate(config.discount_rate)
        if config.scc_discount_rate is not None:
            planning.check_discount_rate(config.scc_discount_rate, "scc_discount_rate")
        return super().prepare(config, run, given)

    def facts(self, inputs: Subject) -> dict[str, Any]:
        return {_OBEYS: True}

    def load_env(self, run: Run, given: Given) -> Rice:
        return _planning_env(run, super().load_env(run, given))

    def work(self, run: Run, config: OptimizeConfig, inputs: Subject) -> dict[str, Any]:
        env = _planning_env(run, inputs.env)
        rate = float(config.discount_rate)
        record_key, play_key = jax.random.split(jax.random.key(config.seed))
        weights = welfare.welfare_weights(env, config.weights, rate)
        planners = {"planner_no_trade": planning.Planner(env, rate, weights)}
        if env.trade:
            planners["planner"] = planning.TradingPlanner(env, rate, weights)
        game = equilibrium.simultaneous_play(env, rate)

        def against_nash(found: Ascents) -> equilibrium.Replies:
            return equilibrium.against(env, game.joint(found["nash"].point), rate)

        searches: dict[str, Any] = {**planners, "nash": game, "nash_replies": against_nash}
        if inputs.policy:
            replies = deviation.against_policy(inputs.env, inputs.policy, record_key, rate)
            if _OBEYS not in run.config:
                replies = equilibrium.Replies(env, replies.others._replace(moves=None), rate)
            searches["policy_replies"] = replies
        found = _search(run, config, searches)

        optima = {name: search.plan(found[name].best_point) for name, search in planners.items()}
        best = max(optima, key=lambda name: float(found[name].best_payoffs[0]))
        constant = constant_choices(env, *planning.best_constant(env, rate))
        plans = {
            "planner": optima[best],
            **({"planner_no_trade": optima["planner_no_trade"]} if env.trade else {}),
            "nash": planning.as_plan(env, game.joint(found["nash"].point)),
            "best_constant": planning.as_plan(env, constant),
            "no_mitigation": planning.as_plan(env, welfare.business_as_usual(env)),
        }
        gains = {"nash": equilibrium.gains(against_nash(found), found["nash_replies"])[:, None]}
        if inputs.policy:
            own = replies.joint(found["policy_replies"].best_point)
            gains["trained"] = deviation.gains(inputs.env, inputs.policy, own, play_key, rate)
        summary = optimize_report.write(run, env, plans, gains, rate, config.scc_discount_rate)
        if model.is_dice(config):
            summary["dice_2016"] = optimize_report.check_against_dice(env, plans["planner"])
        return summary | {"weights": np.asarray(weights)}


def _planning_env(run: Run, env: Rice) -> Rice:
    env = planning.planning_env(env)
    return env if _OBEYS in run.config else env.replace(negotiation=False)


def _search(run: Run, config: OptimizeConfig, searches: dict[str, Any]) -> Ascents:
    """Run the searches in turn. A function builds its search from the results of those before."""
    names, chunks = list(searches), ascent.num_chunks(config.steps)

    def build(name: str, found: Ascents) -> ascent.Search:
        return searches[name](found) if callable(searches[name]) else searches[name]

    start: Ascents = {}
    for name in names:
        start[name] = ascent.begin(build(name, start))

    def advance(found: Ascents, rows: Sequence[Row]) -> Chunk:
        name = names[len(rows) // chunks]
        number = _SEARCHES.index(name)
        climbed = ascent.climb(build(name, found), found[name], config.steps)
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
