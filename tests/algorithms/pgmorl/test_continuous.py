"""Blends, on a front that is known exactly: a quarter of the unit circle."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl.algorithms import Policy
from jaxrl.algorithms.pgmorl import ContinuousFront, Front, hypervolume
from jaxrl.algorithms.pgmorl.families import neighbours
from jaxrl.networks import MLP

KEY = jax.random.key(0)


class Arc(jaxrl.Env):
    max_steps, num_objectives = 1, 2
    observation_space = jaxrl.Box(shape=(16,))
    action_space = jaxrl.Box(shape=(1,))

    def _reset(self, key):
        return jaxrl.State()

    def _step(self, state, action):
        angle = action[0] ** 3  # so that a blend's returns are not its parents' mean
        return state.replace(reward=jnp.array([jnp.cos(angle), jnp.sin(angle)]))

    def _observe(self, state):
        return jnp.zeros(16)


def front_of(*families):
    """Each family has a network of its own, whose last bias sets the angle."""
    members = []
    for number, angles in enumerate(families):
        policy = jax.device_get(Policy.create(jax.random.key(number), Arc(), MLP((16,))))
        for angle in angles:
            head = policy.params["action"] | {"bias": np.float32([np.cbrt(angle)])}
            members.append(policy.replace(params=policy.params | {"action": head}, greedy=True))
    angles = np.concatenate(families)
    returns = np.column_stack([np.cos(angles), np.sin(angles)])
    policies = jax.tree.map(lambda *leaves: np.stack(leaves), *members)
    return ContinuousFront(Front(returns, returns, policies, np.zeros(2)), Arc(), KEY)


@pytest.fixture(scope="module")
def arc():
    return front_of([0.9, np.pi / 2], [0.0, 0.3, 0.7], [0.8])


def test_families_are_found_and_only_their_own_gaps_are_filled(arc):
    assert arc.families.tolist() == [1, 1, 0, 0, 0, 2]
    blends = arc.fill(300)
    angles = np.arctan2(*blends.returns.T[::-1])
    assert len(angles) > 290 and ((angles > 0.701) & (angles < 0.899)).sum() == 1
    assert (arc.families[blends.first] == arc.families[blends.second]).all()
    np.testing.assert_allclose(np.linalg.norm(blends.returns, axis=1), 1, 1e-6)


def test_two_ends_give_the_whole_quarter_circle():
    blends = front_of([0.0, np.pi / 2]).fill(1000)
    assert hypervolume(blends.returns, [0, 0]) == pytest.approx(np.pi / 4, 2e-3)


@pytest.mark.parametrize(
    ("wish", "angle"),
    [
        ({"weights": [1, 3]}, np.arctan(3)),
        ({"target": [None, 0.5]}, np.pi / 6),
        ({"target": [np.cos(0.1), np.sin(0.1)]}, 0.1),
        ({"target": [np.cos(0.79), None]}, 0.8),
        ({"target": [None, 7]}, np.pi / 2),
    ],
)
def test_a_wish_gets_the_policy_that_meets_it_best(arc, wish, angle):
    policy, returns = arc.policy_for(**wish)
    np.testing.assert_allclose(returns, [np.cos(angle), np.sin(angle)], atol=1e-3)
    played = jaxrl.evaluate(Arc(), policy, KEY, num_episodes=1)
    np.testing.assert_allclose(played[0], returns, atol=1e-6)


def test_a_front_of_one_policy_stays_as_it_is():
    alone = front_of([0.5])
    assert len(alone.fill().returns) == 1
    np.testing.assert_allclose(alone.search(target=[0, 1]).returns[1], np.sin(0.5), 1e-6)


@pytest.mark.parametrize(
    ("wish", "message"),
    [
        ({"target": [1]}, "target needs 2 entries"),
        ({"target": [None, None]}, "target needs 2 entries"),
        ({"weights": [1, 2, 3]}, "weights needs 2"),
        ({"weights": [1, 2], "target": [1, 2]}, "not both"),
    ],
)
def test_bad_wishes_are_refused(arc, wish, message):
    with pytest.raises(jaxrl.InputError, match=message):
        arc.search(**wish)


def test_a_front_from_a_warm_up_with_no_origin_yet_can_be_searched_but_not_filled(arc):
    early = ContinuousFront(dataclasses.replace(arc.front, origin=np.zeros(0)), Arc(), KEY)
    np.testing.assert_array_equal(early.search([1, 3]).returns, arc.search([1, 3]).returns)
    with pytest.raises(jaxrl.InputError, match="the origin is chosen when the warm-up ends"):
        early.fill()


def test_with_three_objectives_the_neighbours_are_the_sides_of_triangles():
    returns = np.array([[3, 0, 0], [0, 3, 0], [0, 0, 3], [2, 2, 2], [1, 0, 2.5], [0, 1, 2.5]])
    pairs = neighbours(returns, np.array([0, 0, 0, 0, 1, 1]))
    assert pairs.tolist() == [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3], [4, 5]]
