import sys

import jax
import numpy as np
import pytest
from flax import struct

import jaxrl
from jaxrl import Box, Discrete, MultiDiscrete, adapters
from tests import probes

gymnasium = pytest.importorskip("gymnasium", reason="needs gymnasium: pip install '.[adapters]'")
from gymnasium.utils.env_checker import check_env  # noqa: E402

from jaxrl.adapters import spaces  # noqa: E402

# The checker's advice on bounds and scales. Any other warning from it is an error.
pytestmark = pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized)")

VECTOR_REWARD = pytest.mark.filterwarnings("ignore:.*The reward returned by `step")
SHORT = jaxrl.make("cartpole", max_steps=3)


class Record(struct.PyTreeNode):
    field: object


@pytest.mark.parametrize(
    "env",
    [
        pytest.param(SHORT, id="cartpole"),
        pytest.param(probes.Guess(), id="masked"),
        pytest.param(probes.TradeOff(), id="continuous", marks=VECTOR_REWARD),
        pytest.param("saoe", marks=pytest.mark.slow),
        pytest.param("deep-sea-treasure", marks=[pytest.mark.slow, VECTOR_REWARD]),
    ],
)
def test_gymnasiums_checker_passes(env):
    env = jaxrl.make(env) if isinstance(env, str) else env
    # Only an env that was made from a spec is checked for determinism.
    spec = gymnasium.envs.registration.EnvSpec("Ours-v0", lambda: adapters.to_gymnasium(env))
    check_env(gymnasium.make(spec, disable_env_checker=True).unwrapped)


def test_an_episode_is_that_of_gymnasiums_own_cartpole():
    ours, theirs = adapters.to_gymnasium(SHORT), gymnasium.make("CartPole-v1", max_episode_steps=3)
    theirs.reset()
    theirs.unwrapped.state = ours.reset(seed=1)[0].astype(float)
    for action in (1, np.int64(0), 1.0):
        found, expected = ours.step(action), theirs.step(int(action))
        np.testing.assert_allclose(found[0], expected[0], atol=1e-6)
        assert found[1:] == expected[1:]
    assert found[3] is True


def test_a_mask_steers_gymnasiums_sampling():
    env = adapters.to_gymnasium(probes.Guess())
    mask = env.reset(seed=0)[1]["action_mask"]
    env.action_space.seed(0)
    assert {env.action_space.sample(mask) for _ in range(50)} == {0, 1, 2}


def test_mo_gymnasiums_wrappers_take_the_vector_rewards():
    wrappers = pytest.importorskip("mo_gymnasium.wrappers")
    action, expected = np.zeros(1), [-1, -10]
    env = wrappers.MORecordEpisodeStatistics(adapters.to_gymnasium(probes.TradeOff()))
    env = wrappers.LinearReward(env, np.array([1.0, 0.5]))
    env.reset(seed=0)
    _, reward, *_, info = env.step(action)
    assert (reward, info["episode"]["r"].tolist()) == (-6, expected)

    vector = pytest.importorskip("mo_gymnasium.wrappers.vector")
    envs = vector.MORecordEpisodeStatistics(adapters.to_gymnasium_vector(probes.TradeOff(), 2))
    envs.reset(seed=0)
    assert envs.step([action, action])[-1]["episode"]["r"].tolist() == [expected, expected]


def staggered(mode):
    """Two envs, of which only the first has just ended, and that step's result."""
    envs = adapters.to_gymnasium_vector(SHORT, 2, autoreset_mode=mode)
    first, _ = envs.reset(seed=0)
    assert first in envs.observation_space and (first[0] != first[1]).all()
    before = envs.step([0, 0])[0]
    after, _ = envs.reset(options={"reset_mask": np.array([False, True])})
    assert (before == after).all(1).tolist() == [True, False]
    envs.step([0, 0])
    expected = jax.vmap(SHORT.step)(envs.jax_state, np.array([1, 1])).physics
    result = envs.step([1, 1])
    assert [part.tolist() for part in result[1:4]] == [[1, 1], [False, False], [True, False]]
    return envs, result[0], result[-1], expected


