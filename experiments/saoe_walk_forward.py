"""Walks forward on real bars with three folds and three seeds, against VWAP after costs.

Run from the root of a clone: python -m experiments.saoe_walk_forward [MARKET...]
The bars are looked for under JAXRL_DATA; docs/saoe-data.md says where they are published.
"""

import os
import sys
from pathlib import Path

import pandas as pd

from jaxrl.workflows import saoe
from jaxrl.workflows.saoe.report import interval
from jaxrl.workflows.saoe.results import comparison_table

MARKETS = {
    "spy": ("more_bars/spy_1min.csv.gz", ("09:30", "16:00")),
    "sber": ("more_bars/SBER_M10.csv.gz", ("10:00", "18:40")),
    "vtbr": ("more_bars/VTBR_M10.csv.gz", ("10:00", "18:40")),
    "yesbank": ("bars/lean/india/yesbank", ("09:15", "15:30")),
}


def study(name: str) -> dict[str, object]:
    file, session = MARKETS[name]
    data = Path(os.environ["JAXRL_DATA"], "saoe", file)
    run = saoe.train(saoe.TrainConfig(data=data, session=session, test=0.45, folds=3, seeds=3))
    orders = pd.read_csv(run.path / "orders.csv").groupby("strategy")
    tables = {strategy: rows.reset_index() for strategy, rows in orders}
    row: dict[str, object] = {"dates": tables["VWAP"]["datetime"].nunique()}
    for strategy in "policy", "recommendation":
        vwap = comparison_table({x: tables[x] for x in (strategy, "VWAP")}).iloc[1]
        row[strategy] = interval(vwap["lead"], vwap["lead_high"])
    advice = pd.read_csv(run.path / "folds.csv")["recommended"]
    return row | {"policies recommended": f"{(advice == 'policy').sum()} of {len(advice)}"}


def main() -> None:
    if "JAXRL_DATA" not in os.environ or not set(sys.argv[1:]) <= set(MARKETS):
        sys.exit(f"{__doc__}The markets are {', '.join(MARKETS)}.")
    rows = {name: study(name) for name in sys.argv[1:] or MARKETS}
    print("The lead over VWAP, in basis points:", pd.DataFrame(rows).T.to_string(), sep="\n")


if __name__ == "__main__":
    main()
