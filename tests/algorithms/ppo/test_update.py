"""Exact answers for single updates."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import jaxrl
from jaxrl.algorithms.ppo import PPO, Experience
from jaxrl.algorithms.ppo.advantages import generalized_advantages
from jaxrl.algorithms.ppo.optimize import _minibatches
from jaxrl.core.moments import Moments
from jaxrl.core.players import View
from jaxrl.networks import MLP, Recurrent
from tests import probes

KEY = jax.random.key(0)
RECORDED = json.loads((probes.DATA / "ppo" / "pgmorl_update.json").read_text())
INPUTS, OUTPUTS = RECORDED["inputs"], RECORDED["outputs"]


class ScriptedBox(jaxrl.Box):
    """Its noise makes the first policy take the recorded actions."""

    def noise(self, key, batch_shape=()):
        features, layers = np.array(OUTPUTS["obs_normalised"])[:-1], INPUTS["params"]
        for name in ("actor1", "actor2"):
            features = np.tanh(features @ layers[name]["kernel"])
        return jnp.asarray(INPUTS["actions"] - features @ layers["mean"]["kernel"])[:, :, None]


class Cursor(jaxrl.State):
    time: jax.Array
    column: jax.Array


class Scripted(jaxrl.Env):
    """Plays back the recorded rollout."""

    num_objectives = 2
    observation_space = jaxrl.Box(shape=(3,))
    action_space = ScriptedBox(shape=(2,))
    max_steps = 99

    def _reset(self, key):
        return Cursor(jnp.asarray(0), jnp.asarray(0))

    def _step(self, state, action):
        row = {name: jnp.asarray(INPUTS[name])[state.time, state.column] for name in FIELDS}
        reward, terminated, truncated = row.values()
        return state.replace(
            time=state.time + 1, reward=reward, terminated=terminated, truncated=truncated
        )

    def _observe(self, state):
        return jnp.asarray(INPUTS["obs"])[state.time, state.column]


FIELDS = ("rewards", "terminated", "truncated")


def as_flax(recorded):
    layer = {
        name: {part: jnp.asarray(array) for part, array in content.items()}
        for name, content in recorded.items()
        if name != "log_std"
    }
    trunk = {f"{side}_0": {"own": layer[f"{side}1"]} for side in ("actor", "critic")}
    trunk |= {f"{side}_1": layer[f"{side}2"] for side in ("actor", "critic")}
    log_std = jnp.asarray(recorded["log_std"])
    return {"trunk": trunk, "action": layer["mean"], "value": layer["value"], "log_std": log_std}


def test_pgmorls_update_is_a_setting_of_this_one(float64, monkeypatch):
    def restart(done, fresh, old):
        return old.replace(terminated=fresh.terminated, truncated=fresh.truncated)

    # The script runs on through resets, so a reset only lowers the flags.
    monkeypatch.setattr("jaxrl.core.rollouts.select", restart)
    ppo = PPO(
        num_envs=2,
        num_steps=12,
        num_epochs=10,
        num_minibatches=1,
        learning_rate=0.01,
        learning_rate_decay=0.0,
        gamma=0.995,
        value_clip=0.2,
        weights=(0.3, 0.7),
        truncation="zero",
        normalize_observations=True,
        normalize_returns="rewards",
    )
    env = Scripted()
    state = ppo.init(KEY, env, MLP(hidden=(4, 4)))
    moments = Moments.start((3,)).absorb(jnp.asarray(INPUTS["obs"][0]), jnp.ones(2, bool))
    starts = state.episodes.state.replace(column=jnp.arange(2))
    state = state.replace(
        policy=state.policy.replace(
            params=as_flax(INPUTS["params"]), observation_moments=(moments,)
        ),
        episodes=state.episodes.replace(state=starts),
    )

    def close(actual, expected):
        np.testing.assert_allclose(np.squeeze(actual), expected, atol=1e-8, rtol=0)

    state, data = ppo.collect(state, env)
    close(data.view.observation, OUTPUTS["obs_normalised"][:-1])
    close(data.action, INPUTS["actions"])
    close(data.log_prob, OUTPUTS["log_probs"])
    close(data.value, OUTPUTS["values"][:-1])
    close(data.next_value[-1], OUTPUTS["values"][-1])
    close(jax.jit(PPO._samples)(ppo, state, data)[1].target, OUTPUTS["returns"])

    state, info = ppo.update(state, data)
    statistics = {"ob_rms": state.policy.observation_moments[0], "obj_rms": state.return_moments}
    for name, moments in statistics.items():
        close(moments.mean, OUTPUTS[name]["mean"])
        close(moments.variance, OUTPUTS[name]["var"])
        close(moments.count, OUTPUTS[name]["count"])
    close(info.value_loss, OUTPUTS["mean_value_loss"])
    close(info.policy_loss, OUTPUTS["mean_policy_loss"])
    jax.tree.map(close, state.policy.params, as_flax(OUTPUTS["params"]))


def experience(
    reward, value, mover=None, next_value=0.0, terminated=(), truncated=(), next_mover=0
):
    """One env and objective; `reward` is `[time, players]`, and endings are lists of times."""
    reward, time = np.array(reward, float), np.arange(len(reward))
    players = np.arange(reward.shape[1])
    to_move = np.array(mover or [0] * len(time))[:, None, None] == players
    no = np.zeros((len(time), 1), bool)
    value = np.array(value, float).reshape(-1, 1, 1, 1)
    return Experience(
        view=View(None, None, to_move, no, no),
        action=None,
        log_prob=None,
        value=value,
        next_value=np.full_like(value, next_value),
        next_to_move=np.broadcast_to(players == next_mover, to_move.shape),
        reward=reward[:, None, :, None],
        terminated=np.isin(time, terminated)[:, None],
        truncated=np.isin(time, truncated)[:, None],
        memory=None,
    )


@pytest.mark.parametrize(
    ("ending", "bootstrap", "expected"),
    [
        ({}, True, [1 + 0.25 * (3 + 0.25 * 4), 3 + 0.25 * 4, 4]),
        ({"terminated": [1]}, True, [1 + 0.25 * 0, 0, 4]),
        ({"truncated": [1]}, True, [1 + 0.25 * 4, 4, 4]),
        ({"truncated": [1]}, False, [1, 0, 4]),
        ({"truncated": [1], "terminated": [1]}, True, [1, 0, 4]),
    ],
)
def test_advantages_at_each_kind_of_ending(ending, bootstrap, expected):
    data = experience([[1], [2], [6]], [1, 2, 6], next_value=8, **ending)
    advantages = generalized_advantages(data, 0.5, 0.5, bootstrap)
    np.testing.assert_allclose(advantages.ravel(), expected)


def test_a_players_advantage_spans_the_moves_of_others():
    data = experience([[1, 0], [2, 10], [0, 20]], [1, 5, 3], mover=[0, 1, 0], terminated=[2])
    last, middle = 0 - 3, 10 + 0.5 * 20 - 5
    first = 1 + 0.5 * 2 + 0.25 * (3 + 0.5 * last) - 1
    advantages = generalized_advantages(data, 0.5, 0.5, True)
    np.testing.assert_allclose(advantages.ravel(), [first, middle, last])


def test_a_waiting_players_last_move_is_not_judged_by_anothers_value():
    data = experience([[1, 0], [2, 10]], [1, 5], mover=[0, 1], next_value=8, next_mover=0)
    advantages = generalized_advantages(data, 0.5, 0.5, True)
    np.testing.assert_allclose(advantages.ravel(), [1 + 0.5 * 2 + 0.25 * 8 - 1, 0])


def test_qlibs_targets_are_returns_over_their_earlier_deviation():
    ppo = PPO(
        num_envs=1, num_steps=3, num_minibatches=1, gamma=1.0, lam=1.0, normalize_returns="targets"
    )
    state = jax.eval_shape(lambda: ppo.init(KEY, probes.Endless()))
    state = state.replace(
        return_moments=Moments(jnp.array([3.0]), jnp.array([4.0]), jnp.array(3.0))
    )
    data = experience([[1], [2], [6]], [1, 2, 0.5], terminated=[2])
    state, samples = ppo._samples(state, data)
    np.testing.assert_allclose(samples.target.ravel(), np.array([9, 8, 6]) / 2, rtol=1e-6)
    np.testing.assert_allclose(samples.advantage.ravel(), [9 - 2, 8 - 4, 6 - 1], rtol=1e-6)
    pooled = np.array([3 - 6**0.5, 3, 3 + 6**0.5, 9, 8, 6])
    np.testing.assert_allclose(state.return_moments.variance, [pooled.var()], rtol=1e-6)


@pytest.fixture(scope="module")
def collected():
    ppo = PPO(total_steps=10 * 24, num_envs=8, num_steps=3, num_epochs=1, num_minibatches=2)
    env = probes.Recall()
    return ppo, env, *ppo.collect(ppo.init(KEY, env, MLP(hidden=(4,)), optax.sgd), env)


def test_the_rate_decays_by_the_supplied_iteration(collected):
    ppo, _, state, data = collected
    ppo = ppo.replace(learning_rate=1e-3, learning_rate_decay=0.5, max_grad_norm=1e-3)
    for iteration, rate in [(0, 1e-3), (4, 8e-4), (10, 5e-4), (30, 0)]:
        after, info = ppo.update(state, data, iteration)
        assert float(info.learning_rate) == pytest.approx(rate)
        moved = after.policy.params["value"]["bias"] - state.policy.params["value"]["bias"]
        assert 0 < abs(moved[0]) <= 2 * rate * 1e-3 if rate else moved[0] == 0
        assert after.iteration == 1


def test_minibatch_standardising_centres_each_minibatch(collected):
    """With ratios of 1 the policy loss is minus the mean advantage."""
    ppo, _, state, data = collected
    data = data.replace(reward=data.reward + 5)
    ppo = ppo.replace(learning_rate=0.0, num_minibatches=5)  # leaves 4 of the 24 steps out
    losses = {
        scope: abs(ppo.replace(standardize_advantages=scope).update(state, data)[1].policy_loss)
        for scope in ("minibatch", "rollout")
    }
    assert losses["minibatch"] < 1e-6 < 1e-3 < losses["rollout"]


def test_restart_keeps_the_learner_and_drops_the_episodes(collected):
    ppo, env, state, _ = collected
    under_way = state.episodes.replace(total_reward=state.episodes.total_reward + 1)
    fresh = ppo.restart(state.replace(episodes=under_way), env)
    assert not fresh.episodes.total_reward.any()
    assert (fresh.episodes.state.cue != state.episodes.state.cue).any()
    jax.tree.map(np.testing.assert_array_equal, fresh.policy.params, state.policy.params)


def test_a_policy_names_the_observation_that_it_needs(collected):
    with pytest.raises(ValueError, match=r"shape \[\(1,\)\], not \[\(4,\)\]"):
        collected[2].policy.act(jnp.zeros(4))


@given(
    rows=arrays(np.float32, (3, 4, 2), elements=st.floats(-100, 100, width=32)),
    live=arrays(bool, (3, 4), fill=st.nothing()),
)
def test_moments_pool_exactly_the_live_rows(rows, live):
    live[0, 0] = True
    moments = Moments.start((2,)).replace(count=jnp.zeros(()))
    for batch, flags in zip(rows, live, strict=True):
        moments = jax.jit(Moments.absorb)(moments, batch, flags)
    np.testing.assert_allclose(moments.mean, rows[live].mean(0), atol=1e-3)
    np.testing.assert_allclose(moments.variance, rows[live].var(0), atol=1e-2, rtol=1e-4)


@pytest.mark.parametrize("count", [1, 8, 11])
def test_each_epoch_is_a_fair_shuffle(count):
    order = np.asarray(jax.jit(_minibatches, static_argnums=(1, 2, 3))(KEY, count, 4000, 1))
    assert (np.sort(order) == np.arange(count)).all()
    np.testing.assert_allclose(
        (order[..., None] == np.arange(count)).mean(0), 1 / count, atol=0.025
    )


@pytest.mark.parametrize(
    ("settings", "network", "message"),
    [
        ({"num_envs": 0}, None, "num_envs must be a whole number of at least 1"),
        ({"total_steps": 1e5}, None, "total_steps must be a whole number"),
        ({"total_steps": 10**14}, None, "the number of updates must be"),
        ({"gamma": 1.5}, None, "gamma must be a number from 0.0 to 1"),
        ({"learning_rate": float("nan")}, None, "learning_rate must be a number"),
        ({"truncation": "drop"}, None, "truncation must be one of"),
        ({"weights": (1.0, 2.0)}, None, "weights needs 1 number"),
        ({"num_envs": 2}, Recurrent(), "4 minibatches exceed a rollout's 2 envs"),
        ({}, MLP(hidden=()), "hidden must be"),
        ({}, Recurrent(cell="rnn"), "cell must be one of"),
    ],
)
def test_bad_settings_are_refused(settings, network, message):
    with pytest.raises(ValueError, match=message):
        PPO(**settings).init(KEY, probes.Endless(), network)


def test_a_ready_made_optimiser_is_refused_with_advice():
    with pytest.raises(ValueError, match="function of the learning rate"):
        PPO().init(KEY, probes.Endless(), optimizer=optax.adam(1e-3))


def test_players_who_all_see_the_same_keep_their_own_rewards():
    class Commons(probes.Endless):
        num_players = 3
        observation_space = jaxrl.Box(shape=(1, 1))
        action_space = jaxrl.Box(-1, 1, (3,))

        def _step(self, state, action):
            return state.replace(reward=jnp.arange(1.0, 4), terminated=True)

        def _observe(self, state):
            return jnp.ones((1, 1))

    ppo = PPO(num_envs=1, num_steps=1, num_minibatches=1, normalize_returns="none")

    @jax.jit
    def targets(env):
        state = ppo.init(KEY, env, Recurrent("gru", 2, MLP(hidden=(2,), shared_trunk=True)))
        return ppo._samples(*ppo.collect(state, env))[1].target

    np.testing.assert_allclose(targets(Commons()).ravel(), [1, 2, 3], rtol=1e-5)
