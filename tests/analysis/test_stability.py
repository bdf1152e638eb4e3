"""Against the game of linear benefits and quadratic costs, in which coalitions of three hold."""

import numpy as np

from jaxrl.analysis import stability


def returns(members, benefits):
    """Abating `q` costs `q² / 2`, and gives each player its benefit times `q`."""
    abated = np.where(members, (members * benefits).sum(1, keepdims=True), benefits)
    return benefits * abated.sum(1, keepdims=True) - abated**2 / 2


def judged(members, benefits, units=1.0):
    solved = stability.with_neighbors(members)
    payoffs = units * returns(solved, benefits)
    return stability.judge(solved, payoffs, units * np.ones(solved.shape), len(members))


def test_equal_players_hold_together_in_twos_and_threes():
    members = stability.all_coalitions(6)
    sizes, verdicts = members.sum(1), judged(members, np.ones(6))
    assert len(members) == 64
    # A member of `s` gains (s - 1)(3 - s) / 2 by staying.
    np.testing.assert_allclose(verdicts.surplus, sizes * (sizes - 1) * (3 - sizes) / 2)
    np.testing.assert_array_equal(verdicts.internal, sizes <= 3)
    np.testing.assert_array_equal(verdicts.external, sizes != 1)
    np.testing.assert_array_equal(verdicts.stable_with_transfers, verdicts.stable)


def test_transfers_hold_unequal_players_together_whatever_their_units():
    members, benefits = stability.all_coalitions(2), np.array([1.0, 3.0])
    verdicts = judged(members, benefits, units=np.array([100.0, 0.01]))
    # Alone they get 3.5 and 7.5; together, 0 and 16.
    assert np.allclose(verdicts.surplus[-1], 5) and not verdicts.internal[-1]
    assert verdicts.stable[1:].tolist() == [False, True, False]
    assert verdicts.stable_with_transfers[1:].tolist() == [False, False, True]


def test_given_coalitions_get_the_verdicts_that_they_get_among_all():
    members, benefits = stability.all_coalitions(7), np.array([1, 1, 1.2, 2, 3, 9, 0.1])
    whole = judged(members, benefits)
    for place in range(0, 128, 3):
        alone = judged(members[place : place + 1], benefits)
        assert [x[0] for x in alone] == [x[place] for x in whole]
