import sys

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st

import jaxrl
from jaxrl.testing import legal_actions, reachable_states
from tests import probes

NIM, KEY = probes.Nim(), jax.random.key(0)


class Levers(probes.TradeOff):
    """The last lever is switched off."""

    action_space = jaxrl.Box((-1, 0.1, -np.inf, 2), (1, np.inf, np.inf, 3))

    def action_mask(self, state):
        return jnp.arange(4) < 3


def drawn(strategy, count):
    values = []
    settings(max_examples=count)(given(strategy)(lambda value: values.append(value)))()
    return values


@pytest.mark.parametrize("done", [None, False, True])
def test_states_are_those_that_play_can_reach(done):
    states = drawn(reachable_states(NIM, done=done), 25)
    found = {(int(state.step_count), int(state.stones)) for state in states}
    # At most five stones at first, and each move takes at least one.
    assert all(steps + stones <= 5 and (steps or stones) for steps, stones in found)
    assert all(bool(state.done) == (state.stones == 0) for state in states)
    assert {stones == 0 for _, stones in found} == ({False, True} if done is None else {done})
    assert len({steps for steps, _ in found}) >= 3


def test_a_failing_state_shrinks_to_an_early_one():
    assert find(reachable_states(NIM), lambda state: state.step_count > 0).step_count == 1


@pytest.mark.slow
def test_a_policy_leads_to_states_of_its_own():
    def take_two(observation, mask, key):
        return mask[1].astype(int)

    assert (
        max(state.step_count for state in drawn(reachable_states(NIM, take_two, done=True), 25))
        == 3
    )


@pytest.mark.parametrize(
    ("env", "expected"),
    [(probes.Guess(), [{0, 1, 2}]), (probes.Teams(), [{0, 1}] * 4)],
    ids=["discrete", "several"],
)
def test_all_legal_choices_come_and_no_others(env, expected):
    actions = np.array(drawn(legal_actions(env, env.reset(KEY)), 30))
    assert actions.shape[1:] == env.action_space.shape
    assert list(map(set, actions.reshape(len(actions), -1).T)) == expected


def test_numbers_keep_to_their_bounds_and_mask_and_shrink():
    env = Levers()
    strategy = legal_actions(env, env.reset(KEY))
    actions = np.array(drawn(strategy, 15))
    assert ((actions >= [-1, 0.1, -1000, 2]) & (actions <= [1, 1001, 1000, 3])).all()
    assert (np.ptp(actions, 0) > [1, 100, 100, -1]).all() and set(actions[:, 3]) == {2}
    assert find(strategy, lambda _: True).tolist() == [0, 1, 0, 2]


class TestWithChex(chex.TestCase):
    @chex.variants(with_jit=True, without_jit=True)
    @settings(suppress_health_check=["differing_executors"], max_examples=5)
    @given(data=st.data())
    def test_a_legal_move_takes_no_more_stones_than_there_are(self, data):
        state = data.draw(reachable_states(NIM, done=False))
        action = data.draw(legal_actions(NIM, state))
        assert self.variant(NIM.step)(state, action).stones == state.stones - action - 1


def test_misuse_is_explained(monkeypatch):
    with pytest.raises(ValueError, match="one env, not a batch"):
        legal_actions(NIM, jax.tree.map(lambda leaf: leaf[None], NIM.reset(KEY)))
    monkeypatch.setitem(sys.modules, "hypothesis.strategies", None)
    with pytest.raises(ImportError, match=r"pip install .*\[test\]"):
        reachable_states(NIM)
