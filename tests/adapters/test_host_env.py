"""`from_gymnasium`, against the same envs stepped directly."""

import functools
import itertools
import pickle

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxrl
from jaxrl import Box, Discrete, MultiDiscrete
from jaxrl.adapters import from_gymnasium
from jaxrl.algorithms.pgmorl import PGMORL
from jaxrl.algorithms.ppo import PPO
from jaxrl.networks import MLP
from jaxrl.testing import check_env

gymnasium = pytest.importorskip("gymnasium", reason="needs gymnasium: pip install '.[adapters]'")
spaces = gymnasium.spaces

KEY = jax.random.key(0)
# JAX turns whatever a callback raises into an error of its own, and keeps the message.
FROM_CALLBACK = jax.errors.JaxRuntimeError, ValueError
MO_ADVICE = pytest.mark.filterwarnings("ignore:.*precision lowered")


class Walk(gymnasium.Env):
    """A noisy walk that never ends by itself, and counts what is asked of it."""

    observation_space, action_space = spaces.Box(-9, 9, (1,)), spaces.Discrete(2)
    resets = steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.resets += 1
        self.place = self.np_random.normal(size=1)
        return self.place, {}

    def step(self, action):
        self.steps += 1
        self.place = self.place + action + self.np_random.normal()
        return self.place, float(action), False, False, {}


class Echo(gymnasium.Env):
    """Shows a fixed observation, and keeps each action, which must be within its space."""

    def __init__(self, action_space=Walk.action_space, space=Walk.action_space, shown=0, reward=0):
        self.action_space, self.observation_space = action_space, space
        self.shown, self.reward, self.taken = shown, reward, None

    def reset(self, *, seed=None, options=None):
        return self.shown, {}

    def step(self, action):
        assert action in self.action_space
        self.taken = action
        return self.shown, self.reward, True, False, {}


def total(env, counter):
    return sum(getattr(copy, counter) for copy in env.episodes.copies.all)


def flat(observation):
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(observation)])


@pytest.mark.parametrize(
    "name",
    [
        "CartPole-v1",
        pytest.param("Pendulum-v1", marks=pytest.mark.slow),
        pytest.param("FrozenLake-v1", marks=pytest.mark.slow),
        pytest.param("Blackjack-v1", marks=pytest.mark.slow),
        pytest.param("Taxi-v4", marks=pytest.mark.slow),
        pytest.param("mo_gymnasium:fruit-tree-v0", marks=[pytest.mark.slow, MO_ADVICE]),
    ],
)
def test_a_batched_rollout_has_gymnasiums_own_episodes(name):
    if ":" in name:
        pytest.importorskip("mo_gymnasium")
    env = from_gymnasium(name, max_steps=15)
    rows = jax.device_get(jaxrl.rollout(env, None, KEY, num_envs=3, num_steps=40))
    theirs = gymnasium.make(name, max_episode_steps=15, disable_env_checker=True)
    for column, time in itertools.product(range(3), range(40)):
        here = functools.partial(jax.tree.map, lambda leaf, at=(time, column): leaf[at])
        state, action = here(rows.state), rows.action[time, column, 0]
        if state.step_count == 1:
            observation, info = theirs.reset(seed=int(state.seed))
        assert_allclose(flat(here(rows.observation)), flat(observation), 1e-6)
        assert env.restricts_actions == ("action_mask" in info)
        if env.restricts_actions:
            assert_array_equal(rows.mask[time, column, 0], info["action_mask"])
        observation, reward, terminated, truncated, info = theirs.step(action[()])
        assert_allclose(state.reward, reward, 1e-6)
        assert (state.terminated, state.truncated) == (terminated, truncated and not terminated)
    starts = rows.state.seed[rows.state.step_count == 1]
    assert len(set(starts)) == len(starts) >= 9


@pytest.mark.slow
def test_it_keeps_the_contract():
    check_env(from_gymnasium("CartPole-v1", max_steps=12))


def test_a_rollout_asks_for_no_step_or_reset_that_it_does_not_use():
    env = from_gymnasium(Walk, max_steps=5)
    first, second = map(env.reset, jax.random.split(KEY))
    staggered = jax.tree.map(lambda *leaves: np.stack(leaves), first, env.step(second, 0))
    steps, resets = total(env, "steps"), total(env, "resets")
    assert jaxrl.rollout(env, None, KEY, num_steps=20, state=staggered).state.done.sum() == 8
    assert (total(env, "steps") - steps, total(env, "resets") - resets) == (40, 8)


def test_any_state_can_be_stepped_again_and_by_a_copy_of_the_env():
    env = from_gymnasium(Walk, max_steps=5)
    state = env.step(env.step(env.reset(KEY), 1), 0)
    left, right, again = (env.step(state, action).observation for action in (0, 1, 0))
    assert left == again and right == pytest.approx(left + 1)
    assert pickle.loads(pickle.dumps(env)).step(state, 0).observation == left


