"""Double DQN (van Hasselt et al., 2016), with its replay buffer on the device."""

from jaxrl.algorithms.dqn.algorithm import DQN, DQNInfo, DQNState

__all__ = ["DQN", "DQNInfo", "DQNState"]
