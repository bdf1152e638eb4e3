"""Small tasks with peers or exact answers."""

from jaxrl.envs.classic.cartpole import CartPole, CartPoleState
from jaxrl.envs.classic.deep_sea_treasure import DeepSeaTreasure
from jaxrl.envs.classic.lqg import LQG
from jaxrl.envs.classic.mountain_car import DiscreteMountainCar, MountainCar

__all__ = [
    "LQG",
    "CartPole",
    "CartPoleState",
    "DeepSeaTreasure",
    "DiscreteMountainCar",
    "MountainCar",
]
