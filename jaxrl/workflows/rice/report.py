"""The table and plots of `jaxrl rice train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jaxrl.analysis.rice.outcomes import Outcome
from jaxrl.analysis.rice.yardsticks import Yardsticks
from jaxrl.envs.rice import Rice
from jaxrl.readers.tables.files import write_csv
from jaxrl.runs import Run
from jaxrl.workflows.plots import panels, plot, plot_learning
from jaxrl.workflows.rice import frames, gains_report

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COURSES = {
    "temperature": ("Air temperature", "°C above preindustrial"),
    "emissions": ("World emissions", "GtCO₂ a year"),
    "output": ("World gross output", "trillion USD a year"),
}
RATES = {
    "mitigation": ("Mitigation", "mean rate over regions"),
    "savings": ("Savings", "mean rate over regions"),
}
_PRINTED = {
    "mean_return": ("return", "{:.3f}"),
    "discounted_return": ("discounted", "{:.3f}"),
    "temperature_rise": ("temp. rise °C", "{:.2f}"),
    "gross_output": ("output $tn", "{:,.0f}"),
    "climate_index": ("climate index", "{:.3f}"),
    "economic_index": ("economic index", "{:.3f}"),
}
FILES = (
    "results.csv",
    "learning.png",
    "rates.png",
    *(f"{x}.png" for x in COURSES),
    *gains_report.FILES,
)


def write(run: Run, env: Rice, played: dict[str, Outcome], marks: Yardsticks) -> dict[str, Any]:
    """Print and save the comparison, and return the summary's entries."""
    close = {"trained": played["trained"], **marks.outcomes}
    outcomes = close | played
    results = {name: figures(outcome) for name, outcome in outcomes.items()}
    write_table(run, env, results)
    gains = gains_report.write(run, env, marks.gains)
    if env.trade:
        print(
            "These responses leave trade to the policy; rice optimize --policy searches that too."
        )

    trained = results.pop("trained")
    setting = "with" if env.negotiation else "without"
    returns = {label(name): each["mean_return"] for name, each in results.items()}
    plot_learning(run, f"RICE-N {setting} negotiation", "mean return per region", returns)
    for course, (title, unit) in COURSES.items():
        with plot(run.path / f"{course}.png", f"{title} (mean, 5% to 95%)", "year", unit) as axes:
            draw_course(axes, env, outcomes, course)
    plot_courses(run.path / "rates.png", "What the regions do (mean, 5% to 95%)", env, close, RATES)
    return {**trained, "baselines": results, "best_response_gains": gains}


def figures(outcome: Outcome) -> dict[str, float]:
    means = {name: float(np.mean(values)) for name, values in vars(outcome.scores).items()}
    return means | {
        "return_std": float(np.std(outcome.scores.mean_return)),
        "mean_savings": float(np.mean(outcome.savings)),
        "mean_mitigation": float(np.mean(outcome.mitigation)),
    }


def write_table(run: Run, env: Rice, results: dict[str, dict[str, float]]) -> None:
    """Save and print the `figures` of each policy, among which is the best constant one."""
    table = pd.DataFrame.from_dict(results, orient="index")
    write_csv(table.reset_index(names="policy"), run.path / "results.csv")
    shown = {
        heading: table[name].map(style.format)
        for name, (heading, style) in _PRINTED.items()
        if name in table
    }
    best = table.loc["best_constant"]
    print(f"RICE-N (regions: {env.num_players}, periods: {env.calibration.num_periods})")
    print(pd.DataFrame(shown).rename(index=label).to_string())
    print(
        "Return is the mean per region; output is summed over regions and periods.\n"
        f"The best constant policy saves {best['mean_savings']:.0%}, "
        f"mitigates {best['mean_mitigation']:.0%} and does not trade."
    )
    if np.isnan(best["climate_index"]):
        print("There is no climate index: no policy changes the temperature in this calibration.")


def plot_courses(
    path: Path, title: str, env: Rice, outcomes: dict[str, Outcome], courses: dict[str, Any]
) -> None:
    """A panel for each of `courses`, which gives its heading and unit, two to a row."""
    with panels(path, title, len(courses) // 2, 2) as grid:
        for axes, (course, (heading, unit)) in zip(grid, courses.items(), strict=True):
            axes.set(title=heading, xlabel="year", ylabel=unit)
            draw_course(axes, env, outcomes, course)


def draw_course(axes: "Axes", env: Rice, outcomes: dict[str, Outcome], course: str) -> None:
    for name, outcome in outcomes.items():
        values = np.asarray(getattr(outcome, course))
        if course == "temperature":  # a stock: it has a value at the start as well
            values = np.insert(values, 0, float(env.temperature.start(env)[0][0]), axis=1)
        years = frames.years(env)[: values.shape[1]]
        axes.plot(years, values.mean(0), marker=".", markersize=3, label=label(name))
        axes.fill_between(years, *np.quantile(values, [0.05, 0.95], axis=0), alpha=0.2)


def label(name: str) -> str:
    return name.replace("_", " ")
