"""The tables and plots of `jaxrl rice optimize`."""

from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxrl.analysis.rice.outcomes import Outcome, outcome_of
from jaxrl.analysis.rice.planning import Plan
from jaxrl.envs import rice
from jaxrl.envs.rice.episodes import discounted_returns, period_states
from jaxrl.readers.tables.files import write_csv
from jaxrl.runs import Run
from jaxrl.workflows.plots import plot
from jaxrl.workflows.rice import frames, gains_report, report

FILES = (
    *("plans.npz", "results.csv", "episodes.csv", "social_cost.csv"),
    *("plans.png", "social_cost.png", *gains_report.FILES),
)
_PULSE = 1.0  # GtCO2 a year
# From the sheet "opttax" of DICE2016R-090916ap-v2.xlsm.
_DICE_OPTIMUM = (
    ("carbon_2015", "carbon in 2015, USD a tonne", 30.6967),
    ("carbon_2020", "carbon in 2020, USD a tonne", 36.7176),
    ("temperature_2100", "temperature in 2100, °C", 3.4835),
)
_PANELS = {
    **report.RATES,
    **{name: report.COURSES[name] for name in ("emissions", "temperature")},
}


def write(
    run: Run,
    env: rice.Rice,
    plans: dict[str, Plan],
    gains: dict[str, np.ndarray],
    discount_rate: float,
    scc_discount_rate: float | None,
) -> dict[str, Any]:
    """Print and save all results, and return the summary's entries.

    `gains` holds best-response gains `[regions, episodes]` by policy.
    """
    np.savez(run.path / "plans.npz", allow_pickle=False, **plans)
    results = _write_outcomes(run, env, plans, discount_rate)
    return {
        "mean_return": results["planner"]["mean_return"],
        "policies": results,
        "best_response_gains": gains_report.write(run, env, gains),
        "social_cost_of_carbon": _write_social_cost(run, env, plans, scc_discount_rate),
    }


def check_against_dice(env: rice.Rice, plan: Plan) -> dict[Any, Any]:
    """Print the planner's figures beside those of DICE-2016R's optimum, and return both."""
    costs = np.asarray(rice.social_cost_of_carbon(env, plan))[:, 0]
    temperature = np.asarray(period_states(env, rice.replay(env, plan)).temperature)[:, 0]
    found = costs[0], costs[1], temperature[list(frames.years(env)[1:]).index(2100)]
    table = pd.DataFrame(_DICE_OPTIMUM, columns=["name", "label", "published"]).set_index("name")
    table["planner"] = np.array(found, float)
    shown = table.set_index("label").rename_axis(None).to_string(float_format="{:.2f}".format)
    print(f"\nBeside Nordhaus's optimum, which has the default parts and discount rate:\n{shown}")
    return table[["published", "planner"]].to_dict("index")


def _write_outcomes(
    run: Run, env: rice.Rice, plans: dict[str, Plan], discount_rate: float
) -> dict[str, dict[str, float]]:
    states = {name: rice.replay(env, plan) for name, plan in plans.items()}
    episodes = {name: frames.to_frame(env, each) for name, each in states.items()}
    tidy = pd.concat(episodes, names=["policy"]).reset_index(0).drop(columns="episode")
    write_csv(tidy, run.path / "episodes.csv")

    outcomes: dict[str, Outcome] = {}
    results = {}
    for name, each in states.items():
        outcomes[name] = outcome_of(env, jax.tree.map(lambda x: np.asarray(x)[:, None], each))
        results[name] = report.figures(outcomes[name])
        del results[name]["return_std"]
        if discount_rate:
            discounted = discounted_returns(env, period_states(env, each), discount_rate).mean()
            results[name]["discounted_return"] = float(discounted)
    report.write_table(run, env, results)
    print("No mitigation saves 25%." + " Only the planner trades." * env.trade)
    if env.negotiation:
        print("All plans keep to the protocol's bounds. In the constant ones every move is 0.")

    title = "RICE-N: cooperation and self-interest"
    report.plot_courses(run.path / "plans.png", title, env, outcomes, _PANELS)
    return results


def _write_social_cost(
    run: Run, env: rice.Rice, plans: dict[str, Plan], discount_rate: float | None
) -> dict[str, Any]:
    rate = env.calibration.time_preference if discount_rate is None else discount_rate
    rates = np.broadcast_to(np.asarray(rate, float).round(7), env.num_players)
    common = float(rates[0]) if (rates == rates[0]).all() else np.nan
    years, regions = frames.years(env)[:-1], [*env.calibration.region_names, frames.WORLD]
    index = pd.MultiIndex.from_product([years, regions], names=["year", "region"])

    def costs(plan: Plan, pulse: float | None) -> np.ndarray:
        each = np.asarray(rice.social_cost_of_carbon(env, plan, discount_rate=rates, pulse=pulse))
        return np.column_stack([each, each.sum(1)]) + 0.0  # no negative zeros

    tables, world = {}, {}
    for name, plan in plans.items():
        exact, pulsed = costs(plan, None), costs(plan, _PULSE)
        world[name] = exact[:, -1], pulsed[:, -1]
        columns = {
            "discount_rate": np.tile([*rates, common], len(years)),
            "usd_per_tco2": exact.ravel(),
            "usd_per_tco2_by_pulse": pulsed.ravel(),
        }
        tables[name] = pd.DataFrame(columns, index)
    table = pd.concat(tables, names=["policy"]).reset_index()
    write_csv(table, run.path / "social_cost.csv")

    preference = "each region's own" if np.isnan(common) else f"{100 * common:.3g}% a year"
    title = f"Social cost of carbon (time preference: {preference})"
    with plot(run.path / "social_cost.png", title, "year of emission", "USD per tCO₂") as axes:
        for name, (exact, pulsed) in world.items():
            (line,) = axes.plot(years, exact, label=report.label(name))
            axes.plot(years, pulsed, ".", color=line.get_color())
        axes.plot([], [], "k.", label="by a 1 Gt pulse")

    shown = min(1, len(years) - 1)
    summary = {
        name: {"usd_per_tco2": float(exact[shown]), "by_pulse": float(pulsed[shown])}
        for name, (exact, pulsed) in world.items()
    }
    print(f"\n{title} in {years[shown]:g}, summed over regions, in USD per tonne of CO2:")
    printed = pd.DataFrame(summary).T.set_axis(["by gradient", "by 1 Gt pulse"], axis=1)
    print(printed.rename(index=report.label).to_string(float_format="{:.1f}".format))
    return {"year": years[shown], "discount_rate": common, "policies": summary}
