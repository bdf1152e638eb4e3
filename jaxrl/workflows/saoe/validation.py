"""Choosing each policy on its validation orders, and then testing what was chosen."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxrl.analysis.estimates import lower_bound
from jaxrl.analysis.saoe.baselines import RULE, Yardstick, backtest_baselines, baselines
from jaxrl.envs import saoe
from jaxrl.envs.saoe.backtests import backtest_in_batches
from jaxrl.envs.saoe.splits import Fold, joined
from jaxrl.runs import Run
from jaxrl.runs.folder import Row
from jaxrl.runs.trainer import Best
from jaxrl.workflows.saoe import data, plots, report
from jaxrl.workflows.saoe.report import POLICY

RETURN, BOUND = "validation_return", "validation_lead_low"
FILES = ("learning.png", "folds.csv")
_PRINTED = ["fold", "seed", "tested", "validation_lead", "recommended", "test_lead_over_vwap"]


@dataclasses.dataclass
class Study:
    """The folds and seeds of a run, which trains a policy for each pair of them.

    Attributes:
        tested: The env in which policies are validated and tested.
    """

    config: Any
    inputs: data.Inputs
    tested: saoe.Saoe
    folds: list[Fold]

    @property
    def members(self) -> list[tuple[int, int]]:
        """The fold and seed of each policy, in the order in which they are stacked."""
        seeds = range(self.config.seed, self.config.seed + self.config.seeds)
        return [(fold, seed) for fold in range(len(self.folds)) for seed in seeds]

    @property
    def score(self) -> str:
        """The metric by which a snapshot is chosen."""
        return BOUND if self.config.choose_by == "bound" else RETURN

    @property
    def member_scores(self) -> list[str]:
        """The metrics that hold each member's own score, if there are several."""
        names = [f"score_fold_{fold + 1}_seed_{seed}" for fold, seed in self.members]
        return names if len(names) > 1 else []

    @functools.cached_property
    def yardsticks(self) -> list[Yardstick]:
        return [Yardstick.of(self.tested, fold.validation) for fold in self.folds]

    def unstacked(self, tree: Any) -> list[Any]:
        """Each member's part of `tree`, which has a leading axis only if there are several."""
        if len(self.members) == 1:
            return [tree]
        tree = jax.device_get(tree)
        return [jax.tree.map(lambda x, n=n: x[n], tree) for n in range(len(self.members))]

    def measure(self, policies: Any, _: int) -> Row:
        pairs = zip(self.members, self.unstacked(policies), strict=True)
        measured = [self.yardsticks[fold].measure(policy) for (fold, _), policy in pairs]
        returns, leads = zip(*measured, strict=True)
        scores = list(map(lower_bound, leads)) if self.score == BOUND else returns
        means = {RETURN: float(np.mean(returns)), self.score: float(np.mean(scores))}
        return means | dict(zip(self.member_scores, scores, strict=False))

    def chosen(self, best: Best) -> int:
        """The member that stands for the run: the last fold's best."""
        seeds = self.config.seeds
        return len(self.members) - seeds + int(np.argmax(np.ravel(best.score)[-seeds:]))

    def report(self, run: Run, best: Best) -> dict[str, Any]:
        env, policies, chosen = self.tested, self.unstacked(best.policy), self.chosen(best)
        standard = [backtest_baselines(env, fold.test) for fold in self.folds]
        rows, tests, followed = [], [], []
        for (fold, seed), policy, update in zip(
            self.members, policies, np.ravel(best.update), strict=True
        ):
            yardstick, orders = self.yardsticks[fold], self.folds[fold].test
            reward, lead = yardstick.measure(policy)
            advice = POLICY if lead.low > 0 else yardstick.best
            test = {POLICY: backtest_in_batches(env, policy, orders)} | standard[fold]
            tests.append(test)
            followed.append(test[advice])
            ahead = test[POLICY].total_reward - test["VWAP"].total_reward
            rows.append(
                {"fold": fold + 1, "seed": seed, "tested": report.span(env.market, orders)}
                | {"chosen_update": int(update), RETURN: reward, "best_schedule": yardstick.best}
                | dict(zip(("validation_lead", BOUND, "validation_lead_high"), lead, strict=True))
                | {"recommended": advice, "test_lead_over_vwap": float(ahead.mean())}
            )
        table, row = pd.DataFrame(rows), rows[chosen]
        report.save(table, env.market, run.path / "folds.csv")
        plots.learning(run, env.market, table["chosen_update"], self.yardsticks)

        played, columns = {name: joined(*(x[name] for x in tests)) for name in tests[0]}, {}
        title = "Test orders"
        if len(rows) > 1:
            print(table[_PRINTED].to_string(index=False, float_format="{:+z.2f}".format))
            sizes = [len(each.total_reward) for each in followed]
            columns = {name: table[name].repeat(sizes).to_numpy() for name in ("fold", "seed")}
            played, title = played | {"recommendation": joined(*followed)}, "All folds and seeds"
        summary = report.write(run, self.config, env, played, title, **columns)
        if env.market.synthetic:
            summary["control"] = self._control(policies[chosen])
        _advise(row)
        return summary | {name: row[name] for name in ("chosen_update", RETURN, "recommended")}

    def _control(self, policy: Any) -> dict[str, Any]:
        """The same policy and orders, in the same market with no signal planted."""
        env = self.tested.replace(market=data.synthetic(self.config.seed, momentum=0.0))
        yardstick = Yardstick.of(env, self.folds[-1].test)
        strategies = {POLICY: policy, RULE: baselines(env)[RULE]}
        leads = {name: yardstick.measure(each, "VWAP")[1] for name, each in strategies.items()}
        told = (f"{report.interval(x.mean, x.high)} for the {name}" for name, x in leads.items())
        print(f"Without the momentum, the lead over VWAP is {', and '.join(told)}.")
        return {name: lead._asdict() for name, lead in leads.items()}


def _advise(row: dict[str, Any]) -> None:
    lead = report.interval(row["validation_lead"], row["validation_lead_high"])
    print(
        f"In validation, the policy of update {row['chosen_update']} led the best schedule, "
        f"{row['best_schedule']}, by {lead}."
    )
    if row["recommended"] != POLICY:
        print(f"That does not show that it is better, so use {row['recommended']}.")
