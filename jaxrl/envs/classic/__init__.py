"""Small tasks with peers or exact answers."""

from jaxrl.envs.classic.cartpole import CartPole, CartPoleState

__all__ = ["CartPole", "CartPoleState"]
