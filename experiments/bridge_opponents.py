"""Bidders against BEN's and JPS's networks, in duplicate and double dummy, on others' deals.

    python -m experiments.bridge_opponents BIDDER...

A bidder is a name that `jaxrl bridge match` takes. `JAXRL_DATA` must name a folder whose
bridge/bidding has the weights, their forward passes in opponents.py, and deals.npz. None of these
may be used to train, tune or choose a bidder.
"""

import os
import sys
from pathlib import Path

import numpy as np

from jaxrl.core import references
from jaxrl.envs import bridge
from jaxrl.workflows.bridge.teams import any_bidder

FOLDER = Path(os.environ.get("JAXRL_DATA", ""), "bridge/bidding")
WEIGHTS = {"ben": "ben_gib.npz", "jps": "jps_14days.npz"}


def outsider(name: str) -> bridge.NumpyBidder:
    bid = references.resolve(f"{FOLDER / 'opponents.py'}:{name}")(FOLDER / WEIGHTS[name])

    def function(observation, mask, seat, calls):  # they number calls as the whole game does
        return bid(np.float32(observation), np.pad(mask, ((0, 0), (52, 0))), seat, calls + 52) - 52

    return bridge.NumpyBidder(function)


def main(*names: str) -> None:
    saved = np.load(FOLDER / "deals.npz")
    deals = bridge.Deals.from_arrays(saved["holder"], saved["tricks"])
    opponents = {name: outsider(name) for name in WEIGHTS}
    opponents["bridge-imitation"] = any_bidder("bridge-imitation")
    print(f"IMPs a board over {len(deals):,} deals, with 95% intervals")
    for name in names:
        bidder = opponents.get(name) or any_bidder(name)
        for title, opponent in opponents.items():
            if title != name:
                match = bridge.bidding_match(bidder, opponent, deals)
                margin = match.interval[1] - match.mean
                print(f"{name} against {title}: {match.mean:+.2f} ± {margin:.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
