import numpy as np
import pytest

from jaxrl.algorithms.pgmorl import gaps

ANGLES = np.radians(np.r_[np.linspace(0, 30, 60), np.linspace(60, 90, 60)])
ARC = 1000 * np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])  # with a hole in its middle


def tasks(members):
    return gaps.aim(ARC, members, 200, np.random.default_rng(0))


def test_tasks_start_from_the_edges_of_a_hole_and_aim_into_it():
    chosen, weights = tasks(ARC)
    for edge, inward in (slice(57, 60), 1), (slice(60, 63), 0):
        there = np.isin(chosen, np.arange(120)[edge])
        level = ARC[edge][1] / ARC[edge][1].sum()  # the weights that would hold it in place
        assert there.mean() > 4 * 3 / 120
        assert weights[there, inward].mean() > level[inward] + 0.2
    np.testing.assert_allclose(weights.sum(1), 1)


def test_members_far_behind_the_front_are_passed_over():
    assert tasks(np.vstack([ARC / 2, ARC]))[0].min() >= len(ARC)


@pytest.mark.parametrize("mending", [False, True])
def test_a_single_point_spreads_both_ways(mending):
    point = np.array([[500.0, 500.0]])
    weights = gaps.aim(point, point, 4, np.random.default_rng(0), mending)[1]
    assert weights[:, 0].min() < 0.3 and weights[:, 0].max() > 0.7


def test_mending_starts_from_the_very_edges_of_a_hole_where_the_front_curves_inward():
    x = np.r_[np.linspace(0, 400, 200), np.linspace(600, 1000, 200)]
    dented = np.column_stack([x, 1000 - x]) - 0.8 * np.maximum(180 - abs(x - 500), 0)[:, None]
    members, edges = np.vstack([dented, dented[[199, 200]] - 30]), [199, 200]
    usual = gaps.aim(dented, members, 200, np.random.default_rng(0))[0]
    chosen, weights = gaps.aim(dented, members, 200, np.random.default_rng(0), mending=True)
    assert np.isin(usual, edges).mean() < 0.1 and np.isin(chosen, edges).mean() > 0.95
    assert weights[chosen == 199, 0].mean() > 0.65 and weights[chosen == 200, 1].mean() > 0.65


def test_polishing_starts_beside_the_widest_step_and_leans_across_it():
    chosen, weights = gaps.aim_across_steps(ARC, 200, np.random.default_rng(0))
    assert np.isin(chosen, [59, 60]).mean() > 0.95  # the hole is 97% of the squared gaps
    for edge, inward in (59, 1), (60, 0):
        assert (weights[chosen == edge, inward] > ARC[edge, inward] / ARC[edge].sum() + 0.1).all()
        assert (chosen == edge).mean() > 0.35
