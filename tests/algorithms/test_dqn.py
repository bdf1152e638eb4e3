"""Double DQN on envs whose best policies and values are known."""

import jax
import numpy as np
import pytest

import jaxrl
from jaxrl.algorithms.dqn import DQN
from jaxrl.networks import MLP, Recurrent
from tests import probes

KEY = jax.random.key(0)
SHORT = DQN(total_steps=25_600, buffer_size=4000, batch_size=64, learning_rate=3e-3)


def test_it_names_the_cue_and_never_takes_the_masked_decoy():
    state, info = SHORT.train(KEY, probes.Guess(), MLP((16,)))
    assert info.episode_return.max() <= 1
    assert (jaxrl.evaluate(probes.Guess(), state.policy, KEY) == 1).all()


@pytest.mark.slow
def test_a_recurrent_network_remembers():
    env = probes.Recall()
    state, _ = SHORT.replace(num_steps=None).train(KEY, env, Recurrent(memory_size=16))
    assert (jaxrl.evaluate(env, state.policy, KEY) == 1).all()


@pytest.mark.slow
def test_self_play_solves_nim():
    env = probes.Nim()
    policy = SHORT.replace(total_steps=100_000).train(KEY, env)[0].policy
    played = jaxrl.rollout(env, policy, KEY, num_envs=100)
    first = played.active[0].argmax(-1)
    pile = played.observation[0].reshape(100)
    won = played.reward.sum(0)[np.arange(100), first, 0] > 0
    np.testing.assert_array_equal(won, pile % 3 != 0)


@pytest.mark.slow
def test_defaults_solve_cartpole():
    env = jaxrl.make("cartpole")
    assert jaxrl.evaluate(env, DQN().train(KEY, env)[0].policy, KEY).mean() >= 400
