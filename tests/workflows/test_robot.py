"""Pictures of robots."""

import jax
import numpy as np
import pytest
from PIL import Image, ImageSequence

import jaxrl
from jaxrl.cli import main
from jaxrl.drawing import draw, render, scene
from jaxrl.runs import Run
from jaxrl.workflows import robot as job

mujoco = pytest.importorskip("mujoco", reason='needs pip install ".[mujoco]"')


def gliding(env, steps, speed=1.0):
    qpos = np.tile(env.model.qpos0, (steps, 1))
    qpos[:, 0] += speed * env.dt * np.arange(steps)
    return qpos


def is_robot(image):
    """The robots are redder than they are blue, unlike the floor, the sky and the captions."""
    pixels = np.asarray(image.convert("RGB"), int)
    return pixels[..., 0] > pixels[..., 2] + 5


@pytest.mark.parametrize(
    ("name", "view"),
    [
        ("halfcheetah-v5", scene.SIDE),
        ("mo-hopper", scene.SIDE),
        ("swimmer-v5", scene.TOP),
        ("ant-v5", scene.OBLIQUE),
        ("mo-humanoid", scene.OBLIQUE),
    ],
)
def test_each_pixel_shows_what_mujocos_own_ray_meets_first(name, view):
    model = jaxrl.make(name).model
    data = mujoco.MjData(model)
    data.qpos += np.random.default_rng(0).uniform(-0.6, 0.6, model.nq)
    mujoco.mj_forward(model, data)
    seen = scene.scene_of(model, data.qpos[None])
    assert seen.view == view
    window = scene.window_around([seen], 4000, 1.0)
    shape, scale = (window.height, window.width), window.pixels_per_meter
    found, expected = np.full((2, *shape), -np.inf)
    axes = render._to_pixels(seen.ends[0], seen, window)
    for axis, radius in zip(axes, seen.radii * scale, strict=True):
        box, nearness, _ = render._surface(axis, radius, shape)
        found[box] = np.maximum(found[box], nearness / scale)
    focus = seen.focus[0] + [0, 0, model.geom_pos[0, 2]]
    for row, column in np.ndindex(shape):
        eye = [(column + 0.5 - window.width / 2) / scale, window.top - (row + 0.5) / scale, 10]
        ray = focus + view.axes @ eye, -view.axes[:, 2]
        if (distance := mujoco.mj_ray(model, data, *ray, None, False, -1, None)) >= 0:
            expected[row, column] = 10 - distance
    np.testing.assert_allclose(found, expected, atol=1e-4)
    hit = np.isfinite(expected)
    assert hit.sum() > 100 and not (hit[[0, -1]].any() or hit[:, [0, -1]].any())
    assert (is_robot(render.render(seen, 0, window)) == hit).mean() > 0.93


def test_an_animation_runs_in_real_time_and_the_floor_moves_under_the_robot(tmp_path):
    env = jaxrl.make("mo-humanoid")  # its steps of 15 ms fit no GIF's clock
    draw(env, gliding(env, 200), tmp_path / "walk.GIF", start=0.3, seconds=0.9)
    with Image.open(tmp_path / "walk.GIF") as gif:
        frames = [(f.convert("RGB"), f.info["duration"]) for f in ImageSequence.Iterator(gif)]
    assert len(frames) == 21 and sum(duration for _, duration in frames[:-1]) == 900
    first, last = (np.asarray(frames[index][0]) for index in (0, -1))
    robot = is_robot(frames[0][0])
    assert robot.mean() > 0.02 and (robot == is_robot(frames[-1][0])).mean() > 0.998
    assert (first != last).any(-1).mean() > 0.3


def test_a_policy_its_states_and_their_poses_give_one_picture(tmp_path):
    env = jaxrl.make("hopper-v5", physics="c", reset_noise_scale=0, max_steps=60)

    def policy(observation, mask, key):
        return np.array([-1.0, 0.0, 0.0])

    class Acting:
        act = staticmethod(policy)

    states = [env.reset(jax.random.key(0))]
    for _ in range(60):
        states.append(env.step(states[-1], policy(None, None, None)))
    states = jax.tree.map(lambda *leaves: np.stack(leaves), *states)
    fall = np.argmax(states.done)
    assert 5 < fall < 50
    motions = Acting(), policy, states, states.data["qpos"][: fall + 1], states.data["qpos"]
    pictures = []
    for motion in motions:
        draw(env, motion, tmp_path / "strip.png", frames=3)
        pictures.append((tmp_path / "strip.png").read_bytes())
    assert pictures[0] == pictures[1] == pictures[2] == pictures[3] != pictures[4]


