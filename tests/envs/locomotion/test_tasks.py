"""The MuJoCo tasks, against steps recorded from PGMORL's own on MuJoCo 2.3.3."""

import jax
import numpy as np
import pytest

import jaxrl
from jaxrl.physics.fields import CARRIED
from tests.algorithms.pgmorl.scripted import recorded

mujoco = pytest.importorskip("mujoco", reason='needs pip install ".[mujoco]"')

TASKS = {
    t["task"].lower().replace("-v2", "").replace("-v", ""): t for t in recorded("mujoco_tasks")
}
# MuJoCo 4 integrates a free joint's rotation more exactly than 2.3 did, and contacts magnify that.
STEPS_AND_TOLERANCE = {"mo-ant": (4, 3e-5), "mo-humanoid": (6, 1e-4)}


def replay(name, physics, steps):
    """The largest error in observations and rewards."""
    task, env = TASKS[name], jaxrl.make(name, physics=physics)
    state = env.reset(jax.random.key(0))
    if name == "mo-humanoid":
        data = mujoco.MjData(env.model)
        data.qpos, data.qvel = task["qpos"], task["qvel"]
        mujoco.mj_forward(env.model, data)
        data.qacc_warmstart = 0
        state = state.replace(data={field: np.array(getattr(data, field)) for field in state.data})
    np.testing.assert_allclose(state.data["qpos"], task["qpos"], atol=1e-7)
    assert env.model.body_mass.sum() == pytest.approx(task["total_mass"])
    errors = []
    for step in task["steps"][:steps]:
        state = env.step(state, np.array(step["action"]))
        assert state.terminated == step["terminated"]
        found = np.concatenate([env.observe(state), state.reward])
        errors.append(abs(found - (step["obs"] + step["reward"])).max())
    return np.max(errors)


@pytest.mark.parametrize("name", TASKS)
def test_c_mujoco_in_float64(name, float64):
    steps, tolerance = STEPS_AND_TOLERANCE.get(name, (20, 1e-9))
    assert replay(name, "c", steps) < tolerance


@pytest.mark.slow
@pytest.mark.parametrize("name", TASKS)
def test_our_physics_in_float64(name, float64):
    steps, tolerance = STEPS_AND_TOLERANCE.get(name, (20, 1e-8))
    assert replay(name, "jax", steps) < tolerance


def test_c_mujoco_in_float32():
    assert replay("mo-halfcheetah", "c", 10) < 1e-3


@pytest.mark.mjx
@pytest.mark.parametrize("name", TASKS)
def test_mjx_in_float64(name, float64):
    steps, tolerance = STEPS_AND_TOLERANCE.get(name, (20, 1e-6))
    assert replay(name, "mjx", steps) < tolerance


def test_with_the_old_integrator_the_ant_does_not_drift():
    model = jaxrl.make("mo-ant").model
    data, timestep = mujoco.MjData(model), model.opt.timestep

    def move(start, rates, share):
        data.qpos, data.qvel = start[0], start[1] + share * timestep * rates[1]
        mujoco.mj_integratePos(model, data.qpos, rates[0], share * timestep)

    for step in TASKS["mo-ant"]["steps"]:
        data.ctrl = np.clip(step["action"], -1, 1)
        for _ in range(5):
            start, stages = (data.qpos.copy(), data.qvel.copy()), [np.zeros((2, model.nv))]
            for share in (0, 0.5, 0.5, 1):
                move(start, stages[-1], share)
                mujoco.mj_forward(model, data)
                stages.append(np.array([data.qvel, data.qacc]))
            move(start, np.average(stages[1:], axis=0, weights=(1, 2, 2, 1)), 1)
        np.testing.assert_allclose([*data.qpos[2:], *data.qvel], step["obs"], atol=1e-9, rtol=0)


@pytest.mark.parametrize(
    ("name", "index", "inside", "outside"),
    [
        ("mo-halfcheetah", 2, -0.87, -0.88),
        ("mo-hopper", 1, 0.41, 0.39),
        ("mo-hopper", 5, 1.57, 1.58),
        ("mo-walker2d", 1, 0.81, 0.79),
        ("mo-walker2d", 1, 1.99, 2.01),
        ("mo-walker2d", 2, -0.99, -1.01),
        ("mo-humanoid", 2, 1.01, 0.99),
        ("mo-humanoid", 2, 1.99, 2.01),
        ("mo-ant", 0, 1e6, np.inf),
    ],
)
def test_where_a_robot_falls(name, index, inside, outside):
    env = jaxrl.make(name)
    data = {"qpos": env.model.qpos0.copy(), "qvel": np.zeros(env.model.nv)}
    for value, upright in ((inside, True), (outside, False)):
        data["qpos"][index] = value
        assert env._upright(data) == upright


def test_a_fall_at_the_horizon_counts_as_both_and_nan_stays_nan():
    env = jaxrl.make("mo-halfcheetah", physics="c")
    start = env.reset(jax.random.key(0))
    tilted = start.data | {"qpos": start.data["qpos"].at[2].set(1.5)}
    state = env.step(start.replace(data=tilted, step_count=start.step_count + 499), np.zeros(6))
    assert state.terminated and state.truncated and state.reward[1] == 5
    state = env.step(start, np.full(6, np.nan))
    assert all(np.isnan(state.data[name]).all() for name in CARRIED)


def test_beside_an_accelerator_c_mujoco_gives_the_same_result(monkeypatch):
    env, controls = jaxrl.make("mo-swimmer", physics="c"), np.linspace(-1, 1, 80).reshape(40, 2)
    start = env.reset(jax.random.key(0))
    expected = [env.step(start, control).reward for control in controls]
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda row, cpu, default: default(row))
    rewards = jax.vmap(env.replace(max_steps=9).step, (None, 0))(start, controls).reward
    np.testing.assert_allclose(rewards, expected, atol=1e-6)


def test_c_mujoco_chooses_its_callback_by_where_the_program_runs(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert not jaxrl.make("mo-humanoid").calls_host
    env = jaxrl.make("mo-swimmer", physics="c", max_steps=8)
    program = jax.jit(env.step).lower(env.reset(jax.random.key(0)), np.zeros(2)).as_text()
    assert "buffer_python_cpu_callback" in program and program.count("custom_call") == 1
