"""The runs in tests/data/runs, as earlier releases wrote them."""

import tarfile

import pandas as pd

from jaxrl.runs import Run
from tests.probes import DATA

ARCHIVES = sorted(DATA.glob("runs/format-*/*.tar.xz"))


def unpack(archive, folder):
    """The run that was stopped two chunks from its end, and the same run finished."""
    with tarfile.open(archive) as file:
        file.extractall(folder, filter="data")
    return Run(folder / "stopped"), Run(folder / "finished")


def assert_same_metrics(run, expected):
    """To rounding, which differs between compilers. A later release may add columns."""
    found, wanted = pd.DataFrame(run.metrics), pd.DataFrame(expected.metrics)
    wanted = wanted.filter(regex="^(?!.*_pretrained)")  # a later release may ship a stronger one
    pd.testing.assert_frame_equal(found[list(wanted)], wanted, rtol=1e-4, atol=1e-5)
