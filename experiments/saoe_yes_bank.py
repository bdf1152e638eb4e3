"""Trains on Yes Bank's minute bars of 2019 and tests on the year's last weeks, once for each seed.

Run from the root of a clone: python -m experiments.saoe_yes_bank FOLDER [SEED...]
FOLDER holds Lean's daily zips. Without it, the files are looked for under JAXRL_DATA.
"""

import os
import sys
from pathlib import Path

from jaxrl.workflows import saoe


def main() -> None:
    seeds = [int(argument) for argument in sys.argv[1:] if argument.isdecimal()]
    folders = [Path(argument) for argument in sys.argv[1:] if not argument.isdecimal()]
    if not folders and not os.environ.get("JAXRL_DATA"):
        sys.exit("Give the folder of Yes Bank's bars, or set JAXRL_DATA (see docs/saoe.md).")
    folder = (
        folders[0] if folders else Path(os.environ["JAXRL_DATA"], "saoe/bars/lean/india/yesbank")
    )
    for seed in seeds or [0]:
        saoe.train(saoe.TrainConfig(data=folder, session=("09:15", "15:30"), seed=seed))


if __name__ == "__main__":
    main()
