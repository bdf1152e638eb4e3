"""PGMORL's training at the paper's settings, and its selection in a late generation."""

import functools
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jaxrl
from experiments.benchmarks import floors
from experiments.benchmarks.timing import Case, Needs, Work, in_other_python
from jaxrl.algorithms.pgmorl import PGMORL, buffers, pareto_front
from jaxrl.algorithms.pgmorl.graph import Graph
from jaxrl.algorithms.pgmorl.selection import select_tasks
from jaxrl.core.simplex import unit_length
from jaxrl.workflows.pgmorl import preset

PAPER = preset("mo-halfcheetah", "paper")
TASKS = 6
GENERATIONS = {2: 30, 3: 24}  # about as many as the paper's runs have


def training(name: str, num_tasks: int) -> Work:
    """Whole iterations, with the evaluation and bookkeeping that the peer leaves out."""
    algorithm, env = PAPER.replace(weight_step=1 / (num_tasks - 1)), jaxrl.make(name)
    started = time.perf_counter()
    state, _ = algorithm.update(algorithm.init(jax.random.key(0), env), env)
    first = time.perf_counter() - started
    _, info = algorithm.update(state, env)
    later = time.perf_counter() - started - first
    (inputs,), (actions,) = env.observation_space.shape, env.action_space.shape
    products = sum(floors.weights([inputs, 64, 64, outputs]) for outputs in (actions, 2))
    needs = floors.ppo_needs(products, algorithm.ppo.num_epochs)
    return Work(lambda: algorithm.update(state, env), info.env_steps, first - later, needs)


def physics_alone(_: int) -> Work:
    """C MuJoCo with no learner, which bounds training. Like an untrained policy, it flails."""
    import mujoco

    model = jaxrl.make("mo-halfcheetah").model
    data, controls = mujoco.MjData(model), np.random.default_rng(0).normal(size=(500, model.nu))

    def run() -> None:
        mujoco.mj_resetData(model, data)
        for data.ctrl[:] in controls.clip(-1, 1):
            mujoco.mj_step(model, data, 5)

    return Work(run, len(controls))


def late_generation(size: int, num_tasks: int) -> dict[str, Any]:
    """The graph of a made-up run, whose policies drift toward a sphere of radius 3,000."""
    random = np.random.default_rng(0)
    weights = unit_length(random.dirichlet(np.ones(size), num_tasks))
    returns, parent = random.uniform(50, 200, weights.shape), np.full(num_tasks, -1)
    for _ in range(GENERATIONS[size]):
        members = buffers.survivors(returns, None, 2)
        strongest = members[np.argsort(-np.linalg.norm(returns[members], axis=1))]
        starts = random.choice(strongest[: 3 * num_tasks], num_tasks)
        new = unit_length(random.dirichlet(np.ones(size), num_tasks))
        moved = returns[starts] + 0.35 * (3000 * new - returns[starts])
        moved = abs(moved + random.normal(0, 30, new.shape))
        weights, returns = np.vstack([weights, new]), np.vstack([returns, moved])
        parent = np.append(parent, starts)
    population = buffers.survivors(returns, None, 2)
    tables = {"weights": weights, "returns": returns, "parent": parent, "population": population}
    return tables | {"archive": pareto_front(returns)}


def selection(size: int, num_tasks: int) -> Work:
    case = late_generation(size, num_tasks)
    graph = Graph(case["weights"], case["returns"], case["parent"], case["returns"])
    settings = PGMORL(sparsity_weight=1.0 if size == 2 else 1e6)
    inputs = graph, case["population"], case["archive"], np.zeros(size), 1.0
    # Each member's distance to each sample must be found, in float64.
    needs = Needs(bytes=8 * len(case["population"]) * len(case["returns"]) * size)
    return Work(lambda: select_tasks(settings, *inputs, np.random.default_rng(0)), 1, needs=needs)


def peer_training(name: str, _: int) -> Work:
    return in_other_python("JAXRL_MORL_PYTHON", "pgmorl_baselines.py", "train", name)


def peer_selection(size: int, num_tasks: int) -> Work:
    case = {name: table.tolist() for name, table in late_generation(size, num_tasks).items()}
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "case.json").write_text(json.dumps(case))
        return in_other_python("JAXRL_MORL_PYTHON", "pgmorl_baselines.py", "select", str(path))


def training_case(title: str, name: str, peer_name: str, **others: Any) -> Case:
    peers = {"morl-baselines": functools.partial(peer_training, peer_name), **others}
    return Case(title, TASKS, functools.partial(training, name), peers, max_rounds=3, unit="tasks")


def selection_case(size: int, num_tasks: int, peers: dict[str, Any]) -> Case:
    title, ours = f"PGMORL selection, {size} objectives", functools.partial(selection, size)
    return Case(title, num_tasks, ours, peers, max_rounds=1 if peers else 5, unit="tasks")


CASES = [
    training_case("PGMORL on the mountain car", "mo-mountaincar", "mo-mountaincarcontinuous-v0"),
    training_case(
        "PGMORL on HalfCheetah",
        "mo-halfcheetah",
        "mo-halfcheetah-v5",
        **{"C MuJoCo alone": physics_alone},
    ),
    selection_case(2, TASKS, {"morl-baselines": functools.partial(peer_selection, 2)}),
    selection_case(3, 15, {}),
]
