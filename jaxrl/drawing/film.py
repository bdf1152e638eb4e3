"""From a policy or from states to an animation, or to a strip of frames."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxrl.core.checks import check_count, check_number, check_seed
from jaxrl.core.errors import InputError
from jaxrl.core.rollouts import is_playable, rollout
from jaxrl.drawing.scene import scene_of
from jaxrl.envs.locomotion.env import Locomotion, LocomotionState

MAX_ROBOTS = 12
MAX_SECONDS = 60


def draw(
    env: Locomotion,
    motion: Any,
    *paths: str | os.PathLike[str],
    start: float = 0.0,
    seconds: float = 10.0,
    frames: int = 8,
    seed: int = 0,
) -> None:
    """Draw a robot in motion: in real time as a `.gif`, or as a strip of frames in a `.png`.

    Args:
        env: A robot.
        motion: A policy as `jaxrl.rollout` takes it, or None for random actions; states with a
            leading time axis; or their `qpos` alone, `[time, nq]`, `env.dt` apart. A dict of
            these draws up to 12 together, each under its key.
        paths: The files to write.
        start: Where in the episode to begin, in s.
        seconds: How much of it to show, up to 60.
        frames: The number in a strip, evenly spaced.
        seed: Chooses a policy's episode.
    """
    from jaxrl.drawing import layout  # it loads matplotlib

    check_robot(env)
    check_number("start", start, high=10**9)
    check_number("seconds", seconds, high=MAX_SECONDS)
    check_count("frames", frames, high=50)
    check_seed(seed)
    files = [Path(path).expanduser() for path in paths]
    if not files or any(file.suffix.lower() not in (".gif", ".png") for file in files):
        raise InputError(f"name files that end in .gif or .png, not {list(map(str, files))}")
    motions = motion if isinstance(motion, Mapping) else {"": motion}
    check_count("the number of robots", len(motions), high=MAX_ROBOTS)

    first, last = (round(time / env.dt) for time in (start, start + seconds))
    poses = {str(label): _poses(env, each, seed)[: last + 1] for label, each in motions.items()}
    last = max(map(len, poses.values())) - 1
    if first > last:
        raise InputError(f"start is {start:g} s, but the motion ends at {last * env.dt:g} s")
    scenes = {label: scene_of(env.model, qpos) for label, qpos in poses.items()}
    for file in files:
        if file.suffix.lower() == ".gif":
            stride = math.ceil(round(0.04 / env.dt, 6))  # at most 25 frames a second
            steps = np.unique([*range(first, last, stride), last])
            save = layout.save_animation
        else:
            steps = np.unique(np.linspace(first, last, frames).round().astype(int))
            save = layout.save_strip
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            save(file, scenes, steps, env.dt)
        except OSError as error:
            raise InputError(f"cannot write {file}: {error.strerror}") from None


def check_robot(env: Any) -> None:
    if not isinstance(env, Locomotion):
        raise InputError(f"only robots can be drawn, and {type(env).__name__} is not one")


def _poses(env: Locomotion, motion: Any, seed: int) -> np.ndarray:
    """`[time, nq]`, up to the end of the first episode."""
    if motion is None or is_playable(motion):
        reset_key, key = jax.random.split(jax.random.key(seed))
        state = jax.vmap(env.reset)(reset_key[None])
        states = rollout(env, motion, key, state=state).state
        motion = jax.tree.map(lambda first, rest: np.r_[first, rest[:, 0]], state, states)
    is_state = isinstance(motion, LocomotionState)
    try:
        qpos = np.asarray(motion.data["qpos"] if is_state else motion, float)
    except (TypeError, ValueError):
        raise InputError(f"draw a policy, states or qpos, not a {type(motion).__name__}") from None
    if qpos.ndim == 3 and qpos.shape[1] == 1:  # from a rollout of one env
        qpos = qpos[:, 0]
    if qpos.ndim != 2 or qpos.shape[1] != env.model.nq or not len(qpos):
        raise InputError(
            f"the qpos of one {type(env).__name__} has shape [time, {env.model.nq}], "
            f"not {list(qpos.shape)}"
        )
    if is_state and motion.done.any():
        qpos = qpos[: np.argmax(motion.done) + 1]
    if not (usable := (abs(qpos) < 1e9).all(1)).all():
        raise InputError(f"the pose at step {np.argmin(usable)} is NaN or out of all bounds")
    return qpos