def test_abandoned_episodes_do_not_pile_up():
    env = from_gymnasium(Walk, max_steps=5)
    first, *_ = jax.block_until_ready([env.reset(key) for key in jax.random.split(KEY, 50)])
    assert len(env.episodes.copies.all) == 4
    theirs = Walk()
    theirs.reset(seed=int(first.seed))
    assert_allclose(env.step(first, 1).observation, theirs.step(1)[0], 1e-6)


def test_an_env_that_ignores_its_seed_goes_forward_but_never_back():
    def make():
        return gymnasium.wrappers.NormalizeObservation(Walk())

    with pytest.warns(UserWarning, match="Walk gives different episodes.*resuming"):
        env = from_gymnasium(make, max_steps=5)
    state = env.step(env.reset(KEY), 1)
    assert env.step(state, 1).reward == 1
    with pytest.raises(FROM_CALLBACK, match=r"cannot go back.*self\.np_random"):
        jax.block_until_ready(env.step(state, 1))


def test_a_gradient_through_a_step_is_refused():
    env = from_gymnasium("Pendulum-v1")
    state = jax.eval_shape(env.reset, KEY)
    slope = jax.grad(lambda action, state: env.step(state, action).reward)
    with pytest.raises(jaxrl.InputError, match="steps on the host, so it has no gradient"):
        jax.eval_shape(slope, jnp.zeros(1), state)


@pytest.mark.parametrize(
    ("theirs", "ours", "action", "taken"),
    [
        (spaces.Discrete(3, start=-1), Discrete(3), 0, -1),
        (spaces.MultiDiscrete([2, 3], start=[5, 0]), MultiDiscrete((2, 3)), [1, 7], [6, 2]),
        (spaces.MultiBinary(2), Discrete(2, (2,)), [0, 1], [0, 1]),
        (spaces.Box(0, 9, (1,), int), Box(0, 9, (1,)), [2.6], [3]),
        (spaces.Box(16, 28, (2,)), Box(16, 28, (2,)), [0.0, 20.5], [16, 20.5]),
        (spaces.Box(0, 0.1, (), float), Box(0, 0.1, ()), 0.1, 0.1),
        (
            spaces.Box(0, np.float32([[1], [2]])),
            Box((0, 0), (1, 2)),
            [0.5, 1.5],
            [[0.5], [1.5]],
        ),
    ],
)
def test_the_env_gets_an_action_of_its_own_space(theirs, ours, action, taken):
    env = from_gymnasium(functools.partial(Echo, theirs), max_steps=1)
    assert env.action_space == ours
    for copy in env.episodes.copies.all:
        copy.taken = None
    assert env.step(env.reset(KEY), np.array(action)).terminated
    (found,) = (copy.taken for copy in env.episodes.copies.all if copy.taken is not None)
    assert_array_equal(found, taken)


def test_a_nested_observation_keeps_its_names_and_counts_from_zero():
    inner = spaces.Tuple([spaces.Discrete(3, start=10), spaces.MultiBinary(2)])
    space = spaces.Dict([("z", spaces.Box(0, 255, (1,), np.uint8)), ("a", inner)])
    shown = {"z": np.uint8([200]), "a": (12, np.int8([1, 0]))}
    env = from_gymnasium(lambda: Echo(space=space, shown=shown))
    assert env.observation_space == {
        "z": Box(shape=(1,)),
        "a": (Discrete(3), Box(0, 1, (2,), bool)),
    }
    found = jax.tree.map(lambda leaf: leaf.tolist(), env.observe(env.reset(KEY)))
    assert found == {"z": [200.0], "a": (2, [True, False])}


def test_the_time_limit_is_the_shortest_declared():
    def limited():
        return gymnasium.wrappers.TimeLimit(gymnasium.make("CartPole-v1"), 7)

    limits = [from_gymnasium(make).max_steps for make in ("CartPole-v1", limited, Walk)]
    assert limits == [500, 7, 1000]


@pytest.mark.slow
def test_an_episode_that_is_cut_at_a_guessed_limit_gives_a_warning():
    with pytest.warns(UserWarning, match=r"cut at 1000 steps.*max_steps="):
        returns = jaxrl.evaluate(from_gymnasium(Walk), lambda *_: 1, KEY, num_episodes=1).tolist()
    assert returns == [1000]


def test_an_env_is_known_by_its_id_and_options():
    light = from_gymnasium(lambda: gymnasium.make("Pendulum-v1", g=2.0, render_mode="rgb_array"))
    sources = light.source, from_gymnasium("Pendulum-v1").source, from_gymnasium(Walk).source
    assert sources == ("Pendulum-v1 g=2.0", "Pendulum-v1", "Walk")


