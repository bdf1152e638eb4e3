"""The v5 tasks, step for step against Gymnasium and MO-Gymnasium themselves."""

import jax
import numpy as np
import pytest
from scipy import stats

import jaxrl

pytest.importorskip("mujoco", reason='needs pip install ".[mujoco]"')
pytest.importorskip("imageio", reason='needs pip install ".[dev]"')
gymnasium = pytest.importorskip("gymnasium", reason='needs pip install ".[mujoco]"')

# For each back end, the largest error after one step from the package's own state.
TOLERANCES = {"c": 1e-9, "jax": 1e-8, "mjx": 1e-6}
PHYSICS = [
    "c",
    pytest.param("jax", marks=pytest.mark.slow),
    pytest.param("mjx", marks=pytest.mark.mjx),
]
ROBOTS = {name.lower(): name for name in ("HalfCheetah", "Hopper", "Walker2d", "Swimmer", "Ant")}
NAMES = [f"{prefix}{robot}-v5" for prefix in ("", "mo-") for robot in ROBOTS]
QUICK = ("halfcheetah-v5", "hopper-v5", "mo-walker2d-v5", "mo-ant-v5")
OPTIONS = [
    ("swimmer-v5", {"forward_reward_weight": 2.5, "ctrl_cost_weight": 0.3}),
    ("halfcheetah-v5", {"exclude_current_positions_from_observation": False}),
    ("hopper-v5", {"healthy_state_range": (-3, 3), "healthy_reward": 0.5}),
    ("hopper-v5", {"healthy_z_range": (1.22, 2), "healthy_angle_range": (-1, 1)}),
    ("walker2d-v5", {"terminate_when_unhealthy": False}),
    ("ant-v5", {"include_cfrc_ext_in_observation": False, "healthy_z_range": (0.45, 0.9)}),
    ("mo-ant-v5", {"cost_objective": False, "contact_force_range": (-900, 700)}),
    ("mo-hopper-v5", {"cost_objective": False, "ctrl_cost_weight": 0.2}),
]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo logs a warning there about Gymnasium's half cheetah


def original(name, **options):
    if name.startswith("mo-"):
        package = pytest.importorskip("mo_gymnasium", reason="needs pip install mo-gymnasium")
        return package.make(name, **options)
    return gymnasium.make(f"{ROBOTS[name.removesuffix('-v5')]}-v5", **options)


def fields(theirs, like):
    return {name: np.array(getattr(theirs.unwrapped.data, name)) for name in like}


def compare(name, physics, steps, tolerance, resynchronize=True, **options):
    """Play the same actions in both, some of them out of bounds. Returns the number of falls."""
    env = jaxrl.make(name, physics=physics, max_steps=70, **options)
    theirs = original(name, max_episode_steps=70, **options)
    if physics == "jax":  # which solves for the forces exactly, where C MuJoCo may stop early
        theirs.unwrapped.model.opt.tolerance = 0
    start, random, falls = env.reset(jax.random.key(0)), np.random.default_rng(0), 0
    assert env.observation_space.shape == theirs.observation_space.shape
    np.testing.assert_array_equal(env.action_space.high, theirs.action_space.high)
    state = None
    for step in range(steps):
        if state is None or state.done:
            observation, _ = theirs.reset(seed=step)
            state = start.replace(data=fields(theirs, start.data))
            np.testing.assert_array_equal(env.observe(state), observation)
        elif resynchronize:
            state = state.replace(data=fields(theirs, start.data))
        action = random.uniform(-1.2, 1.2, env.action_space.shape)
        state = env.step(state, action)
        observation, reward, terminated, truncated, _ = theirs.step(action)
        np.testing.assert_allclose(env.observe(state), observation, tolerance, tolerance)
        # MO-Gymnasium adds up its rewards in float32.
        rounding = 1e-6 * name.startswith("mo-")
        np.testing.assert_allclose(state.reward, reward, *[tolerance + rounding] * 2)
        assert state.reward.shape == np.shape(reward)
        assert (state.terminated, state.truncated) == (terminated, truncated)
        falls += terminated
    return falls


@pytest.mark.parametrize("physics", PHYSICS)
@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n not in QUICK)) for n in NAMES]
)
def test_each_step_is_the_packages(name, physics, float64):
    if physics == "mjx" and "ant" in name:
        pytest.skip("MJX turns the friction pyramid of a steep leg otherwise than C MuJoCo does")
    falls = compare(name, physics, 300, TOLERANCES[physics])
    assert (falls > 0) == hasattr(jaxrl.make(name), "healthy_reward")


@pytest.mark.slow
@pytest.mark.parametrize("robot", ROBOTS)
def test_whole_episodes_on_c_mujoco_are_gymnasiums(robot, float64):
    compare(f"{robot}-v5", "c", 140, 1e-9, resynchronize=False)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "options"), OPTIONS)
def test_options_mean_the_same(name, options, float64):
    compare(name, "c", 150, 1e-9, **options)


@pytest.mark.parametrize("name", NAMES)
def test_defaults_are_the_packages(name):
    env, theirs = jaxrl.make(name), original(name)
    assert (env.max_steps, env.dt) == (theirs.spec.max_episode_steps, theirs.unwrapped.dt)
    ours = {"physics", "max_steps", "_class", "mass_scale", "gear_scale", "friction_scale"}
    for option in set(vars(env)) - ours:
        assert getattr(env, option) == getattr(theirs.unwrapped, f"_{option}"), option
    assert len(env.objective_names) == getattr(theirs.unwrapped, "reward_dim", 1)


@pytest.mark.slow
@pytest.mark.parametrize("robot", ROBOTS)
def test_starts_are_spread_as_gymnasiums(robot, float64):
    env, theirs = jaxrl.make(f"{robot}-v5", physics="c"), original(f"{robot}-v5")
    ours = jax.vmap(env.reset)(jax.random.split(jax.random.key(0), 500)).data
    starts = [fields(theirs, ours) for seed in range(500) if theirs.reset(seed=seed)]
    for name in ("qpos", "qvel"):
        found, expected = (
            np.ravel(values - (env.model.qpos0 if name == "qpos" else 0))
            for values in (ours[name], np.array([start[name] for start in starts]))
        )
        assert stats.ks_2samp(found, expected).pvalue > 1e-3
    theirs.reset()
    theirs.unwrapped.set_state(np.array(ours["qpos"][0]), np.array(ours["qvel"][0]))
    for name, expected in fields(theirs, set(ours) - {"qacc_warmstart"}).items():
        np.testing.assert_allclose(ours[name][0], expected, atol=1e-12)


def test_reward_weights_are_leaves():
    def reward(weight):
        env = jaxrl.make("swimmer-v5", physics="c", ctrl_cost_weight=weight, reset_noise_scale=0)
        return env.step(env.reset(jax.random.key(0)), np.array([1.0, 0.5])).reward

    free, costly = jax.jit(jax.vmap(reward))(np.array([0.0, 2.0]))
    assert free - costly == pytest.approx(2.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ctrl_cost_weight": "high"}, "ctrl_cost_weight must be a number"),
        ({"reset_noise_scale": -1}, "reset_noise_scale must be a number of at least 0"),
        ({"healthy_z_range": 0.7}, "healthy_z_range must be a pair"),
        ({"healthy_z_range": (2, 1)}, "healthy_z_range must be a pair"),
        ({"terminate_when_unhealthy": "no"}, "terminate_when_unhealthy must be one of"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(jaxrl.InputError, match=message):
        jaxrl.make("hopper-v5", **options)
