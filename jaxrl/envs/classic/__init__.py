"""Small tasks with peers or exact answers."""

from jaxrl.envs.classic.cartpole import CartPole, CartPoleState
from jaxrl.envs.classic.deep_sea_treasure import DeepSeaTreasure, DeepSeaTreasureState
from jaxrl.envs.classic.lqg import LQG, LQGState
from jaxrl.envs.classic.mountain_car import MountainCar, MountainCarState

__all__ = [
    "LQG",
    "CartPole",
    "CartPoleState",
    "DeepSeaTreasure",
    "DeepSeaTreasureState",
    "LQGState",
    "MountainCar",
    "MountainCarState",
]