def test_next_step_mode_spends_a_step_on_the_reset():
    envs, observation, _, expected = staggered("NextStep")
    np.testing.assert_allclose(observation, expected, atol=1e-6)
    _, reward, _, truncated, _ = envs.step([0, 0])
    assert (reward.tolist(), truncated.tolist()) == ([0, 1], [False, True])
    assert envs.jax_state.step_count.tolist() == [0, 3]


def test_same_step_mode_keeps_the_last_observation():
    envs, observation, info, expected = staggered(gymnasium.vector.AutoresetMode.SAME_STEP)
    np.testing.assert_allclose([info["final_obs"][0], observation[1]], expected, atol=1e-6)
    assert info["_final_obs"].tolist() == [True, False] and abs(observation[0]).max() <= 0.05
    assert envs.jax_state.step_count.tolist() == [0, 2]


def test_with_no_autoreset_a_finished_env_waits():
    envs, *_ = staggered("Disabled")
    assert envs.step([0, 0])[1].tolist() == [0, 1]


def test_gymnasiums_vector_wrappers_count_episodes_and_split_infos():
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(
        adapters.to_gymnasium_vector(probes.Guess(), 2)
    )
    envs = gymnasium.wrappers.vector.DictInfoToList(envs)
    cues, _ = envs.reset(seed=0)
    assert (envs.reset(seed=0)[0] == cues).all()
    info = envs.step(cues)[-1][1]
    assert (info["episode"]["r"], info["action_mask"].tolist()) == (1, [1, 1, 1, 0])


@pytest.mark.parametrize(
    "space",
    [
        Box((0, -np.inf), (0.1, 2), (3, 2)),
        Box(shape=(2,), dtype=int),
        Box(0, 1, (2,), bool),
        Discrete(3, (2, 2)),
        MultiDiscrete((2, 3), (2, 2)),
        {"a": [Discrete(2), Box(shape=())], "b": Record(Discrete(2))},
    ],
)
def test_a_converted_space_holds_converted_values(space):
    converted = spaces.convert_space(space)
    value = jax.tree.map(lambda s: np.clip(np.ones(s.shape), 0, getattr(s, "high", 1)), space)
    assert spaces.convert_value(value, converted) in converted


@pytest.mark.parametrize(
    ("space", "mask", "only"),
    [
        (Discrete(2, (2, 1)), [[[0, 1]], [[1, 0]]], [[1], [0]]),
        (MultiDiscrete((2, 3), (2, 2)), [[0, 1, 0, 0, 1], [1, 0, 0, 1, 0]], [[1, 2], [0, 1]]),
    ],
)
def test_a_mask_over_several_entries_keeps_its_meaning(space, mask, only):
    converted = spaces.convert_mask(np.array(mask, bool), space)
    assert converted in spaces.mask_space(space)
    assert spaces.convert_space(space).sample(converted).tolist() == only


def test_misuse_is_explained():
    with pytest.raises(ValueError, match=r"has 2 players.*to_pettingzoo"):
        adapters.to_gymnasium(probes.Teams())
    with pytest.raises(ValueError, match=r"as from jaxrl\.make, not 'cartpole'"):
        adapters.to_gymnasium("cartpole")
    with pytest.raises(ValueError, match="autoreset_mode must be one of 'NextStep'"):
        adapters.to_gymnasium_vector(SHORT, 2, autoreset_mode="next")
    env = adapters.to_gymnasium(SHORT)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    env.reset()
    for action, message in ((0.5, "whole numbers"), ([0, 1], r"shape \(\)"), (None, "numbers")):
        with pytest.raises(ValueError, match=message):
            env.step(action)


@pytest.mark.parametrize(
    ("library", "adapter", "extra"),
    [
        ("gymnasium", adapters.to_gymnasium, "adapters"),
        ("gymnasium", lambda env: adapters.to_gymnasium_vector(env, 2), "adapters"),
        ("pettingzoo", adapters.to_pettingzoo, "adapters"),
        ("gymnasium", adapters.from_gymnasium, "adapters"),
        ("gymnax", adapters.from_gymnax, "gymnax"),
        ("pgx", adapters.from_pgx, "pgx"),
    ],
)
def test_a_missing_extra_gives_its_install_command(monkeypatch, library, adapter, extra):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ImportError, match=rf'{library} is not .* pip install ".\[{extra}\]"'):
        adapter(SHORT)


