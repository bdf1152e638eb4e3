"""The env contract, spaces and the rollout."""

from jaxrl.core.env import Env, State, TurnBasedEnv, TurnBasedState
from jaxrl.core.errors import InputError
from jaxrl.core.opponents import evaluate_against
from jaxrl.core.rollouts import Agent, Trajectory, evaluate, rollout
from jaxrl.core.spaces import Box, Discrete, MultiDiscrete, Space

__all__ = [
    "Agent",
    "Box",
    "Discrete",
    "Env",
    "InputError",
    "MultiDiscrete",
    "Space",
    "State",
    "Trajectory",
    "TurnBasedEnv",
    "TurnBasedState",
    "evaluate",
    "evaluate_against",
    "rollout",
]
