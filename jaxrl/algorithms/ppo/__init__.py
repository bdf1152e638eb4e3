"""Proximal policy optimisation (Schulman et al., 2017), for every kind of env."""

from jaxrl.algorithms.policy import Policy
from jaxrl.algorithms.ppo.algorithm import PPO
from jaxrl.algorithms.ppo.state import Experience, PPOInfo, PPOState

__all__ = ["PPO", "Experience", "PPOInfo", "PPOState", "Policy"]