@MO_ADVICE
def test_mo_gymnasium_brings_its_objectives_and_front():
    mo_gymnasium = pytest.importorskip("mo_gymnasium")
    tree = from_gymnasium("mo_gymnasium:fruit-tree-v0")
    assert (tree.num_objectives, tree.reference_point) == (6, (0,) * 6)
    assert_allclose(np.linalg.norm(tree.known_front(), axis=1), np.full(64, 10), 1e-5)

    name, names = "deep-sea-treasure-v0", ("treasure", "time")
    assert from_gymnasium(name).reference_point is None  # its time is a cost
    sea = from_gymnasium(name, reference_point=[0, -25], objective_names=np.array(names))
    assert (sea.reference_point, sea.objective_names) == ((0, -25), names)
    exact = jaxrl.make("deep-sea-treasure").exact_front()
    assert_allclose(np.sort(sea.known_front(), 0), np.sort(exact, 0), 1e-6)

    linear = from_gymnasium(lambda: mo_gymnasium.wrappers.LinearReward(mo_gymnasium.make(name)))
    assert (linear.num_objectives, linear.known_front()) == (1, None)


@pytest.mark.slow
def test_ppo_learns_the_better_action():
    ppo = PPO(total_steps=6400, num_envs=16, num_steps=None, num_epochs=2, learning_rate=0.02)
    info = ppo.train(KEY, from_gymnasium(Walk, max_steps=5), MLP((8,)))[1]
    assert info.episode_return[0] < 3.5 and info.episode_return[-1] > 4.8  # of at most 5


@pytest.mark.slow
def test_training_goes_on_exactly_in_a_new_env():
    env, ppo = from_gymnasium(Walk, max_steps=5), PPO(num_envs=4, num_steps=8, num_epochs=1)
    midway = ppo.step(ppo.init(KEY, env, MLP((8,))), env)[0]
    expected = ppo.step(midway, env)[0].policy.params
    found = ppo.step(midway, from_gymnasium(Walk, max_steps=5))[0].policy.params
    chex.assert_trees_all_equal(found, expected)


@pytest.mark.slow
def test_pgmorl_finds_both_ends_of_a_front():
    class Split(Walk):
        def step(self, action):
            return super().step(action)[0], np.array([action, 1 - action]), False, False, {}

    ppo = PPO(total_steps=1920, num_envs=8, num_steps=8, num_epochs=2, learning_rate=0.02)
    pgmorl = PGMORL(ppo=ppo, warmup_iterations=20, generation_iterations=5, weight_step=0.5)
    env = from_gymnasium(Split, max_steps=3, reference_point=(-1, -1))
    front = pgmorl.front(pgmorl.train(KEY, env)[0])
    assert_allclose(front.returns.max(0), [3, 3])
    assert_allclose(front.returns.sum(1), 3)


SAME = Walk()


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize(
    ("make_env", "options", "message"),
    [
        (SAME, {}, "many copies of the env, so it takes an id, or a function"),
        (3, {}, "takes an id, or a function .* not 3"),
        (lambda: SAME, {}, "a new env each time"),
        (lambda: None, {}, "must return a gymnasium.Env, not None"),
        (lambda: gymnasium.make_vec("CartPole-v1", 2), {}, "jaxrl does the batching"),
        ("CartPol-v1", {}, r"Did you mean: `CartPole`.*mo_gymnasium:"),
        ("Pendulum-v0", {}, "use `Pendulum-v1` instead.$"),
        (lambda: Echo(space=spaces.Text(3)), {}, "Text has no fixed shape.*FilterObservation"),
        (lambda: Echo(spaces.Tuple([SAME.action_space])), {}, "not Tuple.*TransformAction"),
        (lambda: Echo(shown=[0, 1]), {}, r"declares Discrete\(2\), but shows the shape \(2,\)"),
        (lambda: Echo(reward=np.eye(2)), {}, "a number or a vector"),
        (Walk, {"max_steps": 0}, "max_steps"),
        (Walk, {"max_steps": 10**7}, "max_steps"),
        (Walk, {"reference_point": (0, 0)}, "reference_point needs 1 numbers"),
        (Walk, {"objective_names": ("a", "b")}, "objective_names needs 1 names"),
    ],
)
def test_misuse_is_explained(make_env, options, message):
    with pytest.raises(jaxrl.InputError, match=message):
        from_gymnasium(make_env, **options)


@pytest.mark.parametrize("use", [check_env, lambda env: jaxrl.evaluate(env, None, KEY)])
def test_a_bare_gymnasium_env_is_sent_to_its_adapter(use):
    with pytest.raises((jaxrl.InputError, AssertionError), match=r"CartPoleEnv .*from_gymnasium"):
        use(gymnasium.make("CartPole-v1"))