def spec_of(name):
    def entry_point(render_mode=None, **options):
        return adapters.to_gymnasium(jaxrl.make(name, **options), render_mode)

    return gymnasium.envs.registration.EnvSpec("Ours-v0", entry_point)


def test_each_render_mode_shows_the_last_step():
    def frames(mode):
        env = gymnasium.make(spec_of("cartpole"), render_mode=mode, max_steps=3)
        env.reset(seed=0)
        observations = [env.step(0)[0] for _ in range(3)]
        assert env.render_mode == mode
        return env.render(), observations[-1]

    text, observation = frames("ansi")
    assert text.startswith("CartPole, step 3, truncated\nreward: 1.\nobservation:\n")
    shown = np.array(text.splitlines()[-1].strip("[]").split(), float)
    np.testing.assert_allclose(shown, observation, atol=1e-3)
    assert frames("ansi_list")[0][3:] == [text] and frames(None)[0] is None
    film = np.stack(frames("rgb_array_list")[0])
    assert (film.shape, film.dtype) == ((4, 320, 480, 3), np.uint8)
    assert (film[-1] == frames("rgb_array")[0]).all() and (film[-1] != film[-2]).any()
    with pytest.raises(jaxrl.InputError, match="render_mode must be one of None, 'ansi'"):
        frames("depth_array")
    with pytest.raises(jaxrl.InputError, match="Pass render_mode to to_gymnasium"):
        jaxrl.make("cartpole", render_mode="ansi")


def test_an_env_may_draw_itself():
    class Drawn(probes.Guess):
        def render(self, state):
            return np.full((2, 2, 3), state.cue, np.uint8)

    env = adapters.to_gymnasium(Drawn(), "rgb_array")
    assert (env.reset(seed=0)[0] == env.render()).all()


@pytest.mark.slow
def test_the_human_mode_fills_a_window(monkeypatch):
    pygame = pytest.importorskip("pygame")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with gymnasium.make(spec_of("cartpole"), render_mode="human") as env:
        env.reset(seed=0)
        assert pygame.display.get_surface().get_size() == (480, 320)


FORKS = pytest.mark.filterwarnings("ignore:.*fork")


def started(envs):
    """The first observations of async envs. A deadlock fails the test, and does not hang it."""
    envs.reset_async(seed=0)
    return envs.reset_wait(timeout=120)[0]


@FORKS
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "context"), [("cartpole", None), ("saoe", None), ("cartpole", "forkserver")]
)
def test_async_envs_equal_sync_ones(name, context):
    spec, options = spec_of(name), {"render_mode": "ansi"}
    alone = gymnasium.make_vec(spec, 2, "sync", **options)
    expected = alone.reset(seed=0)[0]
    envs = gymnasium.make_vec(spec, 2, "async", {"context": context}, **options)
    try:
        np.testing.assert_equal(started(envs), expected)
        alone.action_space.seed(0)
        for _ in range(60):
            actions = alone.action_space.sample()
            np.testing.assert_equal(envs.step(actions), alone.step(actions))
        assert envs.render() == alone.render()
        counts = [[x.step_count for x in each.get_attr("jax_state")] for each in (envs, alone)]
        assert counts[0] == counts[1] and max(counts[0]) < 60
    finally:
        envs.close(terminate=True)


@FORKS
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*ERROR")
def test_an_env_that_cannot_leave_a_fork_is_refused():
    class Local(probes.Guess):
        pass

    envs = gymnasium.vector.AsyncVectorEnv([lambda: adapters.to_gymnasium(Local())], context="fork")
    with pytest.raises(jaxrl.InputError, match=r"can be imported.*to_gymnasium_vector"):
        started(envs)
    envs.close(terminate=True)
