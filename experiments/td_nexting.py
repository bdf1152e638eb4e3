"""`jaxrl td nexting` with its defaults on six public logs: the table in docs/nexting.md.

Needs JAXRL_DATA. Each figure is an RMS error over that of repeating the current reading.
"""

import os
import sys
import tempfile
from pathlib import Path

import pandas as pd

from jaxrl.workflows.td import NextingConfig, nexting

LOGS = {
    "critterbot_wandering.npz": (),
    "logs/ETTh1.csv.gz": (),
    "logs/AirQualityUCI.csv.gz": ("-200",),
    "logs/beijing_pm25.csv.gz": (),
    "logs/bangalore_meteostat.csv.gz": (),
    "logs/euroc_imu.csv.gz": (),
}


def ratios(folder: Path, log: str, out: Path) -> pd.DataFrame:
    """By time scale: each method's on the median channel, and Autostep's on its worst."""
    config = NextingConfig(data=folder / "td" / log, missing=LOGS[log], out=out, progress=False)
    by_scale = pd.read_csv(nexting(config).path / "results.csv").groupby("timescale")
    medians = by_scale[["autostep_ratio", "td_ratio", "rls_ratio"]].median()
    return medians.assign(worst=by_scale["autostep_ratio"].max())


if __name__ == "__main__":
    folder = Path(os.environ.get("JAXRL_DATA") or sys.exit("set JAXRL_DATA; see docs/nexting.md"))
    with tempfile.TemporaryDirectory() as home:
        tables = {log: ratios(folder, log, Path(home, Path(log).name)) for log in LOGS}
    print(pd.concat(tables).round(2).to_string())
