"""The tables and plots of `jaxrl rice ensemble`."""

from typing import Any

import pandas as pd

from jaxrl.analysis import tally
from jaxrl.analysis.rice.uncertainty import COURSES, TOTALS, Ensemble
from jaxrl.readers.tables.files import write_csv
from jaxrl.runs import Run
from jaxrl.workflows.plots import panels
from jaxrl.workflows.rice import frames, report

FILES = ("quantiles.csv", "sensitivities.csv", "fans.png", "sensitivities.png")
_LEVELS = {f"q{level:02}": level / 100 for level in (1, 5, 17, 25, 50, 75, 83, 95, 99)}
_BANDS = {"1% to 99%": ("q01", "q99"), "5% to 95%": ("q05", "q95"), "25% to 75%": ("q25", "q75")}
_SHADES = ("#d2e4f0", "#a5c9e1", "#79add2")
_LABELS = {
    "temperature_rise": ("Temperature rise", "°C"),
    "gross_output": ("Total gross output", "trillion USD"),
    "mean_return": ("Mean return", "utility"),
    "climate_loss": ("Loss to warming", "share of world production"),
    **report.COURSES,
}


def write(run: Run, ensemble: Ensemble, sums: tally.Tally, policy: str) -> dict[str, Any]:
    """Print and save the results, and return the summary's entries. `policy` is in words."""
    index = _outputs(ensemble)
    table = pd.DataFrame(tally.quantiles(sums, list(_LEVELS.values())), index, list(_LEVELS))
    table.insert(0, "mean", tally.means(sums))
    write_csv(table.reset_index(), run.path / "quantiles.csv")

    shares, correlations = tally.sensitivities(sums)
    effects = {
        name: pd.DataFrame({"variance_share": share, "correlation": correlation}, index)
        for name, share, correlation in zip(ensemble.names, shares, correlations, strict=True)
    }
    write_csv(pd.concat(effects, names=["parameter"]).reset_index(), run.path / "sensitivities.csv")

    totals = table.iloc[: len(TOTALS)].set_axis(TOTALS)
    total_shares = pd.DataFrame(shares[:, : len(TOTALS)].T, TOTALS, ensemble.names)
    title = f"{ensemble.draws:,} worlds under {policy}"
    _print(title, totals, total_shares)
    _plot_fans(run, title, table)
    _plot_shares(run, total_shares)
    return {
        "policy": policy,
        "draws": ensemble.draws,
        "mean_return": totals.loc["mean_return", "mean"],
        "quantiles": totals.to_dict("index"),
        "variance_shares": total_shares.to_dict("index"),
    }


def _outputs(ensemble: Ensemble) -> pd.MultiIndex:
    """The variable, year and unit of each tallied output. A total has the episode's last year."""
    years = frames.years(ensemble.env)
    dated = [(name, years[-1]) for name in TOTALS]
    for name in COURSES:
        dated += [(name, year) for year in (years[1:] if name == "temperature" else years[:-1])]
    rows = [(name, year, _LABELS[name][1].replace("₂", "2")) for name, year in dated]
    return pd.MultiIndex.from_tuples(rows, names=["variable", "year", "unit"])


def _print(title: str, totals: pd.DataFrame, shares: pd.DataFrame) -> None:
    shown = totals[["mean", "q05", "q25", "q50", "q75", "q95"]]
    shown = shown.rename(columns=lambda name: name if name == "mean" else f"{_LEVELS[name]:.0%}")
    shown = shown.rename(index=lambda name: ", ".join(_LABELS[name]))
    print(f"RICE-N: {title}")
    print(shown.to_string(float_format=lambda value: f"{value:#.4g}".rstrip(".")))
    print("\nThe share of the variance that each parameter explains alone:")
    shares = shares.rename(index=lambda name: _LABELS[name][0], columns=report.label)
    print(shares.to_string(float_format="{:.0%}".format, na_rep="-"))


def _plot_fans(run: Run, title: str, table: pd.DataFrame) -> None:
    with panels(run.path / "fans.png", title, 2, 2) as grid:
        for axes, name in zip(grid, COURSES, strict=True):
            course = table.reset_index().query("variable == @name")
            for shade, (label, (low, high)) in zip(_SHADES, _BANDS.items(), strict=True):
                axes.fill_between(
                    course["year"], course[low], course[high], color=shade, label=label
                )
            axes.plot(course["year"], course["q50"], color="navy", label="median")
            axes.set(title=_LABELS[name][0], xlabel="year", ylabel=_LABELS[name][1])


def _plot_shares(run: Run, shares: pd.DataFrame) -> None:
    title = "What each uncertain parameter explains alone"
    with panels(run.path / "sensitivities.png", title, 1, len(TOTALS)) as grid:
        for axes, name in zip(grid, TOTALS, strict=True):
            axes.barh(shares.columns.map(report.label), shares.loc[name].fillna(0))
            axes.set(title=_LABELS[name][0], xlabel="share of the variance", xlim=(0, 1))
            axes.invert_yaxis()
