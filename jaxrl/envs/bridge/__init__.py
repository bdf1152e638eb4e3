"""Contract bridge: the game, recorded boards, and beliefs about the hidden hands."""

from typing import TYPE_CHECKING

from jaxrl.core.lazy import lazy_names
from jaxrl.envs.bridge.belief_data import BeliefData
from jaxrl.envs.bridge.bidding import Bidding, own_deals
from jaxrl.envs.bridge.bidding_matches import NumpyBidder, bidding_match, logged_match
from jaxrl.envs.bridge.boards import Boards
from jaxrl.envs.bridge.deals import Deals
from jaxrl.envs.bridge.double_dummy import solve_leads, solve_tables
from jaxrl.envs.bridge.env import Bridge
from jaxrl.envs.bridge.match import Match, always_pass, duplicate_match
from jaxrl.envs.bridge.notation import action_id, action_name
from jaxrl.envs.bridge.par import par_score
from jaxrl.envs.bridge.sampler import sample_deals, with_deal
from jaxrl.envs.bridge.scoring import Contract, contract, duplicate_score, imps, score_ns
from jaxrl.envs.bridge.state import BiddingState, BridgeState
from jaxrl.envs.bridge.trajectories import drop_play, replay

if TYPE_CHECKING:
    from jaxrl.readers.bridge.pbn_writer import write_pbn
    from jaxrl.readers.bridge.reader import read_boards, read_deals

__all__ = [
    "BeliefData",
    "Bidding",
    "BiddingState",
    "Boards",
    "Bridge",
    "BridgeState",
    "Contract",
    "Deals",
    "Match",
    "NumpyBidder",
    "action_id",
    "action_name",
    "always_pass",
    "bidding_match",
    "contract",
    "drop_play",
    "duplicate_match",
    "duplicate_score",
    "imps",
    "logged_match",
    "own_deals",
    "par_score",
    "read_boards",
    "read_deals",
    "replay",
    "sample_deals",
    "score_ns",
    "solve_leads",
    "solve_tables",
    "with_deal",
    "write_pbn",
]

# Loaded on first use, so that the env needs no pandas.
__getattr__ = lazy_names(
    __name__,
    {
        "read_boards": "jaxrl.readers.bridge.reader",
        "read_deals": "jaxrl.readers.bridge.reader",
        "write_pbn": "jaxrl.readers.bridge.pbn_writer",
    },
)


def __dir__() -> list[str]:
    return __all__
