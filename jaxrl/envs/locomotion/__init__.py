"""PGMORL's seven MuJoCo tasks. They need the extra `mujoco`."""

from jaxrl.envs.locomotion.env import Locomotion, LocomotionState
from jaxrl.envs.locomotion.tasks import (
    Ant,
    HalfCheetah,
    Hopper,
    Hopper3,
    Humanoid,
    Swimmer,
    Walker2d,
)

__all__ = [
    "Ant",
    "HalfCheetah",
    "Hopper",
    "Hopper3",
    "Humanoid",
    "Locomotion",
    "LocomotionState",
    "Swimmer",
    "Walker2d",
]
