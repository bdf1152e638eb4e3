"""PPO reaches the known answer in each kind of env."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxrl
from jaxrl.algorithms.policy import add_axis, encode, forward
from jaxrl.algorithms.ppo import PPO
from jaxrl.core.players import View
from jaxrl.networks import MLP, Recurrent
from tests import probes

KEY = jax.random.key(0)
SMALL = MLP(hidden=(16,))
QUICK = PPO(
    total_steps=15_000,
    num_envs=32,
    num_steps=4,
    num_epochs=2,
    num_minibatches=2,
    learning_rate=0.02,
    gamma=0.9,
    normalize_returns="none",
)


@jax.jit
def critic(policy, env, state):
    """Values `[seats, objectives]` of one state."""
    view = View.of(env, jax.tree.map(lambda leaf: leaf[None], state))
    return forward(policy, encode(policy, add_axis(view)), None)[1][0, 0]


def test_discrete_actions_with_a_mask_and_another_optimiser():
    env = probes.Guess()
    state, info = QUICK.train(KEY, env, SMALL, optimizer=optax.adamw)
    assert info.episode_return.max() <= 1, "the masked action was taken"
    assert info.episode_return[-1] > 0.97
    mask = env.action_mask(None)
    assert [state.policy.act(cue, mask) for cue in range(3)] == [0, 1, 2]


def test_simultaneous_players_with_multi_discrete_actions_and_a_shared_trunk():
    env = probes.Teams()
    ppo = QUICK.replace(standardize_advantages="minibatch", value_clip=0.3)
    state, info = ppo.train(KEY, env, MLP(hidden=(16,), shared_trunk=True, layer_norm=True))
    np.testing.assert_allclose(info.episode_return[-1], [2, 4], rtol=0.03)
    for cue in (0, 1):
        start = env.reset(KEY).replace(cue=jnp.asarray(cue))
        action = state.policy.act(env.observe(start), env.action_mask(start))
        assert action.tolist() == [[cue, 0], [cue, 1]]
        np.testing.assert_allclose(critic(state.policy, env, start)[:, 0], [2, 4], atol=0.1)


@pytest.mark.parametrize("normalizer", ["rewards", "targets"])
def test_continuous_actions_and_weights_that_act_on_raw_objectives(normalizer):
    env = probes.TradeOff()
    ppo = QUICK.replace(
        total_steps=30_000, normalize_observations=True, normalize_returns=normalizer
    )
    weights = jnp.array([[1.0, 0.0], [0.9, 0.1], [0.5, 0.5]])

    def best_action(weights):
        policy = ppo.replace(weights=weights).train(KEY, env, SMALL)[0].policy
        return policy.act(jnp.array([100.0]))[0], policy.observation_moments[0].mean[0]

    actions, observed = jax.jit(jax.vmap(best_action))(weights)
    np.testing.assert_allclose(actions, [1, -0.1 / 1.9, -4.5 / 5.5], atol=0.1)
    np.testing.assert_allclose(observed, 100, atol=0.05)


@pytest.mark.parametrize("num_steps", [4, None], ids=["with resets", "whole episodes"])
def test_truncation_is_bootstrapped_and_termination_is_not(num_steps):
    """Also sweeps the env, the seed and a hyperparameter at once."""

    def value(terminates, gamma, key):
        env = probes.Endless(terminates)
        ppo = QUICK.replace(num_steps=num_steps, gamma=gamma)
        state, info = ppo.train(key, env, SMALL)
        return critic(state.policy, env, env.reset(key))[0, 0], info

    values, info = jax.jit(jax.vmap(value))(
        jnp.array([False, False, True]), jnp.array([0.5, 0.75, 0.5]), jax.random.split(KEY, 3)
    )
    np.testing.assert_allclose(values, [2, 4, 1], rtol=0.03)
    np.testing.assert_array_equal(info.episode_return[:, -1], [3, 3, 1])
    np.testing.assert_array_equal(info.env_steps[:, -1], [128] * 3 if num_steps else [96, 96, 32])


def test_memory_lasts_across_rollouts_and_not_across_episodes():
    env = probes.Recall()
    network = Recurrent("lstm", 8, MLP(hidden=(8,), shared_trunk=True))
    state, info = QUICK.replace(total_steps=30_000).train(KEY, env, network)
    assert info.episode_return[-1] > 0.97
    for cue in (0, 1):
        memory = None
        for seen in (2.0 * cue - 1, 0.0, 0.0):
            memory, action = state.policy.act_with_memory(memory, jnp.array([seen]))
        assert action == cue
    with pytest.raises(ValueError, match="recurrent"):
        state.policy.act(jnp.zeros(1))


def test_turn_based_self_play_solves_nim():
    env = probes.Nim()
    state, _ = QUICK.replace(total_steps=30_000).train(KEY, env, SMALL)
    starts = [env.reset(KEY).replace(stones=jnp.asarray(stones)) for stones in range(1, 6)]
    moves = [1 + state.policy.act(env.observe(s), env.action_mask(s)) for s in starts]
    assert moves[:2] + moves[3:] == [1, 2, 1, 2]
    values = [critic(state.policy, env, start)[0, 0] for start in starts]
    np.testing.assert_allclose(values, [1, 1, -0.9, 0.81, 0.81], atol=0.05)


@pytest.mark.slow
def test_turn_based_players_have_memories_of_their_own():
    env = probes.PrivateRecall()
    ppo = QUICK.replace(total_steps=30_000, num_steps=None)
    state, _ = ppo.train(KEY, env, Recurrent("gru", 8, MLP(hidden=(8,))))
    returns = jaxrl.evaluate(env, state.policy.replace(greedy=True), KEY, num_episodes=2000)
    assert returns[:, 0].min() == 1
    assert float(returns[:, 1].mean()) == pytest.approx(0.5, abs=0.045)
