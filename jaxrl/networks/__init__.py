"""Flax trunks, which turn observations into features for an actor and a critic.

A trunk is any Flax module with `__call__(observation) -> (actor_features, critic_features)`. Each
observation leaf is `[time, envs, seats, ...]` and each result `[time, envs, seats, features]`. A
recurrent trunk has the two methods of `Recurrent` instead. A trunk that sets `gives_logits = True`
scores the actions itself: its actor features are the logits.
"""

from jaxrl.networks.belief import BeliefNetwork
from jaxrl.networks.bidder import BidderNetwork
from jaxrl.networks.bridge import BridgeNetwork
from jaxrl.networks.convolutional import CNN
from jaxrl.networks.games import GameMLP
from jaxrl.networks.mlp import MLP
from jaxrl.networks.qlib import QlibRecurrent
from jaxrl.networks.recurrent import Recurrent
from jaxrl.networks.shared_features import SharedFeatureDense

__all__ = [
    "CNN",
    "MLP",
    "BeliefNetwork",
    "BidderNetwork",
    "BridgeNetwork",
    "GameMLP",
    "QlibRecurrent",
    "Recurrent",
    "SharedFeatureDense",
]
