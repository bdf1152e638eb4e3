"""Learning algorithms: immutable pytrees of hyperparameters, and what they have in common."""

from jaxrl.algorithms.learner import Learner
from jaxrl.algorithms.policy import Policy

__all__ = ["Learner", "Policy"]
