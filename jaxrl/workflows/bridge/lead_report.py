"""The opening leads in order of merit, as a table and a plot."""

from typing import Any

import numpy as np
import pandas as pd

from jaxrl.analysis.bridge.inference import FittedDeals
from jaxrl.analysis.estimates import estimate_mean
from jaxrl.envs.bridge.notation import ACTION_NAMES, SEAT_NAMES
from jaxrl.readers.bridge.referee import Auction
from jaxrl.runs import Run
from jaxrl.workflows.plots import plot

FILES = _TABLE, _PLOT = "leads.csv", "leads.png"

_LABELS = {"tricks": "defenders' mean tricks", "defeats": "share of deals defeated"}


def write(
    run: Run, auction: Auction, tricks: np.ndarray, rank_by: str, deals: FittedDeals
) -> dict[str, Any]:
    """Print, save and plot, and return the summary's entries. `tricks` is from `solve_leads`."""
    leads = rank_leads(tricks, auction.level, rank_by, deals.family)
    title = (
        f"{SEAT_NAMES[auction.leader]} leads against {auction.contract} by "
        f"{SEAT_NAMES[auction.declarer]}, over {len(tricks):,} deals"
    )
    print(f"{title}, with an effective sample size of {deals.effective_size:,.0f}")
    print(f"Lead  Tricks  Defeats  Behind the best in {rank_by} (95% interval)")
    for row in leads:
        gap = "{behind:.3f} ({behind_low:.3f} to {behind_high:.3f})".format(**row)
        print(f"{row['card']:<6}{row['tricks']:6.2f}{row['defeats']:9.1%}  {gap}")
    table = pd.DataFrame(leads)
    table.to_csv(run.path / _TABLE, index=False, float_format="%.6g", lineterminator="\n")

    with plot(run.path / _PLOT, title, "lead", _LABELS[rank_by]) as axes:
        margin = table["behind_high"] - table["behind"]
        label = "with the 95% interval of the gap to the best lead"
        axes.errorbar(table["card"], table[rank_by], margin, fmt="o", capsize=3, label=label)
    return {
        "contract": auction.contract,
        "declarer": SEAT_NAMES[auction.declarer],
        "best_lead": leads[0]["card"],
        "effective_sample_size": deals.effective_size,
        "leads": leads,
    }


def rank_leads(
    tricks: np.ndarray, level: int, rank_by: str, family: np.ndarray | None = None
) -> list[dict[str, Any]]:
    """A row for each lead, best first. The other measure breaks ties, and then the higher card.

    Every lead is tried on the same deals, so its gap to the best has a paired interval. Deals of
    one `family` count as a cluster in it.
    """
    measures = {"tricks": tricks.astype(float), "defeats": (tricks > 7 - level).astype(float)}
    means = {name: values.mean(0) for name, values in measures.items()}
    cards = sorted(
        np.flatnonzero(tricks[0] >= 0),
        key=lambda card: (
            means[rank_by][card],
            means["tricks"][card],
            means["defeats"][card],
            card,
        ),
        reverse=True,
    )
    rows = []
    for card in cards:
        gap = estimate_mean(measures[rank_by][:, cards[0]] - measures[rank_by][:, card], family)
        row = {"card": ACTION_NAMES[card], **{name: float(means[name][card]) for name in means}}
        rows.append(row | {"behind": gap.mean, "behind_low": gap.low, "behind_high": gap.high})
    return rows
