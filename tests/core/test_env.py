import jax
import numpy as np
import pytest

import jaxrl
from tests import probes

KEY = jax.random.key(0)


def test_envs_that_differ_only_in_methods_never_share_compiled_code():
    marked = jax.jit(lambda env: env.mark)
    for mark in range(40):
        assert marked(type("Marked", (probes.Endless,), {"mark": mark})()) == mark
    assert jax.tree.structure(probes.Guess()) != jax.tree.structure(probes.Recall())


@pytest.mark.parametrize(
    ("env", "terminated"), [(probes.Endless(), False), (probes.Recall(), True)], ids=repr
)
def test_max_steps_truncates_only_what_has_not_terminated(env, terminated):
    state = env.reset(KEY)
    for _ in range(3):
        assert not state.done
        state = env.step(state, 0)
    assert (state.terminated, state.truncated) == (terminated, not terminated)


def test_numbers_in_an_env_can_be_batched():
    envs = probes.Endless(np.array([False, True]))
    states = jax.vmap(lambda env: env.step(env.reset(KEY), 0))(envs)
    assert states.terminated.tolist() == [False, True]


def test_a_step_that_builds_a_new_state_is_still_counted():
    class Rebuilds(probes.Endless):
        def _step(self, state, action):
            return jaxrl.State(reward=1.0)

    states = jaxrl.rollout(Rebuilds(), None, KEY).state
    assert states.truncated[:, 0].tolist() == [False, False, True]


def test_a_size_declared_as_a_leaf_is_explained():
    class Annotated(probes.Endless):
        max_steps: int = 3

    with pytest.raises(ValueError, match=r"Annotated\.max_steps must be static"):
        jaxrl.evaluate(Annotated(), None, KEY)
    with pytest.raises(AssertionError, match="max_steps must be static"):
        jaxrl.testing.check_env(Annotated())
