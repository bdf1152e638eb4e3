"""The tables and the plot of `jaxrl rice coalitions`."""

import textwrap
import warnings
from typing import Any

import numpy as np
import pandas as pd

from jaxrl.analysis.rice.coalitions import Equilibria
from jaxrl.analysis.stability import Members, Stability
from jaxrl.envs.rice import Rice
from jaxrl.readers.tables.files import write_csv
from jaxrl.runs import Run
from jaxrl.workflows.plots import as_text, panels

FILES = ("coalitions.csv", "returns.csv", "coalitions.png")
_KINDS = {"": "without transfers", "_with_transfers": "with transfers"}
_WAYS = {"internal": "internally", "external": "externally", "stable": "both ways"}
_VERDICTS = [f"{name}{kind}" for kind in _KINDS for name in _WAYS]
_SHOWN = 8
_LARGE_RESIDUAL = 1e-4


def write(
    run: Run, env: Rice, solved: Members, found: Equilibria, verdicts: Stability, weights: str
) -> dict[str, Any]:
    """Print and save the results, and return the summary's entries.

    The first axis of `found` and `verdicts` has the calibrated world, then the uncertain ones.
    """
    regions, (worlds, count) = np.array(env.calibration.region_names), verdicts.surplus.shape
    names = [" + ".join(regions[members]) or "nobody" for members in solved]
    index = pd.MultiIndex.from_product([names, regions], names=["coalition", "region"])
    columns: dict[str, Any] = {
        "member": solved,
        "return": found.returns[0],
        "mitigation": found.mitigation[0],
    }
    by_region = pd.DataFrame({name: np.ravel(x) for name, x in columns.items()}, index)
    write_csv(by_region.reset_index(), run.path / "returns.csv")

    table = pd.DataFrame(
        {
            "coalition": names[:count],
            "size": solved[:count].sum(1),
            "mean_return": found.returns[0, :count].mean(1),
            "temperature_rise": found.temperature_rise[0, :count],
            "surplus": verdicts.surplus[0],
            **{name: getattr(verdicts, name)[0] for name in _VERDICTS},
            **{f"{x}_share": getattr(verdicts, x)[1:].mean(0) for x in _VERDICTS if worlds > 1},
        }
    )
    write_csv(table, run.path / "coalitions.csv")

    # A coalition of one is no agreement: it acts as it would alone.
    real = table[table["size"] > 1] if (table["size"] > 1).any() else table
    ranks = [f"stable{kind}{end}" for end in ("", "_share") for kind in _KINDS]
    best = real.sort_values([x for x in ranks if x in real] + ["mean_return"], ascending=False)
    title = f"RICE-N coalitions ({len(regions)} regions, {weights} weights)"
    _print(title, real, best.head(_SHOWN), worlds - 1)
    _plot(run, title, real, best.head(_SHOWN), worlds - 1)
    if (residual := float(found.residual.max())) > _LARGE_RESIDUAL:
        warnings.warn(
            f"an equilibrium still has a slope of {residual:.2g}, so close verdicts may be wrong; "
            "raise steps",
            stacklevel=2,
        )
    return {
        "coalitions_solved": len(solved),
        "draws": worlds - 1,
        "residual": residual,
        "counts": {name: int(real[name].sum()) for name in _VERDICTS},
        **{f"stable{kind}": list(real["coalition"][real[f"stable{kind}"]]) for kind in _KINDS},
    }


def _print(title: str, table: pd.DataFrame, best: pd.DataFrame, draws: int) -> None:
    counts = {
        label: {way: table[name + kind].sum() for name, way in _WAYS.items()}
        for kind, label in _KINDS.items()
    }
    print(f"{title}\nOf {len(table)} coalitions, these many are stable in the calibrated world:")
    print(pd.DataFrame(counts).T.to_string())
    shown = {"return": best["mean_return"].map("{:.3f}".format)}
    shown["rise °C"] = best["temperature_rise"].map("{:.2f}".format)
    for kind, label in _KINDS.items():
        shown[label] = best[f"stable{kind}"].map({True: "yes", False: "no"})
        if draws:
            shown[label] += best[f"stable{kind}_share"].map(" ({:.0%})".format)
    print(
        "\nStable both ways?" + f" (And in what share of {draws} uncertain worlds?)" * bool(draws)
    )
    lines = pd.DataFrame(shown).to_string(index=False).splitlines()
    for line, name in zip(lines, ["coalition", *best["coalition"]], strict=True):
        print(f"{line}  {name}")


def _plot(run: Run, title: str, table: pd.DataFrame, best: pd.DataFrame, draws: int) -> None:
    end, where = ("_share", f"{draws} uncertain worlds") if draws else ("", "the calibrated world")
    with panels(run.path / "coalitions.png", title, 2, 2) as (warming, top, *by_size):
        warming.scatter(table["size"], table["temperature_rise"], 10, "0.7", label="unstable")
        warming.set(title="Warming in the calibrated world", xlabel="members", ylabel="rise, °C")
        places = np.arange(len(best))
        for number, (kind, label) in enumerate(_KINDS.items()):
            color, held = f"C{number}", table[table[f"stable{kind}"]]
            size = 70 - 45 * number
            warming.scatter(held["size"], held["temperature_rise"], size, color, label=label)
            top.barh(places + 0.4 * number - 0.2, best[f"stable{kind}{end}"], 0.4, color=color)
            for axes, name in zip(by_size, ("internal", "external"), strict=True):
                axes.plot(table.groupby("size")[name + kind + end].mean(), marker="o", color=color)
                axes.set(title=f"{name.capitalize()}ly stable, in {where}", ylim=(-0.03, 1.03))
                axes.set(xlabel="members", ylabel="share of coalitions")
        for axes in (warming, *by_size):
            axes.locator_params("x", integer=True, min_n_ticks=1)
        labels = [textwrap.fill(as_text(name), 60, max_lines=2) for name in best["coalition"]]
        top.set_yticks(places, labels, fontsize=6)
        top.set(title="Stable both ways", xlabel=f"share of {where}", xlim=(0, 1))
        top.invert_yaxis()