def test_robots_drawn_together_get_a_row_each_and_one_that_has_ended_pales(tmp_path):
    env = jaxrl.make("walker2d-v5")
    motions = {"$long$": gliding(env, 50), "short": gliding(env, 10)}
    draw(env, motions, tmp_path / "new/both.png", frames=2)
    with Image.open(tmp_path / "new/both.png") as image:
        blue = np.where(is_robot(image), np.asarray(image)[..., 2], np.nan)
    pale = [
        [np.nanmean(x) > 150 for x in np.array_split(row, 2, 1)] for row in np.array_split(blue, 2)
    ]
    assert pale == [[False, False], [False, True]]


@pytest.mark.parametrize(
    ("name", "motion", "file", "options", "message"),
    [
        ("cartpole", None, "a.gif", {}, "only robots can be drawn, and CartPole"),
        ("hopper-v5", None, "a.mp4", {}, "end in .gif or .png"),
        ("hopper-v5", None, "a.gif", {"seconds": 1e6}, "seconds must be a number from"),
        ("hopper-v5", {}, "a.gif", {}, "the number of robots must be"),
        ("hopper-v5", "runs/hopper", "a.gif", {}, "a policy, states or qpos, not a str"),
        ("hopper-v5", np.zeros((5, 11)), "a.gif", {}, r"shape \[time, 6\], not \[5, 11\]"),
        ("hopper-v5", np.full((5, 6), np.nan), "a.gif", {}, "step 0 is NaN"),
        ("hopper-v5", np.zeros((6, 6)), "a.png", {"start": 1}, "ends at 0.04 s"),
        ("hopper-v5", np.zeros((1, 6)), "file/a.png", {}, "cannot write"),
    ],
)
def test_bad_input_is_refused(name, motion, file, options, message, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(jaxrl.InputError, match=message):
        draw(jaxrl.make(name), motion, tmp_path / file, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_points_of_a_front_are_its_ends_and_then_its_middle():
    angles = np.radians([0, 5, 10, 44, 80, 90])
    returns = np.column_stack([np.sin(angles), 1000 * np.cos(angles)])
    assert job._spread(returns, 3) == [5, 3, 0]
    assert job._spread(returns, 12) == [5, 4, 3, 2, 1, 0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "rows"),
    [
        ("ppo train --env hopper-v5 --eval-episodes 2", 1),
        ("pgmorl train --env mo-swimmer-v5 --warmup-iterations 1 --weight-step 0.5", 2),
    ],
)
@pytest.mark.filterwarnings("ignore:the policy is no better")
def test_the_command_draws_a_run(command, rows, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    small = "--total-steps 16 --num-envs 2 --num-steps 8 --env-options physics c max_steps 10"
    assert main(f"{command} {small} --out run".split()) == 0
    assert main(["robot", "draw", "run", *["--points", "2"] * (rows > 1)]) == 0
    with Image.open("run/robot.png") as strip, Image.open("run/robot.gif") as animation:
        assert (np.diff(is_robot(strip).any(1).astype(int)) == 1).sum() == rows
        assert animation.n_frames > 1
    status = main(["robot", "draw", "run", "--weights", "1", "0", "--out", "fast.gif"])
    if rows > 1:
        assert status == 0 and (tmp_path / "fast.png").exists()
    else:
        assert status == 1 and "run has one policy" in capsys.readouterr().err


@pytest.mark.slow
def test_the_hoppers_preset_learns_to_hop(tmp_path):
    assert main(["ppo", "train", "--env", "hopper-v5", "--out", str(tmp_path / "run")]) == 0
    # Standing for a whole episode earns 1,000, and one lunge earns less.
    assert Run(tmp_path / "run").summary["mean_return"] > 2500
