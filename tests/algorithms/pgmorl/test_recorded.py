"""The host's half of PGMORL, against values recorded from the original."""

import jax
import numpy as np
import pytest

from jaxrl.algorithms import pgmorl
from jaxrl.algorithms.pgmorl import bookkeeping, buffers, greedy
from jaxrl.algorithms.pgmorl.candidates import candidates
from jaxrl.algorithms.pgmorl.graph import Graph
from jaxrl.algorithms.pgmorl.prediction import fit_model
from jaxrl.core.simplex import unit_sum, weight_grid
from tests.algorithms.pgmorl.scripted import recorded, tasks_holding

SHIFTS = [0.0, -3000.0]  # with the origin moved too, negative returns must change nothing


@pytest.mark.parametrize("case", recorded("weight_grids"))
def test_weight_grids(case):
    arguments = case["objectives"], case["delta_weight"], case["min_weight"], case["max_weight"]
    if np.min(case["weights"]) < -1e-9:
        with pytest.raises(ValueError, match="divides 1"):
            weight_grid(*arguments)
    else:
        np.testing.assert_allclose(weight_grid(*arguments), case["weights"], atol=1e-12)


@pytest.mark.parametrize("case", recorded("pareto")["fronts"], ids=lambda case: case["name"])
def test_fronts_and_their_measures(case):
    points = np.array(case["points"])
    above = points[(points >= 0).all(1)]
    expected = np.unique(points[np.array(case["archive_indices"], int)], axis=0)
    np.testing.assert_array_equal(pgmorl.pareto_front(above), expected)
    volume = pgmorl.hypervolume(points, np.zeros(points.shape[1]))
    assert volume == pytest.approx(case["hypervolume"], rel=1e-12, abs=1e-4)
    assert pgmorl.sparsity(above) == pytest.approx(case["sparsity_distinct"], rel=1e-12)


@pytest.mark.parametrize("case", recorded("pareto")["virtual_insert_3d"])
def test_a_prediction_joins_the_front(case):
    front, point = np.array(case["front"], float).reshape(-1, 3), np.array([case["point"]], float)
    if greedy.enters(front, point)[0]:
        front = greedy.joined(front, point[0])
    assert set(map(tuple, front)) == set(map(tuple, case["result"]))


@pytest.mark.parametrize("case", recorded("buffers"))
def test_performance_buffers(case):
    offspring, population = np.zeros((0, case["objectives"])), np.zeros(0, int)
    for each in case["rounds"]:
        pool = np.append(population, len(offspring) + np.arange(len(each["offspring"])))
        offspring = np.concatenate([offspring, each["offspring"]])
        kept = buffers.survivors(offspring[pool], case["pbuffer_num"], case["pbuffer_size"])
        population = pool[kept]
        assert population.tolist() == each["population"]
        assert (
            buffers.buffer_of(offspring[population], case["pbuffer_num"]).tolist() == each["buffer"]
        )


@pytest.mark.parametrize("shift", SHIFTS)
@pytest.mark.parametrize("case", recorded("loop"), ids=lambda case: case["selection_method"])
def test_the_generation_loop(case, shift):
    settings = pgmorl.PGMORL(
        selection=case["selection_method"],
        warmup_iterations=case["warmup_iter"],
        generation_iterations=case["update_iter"],
    )
    roots = np.full((6, 2), 100 + shift)
    state = bookkeeping.blank_state(tasks_holding(roots), 2, jax.random.key(0))
    state = bookkeeping.with_roots(state, settings.warmup_weights(2), roots)
    state = state.replace(origin=np.full(2, shift))
    for generation in case["generations"]:
        for returns in np.swapaxes(generation["offsprings"], 0, 1) + shift:
            state = bookkeeping.record_iteration(
                settings, state, tasks_holding(returns), returns, case["total_iterations"]
            )
        assert state.iteration == generation["iteration"]
        assert state.graph.parent.tolist() == generation["graph_prev"]
        assert state.population.node.tolist() == generation["population"]
        np.testing.assert_allclose(state.archive.returns - shift, generation["archive"], atol=1e-6)
        elites = state.assignment
        np.testing.assert_allclose(elites.returns - shift, generation["elites"], atol=1e-6)
        np.testing.assert_allclose(elites.weights, generation["weights"], atol=1e-6)
        # Each policy has travelled with its returns, and with its optimiser.
        np.testing.assert_array_equal(state.archive.learners.policy, state.archive.returns)
        np.testing.assert_array_equal(state.tasks.optimizer_state, elites.returns)
        np.testing.assert_array_equal(
            state.graph.returns[state.population.node], state.population.returns
        )


@pytest.fixture(params=["selection_2d", "selection_3d"])
def late(request):
    """A late generation's inputs to selection, and what the original made of them."""
    case = recorded(request.param)
    graph = Graph(*(np.array(case["graph"][name]) for name in ("weights", "objs", "prev")), None)
    columns = {
        name: np.array([c[name] for c in case["candidates"]]) for name in case["candidates"][0]
    }
    return case | columns | {"graph": graph, "population": np.array(case["population"])}


@pytest.mark.parametrize("shift", SHIFTS)
def test_fits_take_the_same_samples_and_cost_no_more(late, shift):
    fits = {name: np.array([fit[name] for fit in late["fits"]]) for name in late["fits"][0]}
    graph = late["graph"].replace(returns=late["graph"].returns + shift)
    model = fit_model(graph, fits["node"], np.full(graph.returns.shape[1], shift), 500, 20)
    np.testing.assert_allclose(model.radius, fits["threshold"])
    np.testing.assert_array_equal(model.num_samples, fits["edges"])
    assert (model.cost <= fits["cost"] * (1 + 1e-6) + 1e-9).all()
    assert (model.curves >= [0, 0.1, -5, -500]).all()
    assert (model.curves[..., 0] <= fits["A_max"] + 1e-9).all()
    assert (model.curves[..., 1:] <= [20, 5, 500]).all()

    # The fits are ill-conditioned, so only most predictions agree.
    members = (late["node"][:, None] == fits["node"]).argmax(1)
    predicted = late["graph"].returns[late["node"]] + model.change(
        members, unit_sum(late["weight"])
    )
    assert np.median(abs(predicted - late["prediction"])) < 1e-3


def test_candidate_weights(late):
    nodes, step = late["population"], late["config"]["delta_weight"]
    members, weights = candidates(late["graph"], nodes, 7, step, np.random.default_rng(0))
    assert nodes[members].tolist() == late["node"].tolist()
    if weights.shape[1] == 2:
        np.testing.assert_allclose(weights, unit_sum(late["weight"]), atol=1e-9)
        return
    # The original's draw is one of many, so look for it among all that could be drawn.
    members, weights = candidates(late["graph"], nodes, 100, step, np.random.default_rng(0))
    for node, weight in zip(late["node"], late["weight"], strict=True):
        assert abs(weights[nodes[members] == node] - weight).max(1).min() < 1e-9


def test_the_greedy_choice(late):
    front, config = np.array(late["archive"]), late["config"]
    chosen = greedy.choose(front, late["prediction"], config["num_tasks"], config["sparsity"])
    assert chosen == [pick["candidate"] for pick in late["selected"]]
    for pick in late["selected"]:
        point = late["prediction"][[pick["candidate"]]]
        volume = pgmorl.hypervolume(front, 0 * point[0]) + greedy.hypervolume_gains(front, point)
        assert volume[0] == pytest.approx(pick["hypervolume"], rel=1e-9)
        front = np.concatenate([front, point])
        assert pgmorl.sparsity(front) == pytest.approx(pick["sparsity"], rel=1e-7)
