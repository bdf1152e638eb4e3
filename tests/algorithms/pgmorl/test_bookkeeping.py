"""The cases that the original cannot handle, and the batched scores against their definitions."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from jaxrl.algorithms import pgmorl
from jaxrl.algorithms.pgmorl import PGMORL, greedy, pareto
from jaxrl.algorithms.pgmorl.curve_fit import Samples, curve, fit_curves
from jaxrl.algorithms.pgmorl.graph import Graph
from jaxrl.algorithms.pgmorl.prediction import fit_model
from jaxrl.algorithms.pgmorl.selection import METHODS
from jaxrl.core.simplex import unit_length
from tests.algorithms.pgmorl.scripted import run

SHORT = PGMORL(warmup_iterations=4, generation_iterations=2)


def toward_sphere(returns, weights):
    return returns + 0.3 * (100 * unit_length(weights + 0.05) - returns)


@st.composite
def point_sets(draw):
    """Small whole numbers, so that ties and duplicates are common."""
    size, values = draw(st.integers(2, 4)), st.integers(0, 5).map(float)
    shapes = ((draw(st.integers(0, 12)), size), (6, size))
    return [draw(arrays(float, shape, elements=values, fill=st.nothing())) for shape in shapes]


@given(point_sets())
def test_hypervolume_counts_the_dominated_unit_cells(sets):
    points = sets[0]
    corners = np.array(list(itertools.product(range(2, 6), repeat=points.shape[1])))
    cells = (points[:, None] >= corners).all(2).any(0).sum()
    assert pgmorl.hypervolume(points, np.ones(points.shape[1])) == cells


@settings(max_examples=150)
@given(point_sets())
def test_batched_scores_equal_those_of_each_new_front(sets):
    front, points = pgmorl.pareto_front(sets[0]), sets[1]
    origin, entering = np.zeros(points.shape[1]), greedy.enters(front, points)
    fronts = [np.vstack([front, point]) for point in points]
    gains = [pgmorl.hypervolume(new, origin) - pgmorl.hypervolume(front, origin) for new in fronts]
    np.testing.assert_allclose(greedy.hypervolume_gains(front, points), gains, atol=1e-9)
    sparsities = np.array([pgmorl.sparsity(new) for new in fronts])
    np.testing.assert_allclose(
        greedy.sparsities_with(front, points[entering]), sparsities[entering], atol=1e-9
    )


@pytest.mark.parametrize("size", [2, 3, 4])
def test_the_greedy_choice_equals_a_plain_search(size):
    random = np.random.default_rng(size)
    points = unit_length(random.uniform(size=(60, size))) * random.uniform(0.9, 1.1, (60, 1))
    front, options, expected = pgmorl.pareto_front(points[:20]), points[20:], []
    for _ in range(8):
        sets = [np.vstack([front, options[[*expected, n]]]) for n in range(len(options))]
        scores = np.array(
            [pgmorl.hypervolume(s, np.zeros(size)) - pgmorl.sparsity(s) for s in sets]
        )
        scores[expected] = -np.inf
        expected.append(scores.argmax())
    assert greedy.choose(front, options, 8, 1.0) == expected


def test_measures_of_a_known_front():
    points = [[0, 2], [2, 0], [2, 0], [0.5, 0.5], [0, 1], [np.nan, 9], [np.inf, 9]]
    assert pgmorl.pareto_front(points).tolist() == [[0, 2], [0.5, 0.5], [2, 0]]
    assert pgmorl.hypervolume(points, [-1, -1]) == 5.25
    assert pgmorl.expected_utility(points) == pytest.approx(1.5, abs=1e-3)
    assert pgmorl.expected_utility(points, [[0.75, 0.25]]) == 1.5
    assert pgmorl.igd(points, [[0, 3], [5, -4]]) == 3
    assert pgmorl.hypervolume([], [0, 0]) == pgmorl.sparsity([]) == 0
    with pytest.raises(ValueError, match=r"shape \[points, 3\], not \[7, 2\]"):
        pgmorl.hypervolume(points, [0, 0, 0])


def test_thinning_keeps_the_ends_and_drops_the_crowded():
    first = np.array([0, 0.01, 0.02, 5, 5.01, 9.99, 10])
    kept = first[pareto.least_crowded(np.column_stack([first, -1000 * first]), 3)]
    assert kept.round().tolist() == [0, 5, 10] and (kept[0], kept[-1]) == (0, 10)


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e6])
def test_a_curve_is_recovered_in_any_unit(unit):
    truth, x = np.array([30 * unit, 9, 0.37, -4 * unit]), np.linspace(0, 1, 12)
    samples = Samples(x, curve(truth, x), np.ones(12), np.array([12]))
    np.testing.assert_allclose(
        fit_curves(samples, 500 * unit, 20 * unit)[0][:, 0], truth, rtol=1e-5
    )


@pytest.mark.parametrize(("size", "change"), [(2, 99.0), (3, 0.0)])
def test_the_search_for_samples_ends(size, change):
    """With one far edge, two objectives use it, and three give up and predict no change."""
    weights = unit_length(np.ones((3, size)))
    graph = Graph(weights, np.outer([1, 1000, 1099], np.ones(size)), np.array([-1, -1, 1]), None)
    model = fit_model(graph, np.array([0]), np.zeros(size), 500, 20)
    np.testing.assert_allclose(model.change([0], np.full((1, size), 1 / size)), change, atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_improves_on_the_warm_up(method):
    algorithm = SHORT.replace(selection=method)
    before, after = (run(algorithm, toward_sphere, 2, total, (0, 0)) for total in (4, 21))
    volumes = [pgmorl.hypervolume(state.archive.returns, (0, 0)) for state in (before, after)]
    assert 1.5 * volumes[0] < volumes[1] < np.pi / 4 * 100**2
    assert np.isfinite(after.graph.predicted).any() == (method == "prediction-guided")


@pytest.mark.parametrize("method", METHODS)
def test_with_nothing_above_the_origin_the_tasks_go_on(method):
    state = run(SHORT.replace(selection=method), toward_sphere, 2, 8, (500, 500))
    assert len(state.archive) == len(state.population) == 0
    np.testing.assert_array_equal(state.tasks.policy, state.offspring_returns[-1])


def test_an_origin_is_chosen_below_negative_returns():
    state = run(SHORT, lambda r, w: toward_sphere(np.where(r > 0, 0, r + 900), w) - 900, 2, 12)
    assert (state.origin > -1000).all() and (state.origin < state.offspring_returns[3:]).all()
    front = pgmorl.pareto_front(np.concatenate(state.offspring_returns))
    np.testing.assert_array_equal(state.archive.returns, front)


def test_equal_and_diverged_offspring_leave_one_policy_and_a_full_batch():
    def learn(returns, weights):
        return np.where(np.arange(6)[:, None] == 0, np.nan, np.full_like(returns, 5))

    state = run(SHORT.replace(num_candidates=2, buffer_size=1), learn, 2, 20, (0, 0))
    assert state.archive.returns.tolist() == state.population.returns.tolist() == [[5, 5]]
    assert state.assignment.weights.sum(1) == pytest.approx(np.ones(6))
    assert np.isnan(state.assignment.predicted).any()


@pytest.mark.parametrize("size", [4, 5])
def test_many_objectives_and_a_bounded_archive(size):
    state = run(SHORT.replace(max_archive_size=25), toward_sphere, size, 12, np.zeros(size))
    assert len(state.archive) == 25
    offspring = np.concatenate(state.offspring_returns)
    np.testing.assert_array_equal(state.archive.returns.max(0), offspring.max(0))
    assert np.isfinite(state.assignment.predicted).all()


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize(("share", "start"), [(0.5, 11), (1.0, 4)])
def test_polishing_restarts_from_the_archive_and_adds_no_nodes(share, start, size):
    algorithm, starts = SHORT.replace(selection="gaps", polishing_share=share), []

    def learn(returns, weights):
        starts.append((returns, toward_sphere(returns, weights)))
        return starts[-1][1]

    state = run(algorithm, learn, size, 22, origin=(0,) * size)
    for iteration in range(start, 22, 2):
        front = pareto.pareto_front(np.concatenate([x for _, x in starts[:iteration]]))
        assert (starts[iteration][0][:, None] == front).all(2).any(1).all()
        assert not np.array_equal(starts[iteration][0], starts[iteration - 1][1])
    assert len(state.graph) == len(state.tasks.key) * (1 + start // 2)
    before, last = (algorithm._generation_of(x, 22) for x in (start - 1, start))
    assert last == algorithm._generation_of(21, 22) == (before[0] + 1, before[2], 22)
