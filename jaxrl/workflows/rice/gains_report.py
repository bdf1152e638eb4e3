"""The table of best-response gains, which `train` and `optimize` both write."""

from typing import Any

import numpy as np
import pandas as pd

from jaxrl.analysis.estimates import estimate_mean
from jaxrl.envs.rice import Rice
from jaxrl.readers.tables.files import write_csv
from jaxrl.runs import Run
from jaxrl.workflows.plots import panels

FILES = ("best_responses.csv", "best_responses.png")


def write(run: Run, env: Rice, gains: dict[str, np.ndarray]) -> dict[str, Any]:
    """Print and save `gains`, `[regions, episodes]` by policy, and return the summary's entry."""
    names = env.calibration.region_names
    rows = [
        (policy, region, *estimate_mean(episodes))
        for policy, by_region in gains.items()
        for region, episodes in zip(names, by_region, strict=True)
    ]
    table = pd.DataFrame(rows, columns=["policy", "region", "gain", "low", "high"])
    write_csv(table, run.path / "best_responses.csv")

    print("\nWhat a region gains in return by its best response (0 at an equilibrium):")
    summary = {}
    title = "Gain from a best response (a lower bound)"
    with panels(run.path / "best_responses.png", title, len(gains), 1) as grid:
        for axes, policy in zip(grid, gains, strict=True):
            own = table[table["policy"] == policy].set_index("region")
            gain = own["gain"]
            summary[policy] = {"mean": gain.mean(), "max": gain.max()}
            print(f"  {policy}: mean {gain.mean():.2g}, most {gain.max():.2g} ({gain.idxmax()})")
            places = np.arange(len(names))
            axes.bar(places, gain, yerr=(own["high"] - gain).fillna(0))
            axes.set_xticks(places, names, rotation=90, fontsize=7, parse_math=False)
            axes.set(title=policy, xlabel="region", ylabel="return")
    return summary
