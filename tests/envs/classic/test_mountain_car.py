import jax
import numpy as np
import pytest

import jaxrl


def test_matches_gymnasium(float64):
    gymnasium = pytest.importorskip("gymnasium", reason="needs gymnasium: pip install '.[dev]'")
    theirs, env = gymnasium.make("MountainCar-v0"), jaxrl.make("mountaincar")
    theirs.reset(seed=0)
    random, rows = np.random.default_rng(0), []
    starts = random.uniform((-1.2, -0.07), (0.6, 0.07), (500, 2))
    actions = random.integers(3, size=500)
    for start, action in zip(starts, actions, strict=True):
        theirs.unwrapped.state = start
        _, reward, terminated, *_ = theirs.unwrapped.step(action)
        rows.append((*theirs.unwrapped.state, reward, terminated))

    def step(start, action):
        state = env.reset(jax.random.key(0)).replace(position=start[0], velocity=start[1])
        state = env.step(state, action)
        return state.position, state.velocity, state.reward, state.terminated

    ours = np.transpose(jax.jit(jax.vmap(step))(starts, actions))
    np.testing.assert_allclose(ours, rows, rtol=0, atol=1e-14)
    assert ours[:, 3].any() and (ours[:, 0] == -1.2).any()
    assert env.max_steps == theirs.spec.max_episode_steps
