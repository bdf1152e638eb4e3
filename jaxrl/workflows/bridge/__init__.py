"""The bridge commands, and the models of the hidden hands that they use."""

from jaxrl.analysis.bridge.belief_model import BeliefModel
from jaxrl.analysis.bridge.inference import FittedDeals, fit_deals
from jaxrl.workflows.bridge.belief_job import BeliefConfig, belief, load_belief_model
from jaxrl.workflows.bridge.bid_job import BidConfig, bid
from jaxrl.workflows.bridge.bidder_job import BidderConfig, bidder
from jaxrl.workflows.bridge.lead_job import LeadConfig, lead
from jaxrl.workflows.bridge.match_job import MatchConfig, match
from jaxrl.workflows.bridge.solve_job import SolveConfig, solve
from jaxrl.workflows.bridge.train_job import NetworkConfig, TrainConfig, train

__all__ = [
    "BeliefConfig",
    "BeliefModel",
    "BidConfig",
    "BidderConfig",
    "FittedDeals",
    "LeadConfig",
    "MatchConfig",
    "NetworkConfig",
    "SolveConfig",
    "TrainConfig",
    "belief",
    "bid",
    "bidder",
    "fit_deals",
    "lead",
    "load_belief_model",
    "match",
    "solve",
    "train",
]
