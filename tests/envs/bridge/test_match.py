import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

import jaxrl
from jaxrl.envs import bridge

KEY = jax.random.key(0)


def lowest_action(observation, mask, key):
    """Passes, and plays its lowest card."""
    return mask.argmax()


def one_no_trump(observation, mask, key):
    return jnp.where(mask[59], 59, mask.argmax())


@pytest.mark.slow
def test_a_match_scores_the_same_boards_at_two_tables():
    env = jaxrl.make("bridge", reward="imps")
    match = bridge.duplicate_match(env, one_no_trump, lowest_action, KEY, num_boards=50)
    assert_array_equal(*match.states.deal)
    assert_array_equal(bridge.contract(match.states).declarer % 2, [[0] * 50, [1] * 50])
    scores = bridge.score_ns(match.states)
    assert_array_equal(match.imps, bridge.imps(scores[0] - scores[1]))


def test_the_interval_is_students_even_at_two_boards():
    # With one degree of freedom, t is Cauchy: the quantile is 12.706, and the standard error 2.
    margin = 2 * np.tan(0.475 * np.pi)
    intervals = jax.jit(lambda imps: bridge.Match(imps, None).interval)(np.array([[1, 5], [3, 3]]))
    np.testing.assert_allclose(intervals, [[3 - margin, 3], [3 + margin, 3]], rtol=1e-6)
    imps = np.random.default_rng(0).integers(-24, 25, 50)
    expected = stats.ttest_1samp(imps, 0).confidence_interval()
    np.testing.assert_allclose(bridge.Match(jnp.asarray(imps), None).interval, expected, rtol=1e-5)


@pytest.mark.slow
def test_an_illegal_action_forfeits_its_table():
    env = jaxrl.make("bridge")
    match = bridge.duplicate_match(env, lambda *_: 54, bridge.always_pass, KEY, num_boards=2)
    assert match.imps.tolist() == [-24, -24]


@pytest.mark.slow
def test_double_dummy_leads():
    pytest.importorskip("endplay", reason="needs endplay: pip install '.[dds]'")
    # Each seat has one suit, except that North and East have exchanged their twos.
    deal = np.array([1, 0, *np.arange(2, 52) % 4])
    (tricks,) = bridge.solve_leads([deal], strain=4, leader=1)
    assert (tricks[deal != 1] == -1).all()
    # East cashes twelve diamonds; but if the club comes first, North cashes twelve clubs.
    assert tricks[0] == 1 and (tricks[5::4] == 12).all()
    assert (bridge.solve_leads([deal], strain=3, leader=1)[0, deal == 1] == 13).all()


@pytest.mark.parametrize("deals", [np.zeros((1, 52)), np.arange(52) % 4, np.arange(48)[None] % 4])
def test_a_bad_deal_never_reaches_the_solver(deals):
    with pytest.raises(ValueError, match="13 cards"):
        bridge.solve_leads(deals, 0, 0)
