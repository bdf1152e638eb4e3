import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl.algorithms.ppo import PPO
from jaxrl.envs import registry
from jaxrl.runs import Run, checkpoints
from jaxrl.workflows import ppo
from tests import probes


class Tiny(nn.Module):
    @nn.compact
    def __call__(self, observation):
        features = nn.tanh(nn.Dense(4)(observation))
        return features, features


class Fragile(probes.TradeOff):
    """Its reward turns NaN for an observation beyond `limit`."""

    limit: float = 1e9

    def _step(self, state, action):
        state = super()._step(state, action)
        return state.replace(reward=jnp.where(state.cue > self.limit, jnp.nan, state.reward))


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_registered", {"fragile": Fragile})
    settings = PPO(
        total_steps=6400,
        num_steps=2,
        learning_rate=0.02,
        weights=(1, 0),
        normalize_observations=True,
    )
    return ppo.TrainConfig(env="fragile", out=tmp_path, ppo=settings, progress=False)


def test_a_users_env_and_network_train_save_and_load(config):
    run = ppo.train(config, Tiny())
    assert run.summary["mean_return"] == pytest.approx(run.summary["returns"][0][0], rel=1e-5)
    assert run.summary["mean_return"] > -0.2
    with pytest.raises(ValueError, match=r"class Tiny.*network="):
        jaxrl.load_policy(run)
    policy = jaxrl.load_policy(run, Tiny())
    assert float(policy.observation_moments[0].mean[0]) == pytest.approx(100, abs=0.1)
    assert float(policy.act(jnp.array([100.0]))[0]) == pytest.approx(1, abs=0.2)
    assert abs(policy.act(jnp.array([100.0]), key=jax.random.key(1))) <= 3

    before = (run.path / "summary.json").read_text()
    with pytest.raises(ValueError, match="already holds a run"):
        ppo.train(config, Tiny())
    assert (jaxrl.resume(run).path / "summary.json").read_text() == before


def test_a_non_finite_loss_stops_the_run_and_keeps_a_usable_policy(config):
    config = dataclasses.replace(config, env_options={"limit": 103.0})
    with pytest.raises(FloatingPointError, match="keeps the last good checkpoint"):
        ppo.train(config, Tiny())
    run = Run(config.out)
    assert not run.finished
    assert checkpoints.saved_chunks(run)[-1] == len(run.metrics) > 0
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(jaxrl.load_policy(run, Tiny())))
