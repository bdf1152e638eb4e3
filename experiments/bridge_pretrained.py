"""Make the package's data from finished runs. docs/bidding.md has the commands of those runs.

python -m experiments.bridge_pretrained deals RUN      a run of jaxrl bridge solve
python -m experiments.bridge_pretrained NAME RUN       a run of jaxrl bridge bidder
"""

import sys
from pathlib import Path

import numpy as np

import jaxrl
from jaxrl.core.pytree import named_leaves
from jaxrl.envs import bridge

PACKAGE = Path(jaxrl.__file__).parent


def main(name: str, run: str) -> None:
    if name == "deals":
        deals = bridge.read_deals(Path(run, "deals.pbn"))
        file, arrays = (
            "envs/bridge/data/deals.npz",
            {"holder": deals.holder, "tricks": deals.tricks},
        )
    else:
        weights = named_leaves(jaxrl.load_policy(run).params)
        file = f"analysis/bridge/data/{name}.npz"
        arrays = {place: np.asarray(x, np.float16) for place, x in weights.items()}
    np.savez_compressed(PACKAGE / file, **arrays)


if __name__ == "__main__":
    main(*sys.argv[1:])
