"""The bridge commands, and the belief models that they train and use."""

from jaxrl.analysis.bridge.belief_model import BeliefModel
from jaxrl.workflows.bridge.belief_job import BeliefConfig, belief, load_belief_model
from jaxrl.workflows.bridge.lead_job import LeadConfig, lead
from jaxrl.workflows.bridge.train_job import NetworkConfig, TrainConfig, train

__all__ = [
    "BeliefConfig",
    "BeliefModel",
    "LeadConfig",
    "NetworkConfig",
    "TrainConfig",
    "belief",
    "lead",
    "load_belief_model",
    "train",
]
