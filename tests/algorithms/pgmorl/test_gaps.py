import numpy as np
import pytest

from jaxrl.algorithms.pgmorl import PGMORL, gaps
from jaxrl.algorithms.pgmorl.graph import Graph
from jaxrl.algorithms.pgmorl.selection import select_tasks
from jaxrl.core.simplex import unit_sum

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


@pytest.mark.parametrize("units", [(1, 1), (1000, 0.01)])
def test_volume_shares_are_those_of_the_cones_from_the_origin(units):
    # The rays through (1, 2) and (3, 1) cut the staircase's area of 9 into 3, 3.5 and 2.5.
    front = np.array([[1.0, 4], [3, 2], [4, 1]]) * units
    shares = gaps.volume_shares(front, np.random.default_rng(0))
    np.testing.assert_allclose(shares, np.array([3, 3.5, 2.5]) / 9, atol=0.025)


def test_by_volume_few_targets_lie_in_a_thin_tail(monkeypatch):
    tail = np.column_stack([np.linspace(1000, 2000, 100), np.linspace(20, 0, 100)])
    front, in_tail = np.vstack([ARC[45:75], tail]), []

    def normal(landmarks, target):
        in_tail.append(target[0] * gaps._width(front) > 490)  # the place of the tail's first point
        return np.full(2, 0.5)

    monkeypatch.setattr(gaps, "_normal", normal)
    for by_volume in False, True:
        gaps.aim(front, front, 200, np.random.default_rng(0), by_volume=by_volume)
    evenly, by_volume = np.reshape(in_tail, (2, 200)).mean(1)
    assert evenly > 1 / 3 and by_volume < 0.1  # it has 3% of the area


def test_by_volume_the_warm_ups_ranges_change_no_task():
    settings, choices = PGMORL(selection="volume"), []
    graph = Graph(np.ones_like(ARC), ARC, np.full(len(ARC), -1), None)
    for scale in np.ones(2), np.array([1.0, 50]):
        random, nodes = np.random.default_rng(0), np.arange(len(ARC))
        members, weights, _ = select_tasks(settings, graph, nodes, ARC, (0, 0), 0, random, scale)
        choices.append(np.column_stack([members, unit_sum(weights / scale)]))
    np.testing.assert_allclose(*choices)
