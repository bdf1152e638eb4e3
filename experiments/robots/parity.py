"""One step of jaxrl's physics against one of C MuJoCo, from the same states.

    python -m experiments.robots.parity RUN [RUN ...]

Each run folder gives a robot and a trained gait. A front is also scored on C MuJoCo.
`--record FILE` keeps a few states of each gait.
"""

import argparse
import copy
import functools
from pathlib import Path
from typing import Any, NamedTuple

import jax
import mujoco
import numpy as np

import jaxrl
from jaxrl.physics import rigid
from jaxrl.physics.fields import CARRIED
from jaxrl.physics.rigid.solver import MOST_ITERATIONS
from jaxrl.runs import Run
from jaxrl.workflows import pgmorl

RECORDED = 16


class States(NamedTuple):
    """`[states, ...]`, with the control to apply to each."""

    qpos: np.ndarray
    qvel: np.ndarray
    control: np.ndarray


def falls(model: Any, count: int, seed: int = 0) -> States:
    """Along episodes of random controls, which go on after the robot has fallen."""
    random, data, rows = np.random.default_rng(seed), mujoco.MjData(model), []
    for row in range(count):
        if row % 16 == 0:
            mujoco.mj_resetData(model, data)
            data.qvel = random.normal(0, 0.5, model.nv)
        for _ in range(5):
            data.ctrl = random.uniform(*model.actuator_ctrlrange.T)
            mujoco.mj_step(model, data, round(0.04 / model.opt.timestep))
        rows.append((data.qpos.copy(), data.qvel.copy(), data.ctrl.copy()))
    return States(*map(np.array, zip(*rows, strict=True)))


def folded(model: Any, count: int, seed: int = 0) -> States:
    """Any way up and up to 2 cm into the floor, with joints up to a little past their limits."""
    random, data, rows = np.random.default_rng(seed), mujoco.MjData(model), []
    hinges = model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE
    low, high = np.where(model.jnt_limited, model.jnt_range.T, [[-3], [3]])[:, hinges]
    free, solid = model.nq > model.nv, model.geom_bodyid > 0
    for _ in range(count):
        data.qpos = model.qpos0
        data.qpos[model.jnt_qposadr[hinges]] = random.uniform(low - 0.05, high + 0.05)
        if free:
            data.qpos[3:7] = (turn := random.normal(size=4)) / np.linalg.norm(turn)
        mujoco.mj_kinematics(model, data)
        radius, half = model.geom_size[:, :2].T
        bottom = data.geom_xpos[:, 2] - radius - half * abs(data.geom_xmat[:, 8])
        data.qpos[2 if free else 1] -= bottom[solid].min() + random.uniform(0, 0.02)
        control = random.uniform(*model.actuator_ctrlrange.T)
        rows.append((data.qpos.copy(), random.normal(size=model.nv), control))
    return States(*map(np.array, zip(*rows, strict=True)))


def has_front(run: Path) -> bool:
    return Run(run).config["command"] == "pgmorl train"


def gait(run: Path, count: int) -> States:
    """Along episodes of a run's policy, or of the best in the first objective on its front."""
    env = jaxrl.load_env(run)
    if has_front(run):
        front = pgmorl.load_front(run)
        policy = front[front.returns[:, 0].argmax()]
    else:
        policy = jaxrl.load_policy(run)
    steps = jaxrl.rollout(env, policy, jax.random.key(1), num_envs=8)
    live = ~np.asarray(steps.state.done[:-1])
    chosen = np.random.default_rng(0).choice(live.sum(), count)
    columns = steps.state.data["qpos"][:-1], steps.state.data["qvel"][:-1], steps.action[1:]
    return States(*(np.asarray(x, float)[live][chosen].reshape(count, -1) for x in columns))


def by_c_mujoco(model: Any, states: States, substeps: int, names: Any) -> dict[str, np.ndarray]:
    """With Newton's method run to its end, since an early stop leaves errors of up to 1e-5."""
    model, rows = copy.copy(model), []
    model.opt.solver, model.opt.tolerance = mujoco.mjtSolver.mjSOL_NEWTON, 0
    model.opt.iterations = 100
    for state in zip(*states, strict=True):
        data = mujoco.MjData(model)
        data.qpos, data.qvel, data.ctrl = state
        mujoco.mj_step(model, data, substeps)
        mujoco.mj_rnePostConstraint(model, data)
        rows.append([np.array(getattr(data, name)) for name in names])
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))


@functools.partial(jax.jit, static_argnames=("model", "substeps", "derived"))
def by_jaxrl(model: Any, states: States, substeps: int, derived: tuple[str, ...] = ()) -> Any:
    """The fields after the step, and `solver_niter`. No guess is carried over."""
    blank = mujoco.MjData(model)
    others = {name: getattr(blank, name) for name in (CARRIED[2], *derived)} | {"solver_niter": 0}

    def step(qpos: Any, qvel: Any, control: Any) -> Any:
        return rigid.advance(model, {"qpos": qpos, "qvel": qvel} | others, control, substeps, True)

    return jax.vmap(step)(*states)


def largest_gap(ours: Any, theirs: Any, *names: str) -> np.ndarray:
    """For each state."""
    gaps = [abs(np.asarray(ours[name]) - theirs[name]) for name in names]
    return np.hstack([gap.reshape(len(gap), -1) for gap in gaps]).max(1)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.robots.parity")
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--states", type=int, default=1024, help="of each kind")
    parser.add_argument("--record", type=Path)
    options, kept = parser.parse_args(), {}
    print("env, states: worst in float64; median and 99% in float32; most iterations; at the cap")
    for run in options.runs:
        env, name, count = jaxrl.load_env(run), Run(run).config["settings"]["env"], options.states
        model, substeps = env.model, round(env.dt / env.model.opt.timestep)
        kinds = {"gait": gait(run, count)} | {x.__name__: x(model, count) for x in (falls, folded)}
        kept[name] = np.hstack(kinds["gait"])[:RECORDED].astype(np.float32)
        for kind, states in kinds.items():
            theirs = by_c_mujoco(model, states, substeps, ("qpos", "qvel"))
            with jax.enable_x64(True):
                double = largest_gap(by_jaxrl(model, states, substeps), theirs, "qpos", "qvel")
            ours = by_jaxrl(model, states, substeps)
            median, most = np.quantile(largest_gap(ours, theirs, "qpos"), [0.5, 0.99])
            taken = ours["solver_niter"]
            print(
                f"{name}, {kind}: {double.max():.1e}; {median:.1e}, {most:.1e}; "
                f"{taken.max():.0f}; {(taken >= MOST_ITERATIONS).sum()} of {count}",
                flush=True,
            )
        if has_front(run):
            front, key = pgmorl.load_front(run), jax.random.key(1)
            on_c = front.reevaluate(env.replace(physics="c"), key, num_episodes=1)
            print(f"{name}, hypervolume: {front.hypervolume():.4g}; on C {on_c.hypervolume():.4g}")
    if options.record:
        np.savez_compressed(options.record, **kept)


if __name__ == "__main__":
    main()
