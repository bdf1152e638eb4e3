"""A simulated robot that wanders a square pen with a lamp in it, and senses as it goes."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

CHANNELS = (
    *(f"distance_{side}" for side in ("front", "left", "back", "right")),
    *("light_front", "light_back", "compass_x", "compass_y"),
    *("wheel_left", "wheel_right", "current", "temperature"),
)
_BLOCK = 1000  # samples
_SPEED, _TURN = 0.012, 0.09  # at full power: pen widths and radians a sample
_LAMP = (0.8, 0.3)
_NOISE = 0.01


def simulate(seed: int, num_samples: int) -> Iterator[np.ndarray]:
    """Blocks `[samples, channels]` of readings from 0 to 1. A longer run extends a shorter one."""
    driver, sensors = np.random.default_rng(seed).spawn(2)
    poses = itertools.islice(_drive(driver), num_samples)
    while block := list(itertools.islice(poses, _BLOCK)):
        readings = _sense(*np.array(block).T)
        yield np.clip(readings + sensors.normal(0, _NOISE, readings.shape), 0, 1)


def _drive(random: np.random.Generator) -> Iterator[tuple[float, ...]]:
    """Go straight, turn left before a wall, and now and then rest."""
    x, y, heading = 0.5, 0.5, random.uniform(0, math.tau)
    speed = turn = heat = 0.0
    resting = 0
    while True:
        resting = 60 if random.random() < 0.001 else max(resting - 1, 0)
        ahead = x + 0.3 * math.cos(heading), y + 0.3 * math.sin(heading)
        blocked = min(ahead) < 0 or max(ahead) > 1
        wanted_speed, wanted_turn = (0, 0) if resting else (0.2, 1) if blocked else (1, 0)
        current = (abs(wanted_speed - speed) + abs(wanted_turn - turn) + speed + turn) / 3
        speed += 0.15 * (wanted_speed - speed)
        turn += 0.15 * (wanted_turn - turn)
        heat += 0.005 * (1.5 * current - heat)
        heading += _TURN * turn + random.normal(0, 0.01) * speed
        x += _SPEED * speed * math.cos(heading)
        y += _SPEED * speed * math.sin(heading)
        yield x, y, heading, speed, turn, current, heat


def _sense(*pose: np.ndarray) -> np.ndarray:
    x, y, heading, speed, turn, current, heat = pose
    angles = heading + np.arange(4)[:, None] * np.pi / 2
    across, along = np.cos(angles), np.sin(angles)
    walls = np.minimum(((across > 0) - x) / across, ((along > 0) - y) / along)
    to_lamp = _LAMP[0] - x, _LAMP[1] - y
    facing = np.cos(angles[::2] - np.arctan2(to_lamp[1], to_lamp[0]))
    light = (1 + facing) / 2 / (1 + 8 * np.hypot(*to_lamp) ** 2)
    compass = (1 + across[0]) / 2, (1 + along[0]) / 2
    wheels = 0.4 + 0.5 * speed - 0.4 * turn, 0.4 + 0.5 * speed + 0.4 * turn
    return np.stack([*walls / math.sqrt(2), *light, *compass, *wheels, current, heat], axis=1)
