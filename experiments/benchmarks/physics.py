"""Each robot's physics under random controls, beside C MuJoCo, MJX and other batch sizes."""

import functools
import os
from typing import Any

import jax
import numpy as np

import jaxrl
from experiments.benchmarks.timing import Case, Work, compiled
from jaxrl.envs.locomotion.env import BACK_ENDS
from jaxrl.physics.fields import fields_at_rest

STEPS = 60
ROBOTS = {
    "HalfCheetah": "mo-halfcheetah",
    "Hopper": "mo-hopper",
    "Walker2d": "mo-walker2d",
    "Swimmer": "mo-swimmer",
    "Ant": "mo-ant",
    "Humanoid": "mo-humanoid",
}


def problem(name: str, num_envs: int) -> tuple[Any, int, np.ndarray]:
    env = jaxrl.make(name)
    model = env.model
    controls = np.random.default_rng(0).uniform(
        *model.actuator_ctrlrange.T, (STEPS, num_envs, model.nu)
    )
    return model, round(env.dt / model.opt.timestep), controls


def in_jax(name: str, physics: str, num_envs: int) -> Work:
    model, substeps, controls = problem(name, num_envs)
    step = jax.vmap(lambda *given: BACK_ENDS[physics](model, *given, substeps, True))
    start = jax.vmap(lambda _: fields_at_rest(model, ()))(controls[0])

    def play(start: Any, controls: jax.Array) -> Any:
        return jax.lax.scan(lambda fields, x: (step(fields, x), None), start, controls)[0]

    return compiled(play, start, jax.numpy.asarray(controls), steps=STEPS * num_envs)


def c_mujoco(name: str, num_envs: int) -> Work:
    """MuJoCo's own batch, on one thread, with no JAX in between."""
    import mujoco.batch

    model, substeps, controls = problem(name, num_envs)
    batch, everyone = mujoco.batch.Batch(model, num_envs, 1), np.arange(num_envs)
    qpos, qvel, ctrl = map(batch.bind, ("qpos", "qvel", "ctrl"))

    def run() -> None:
        qpos[:], qvel[:] = model.qpos0, 0
        for ctrl[:] in controls:
            batch.step(everyone, substeps)

    return Work(run, STEPS * num_envs)


def case(robot: str, name: str) -> Case:
    peers = {"C MuJoCo": functools.partial(c_mujoco, name)}
    too_large = robot == "Humanoid" and jax.__version_info__ >= (0, 12)  # MJX then needs over 20 GB
    if not (too_large or os.environ.get("JAXRL_SKIP_MJX")):
        peers["MJX"] = functools.partial(in_jax, name, "mjx")
    for size in 32, 4096:
        peers[f"{size:,} envs"] = lambda _, size=size: in_jax(name, "jax", size)
    return Case(f"{robot} physics", 64, functools.partial(in_jax, name, "jax"), peers, max_rounds=3)


CASES = [case(robot, name) for robot, name in ROBOTS.items()]
