"""What becomes of the offspring: archive, graph, population, and the next generation's tasks."""

from typing import TYPE_CHECKING

import jax
import numpy as np

from jaxrl.algorithms.pgmorl import gaps
from jaxrl.algorithms.pgmorl.buffers import survivors
from jaxrl.algorithms.pgmorl.graph import Graph
from jaxrl.algorithms.pgmorl.pareto import Points, front_indices, least_crowded, pareto_front
from jaxrl.algorithms.pgmorl.selection import select_tasks
from jaxrl.algorithms.pgmorl.state import (
    Assignment,
    PGMORLState,
    Pool,
    emptied,
    join,
    learners_of,
    take,
)
from jaxrl.algorithms.ppo import PPOState
from jaxrl.core.simplex import unit_length

if TYPE_CHECKING:
    from jaxrl.algorithms.pgmorl.algorithm import PGMORL


def blank_state(tasks: PPOState, num_objectives: int, key: jax.Array) -> PGMORLState:
    """A state whose tables have no rows. `tasks` may come from `jax.eval_shape`."""
    points, nodes = np.zeros((0, num_objectives)), np.zeros(0, int)
    pool = Pool(emptied(learners_of(tasks)), points, points, nodes)
    return PGMORLState(
        tasks=tasks,
        assignment=Assignment(nodes, points, points, points),
        archive=pool.without_optimizers(),
        recent=pool.without_optimizers(),
        population=pool,
        pending=pool,
        graph=Graph(points, points, nodes, points),
        offspring_returns=np.zeros((0, tasks.key.shape[0], num_objectives)),
        origin=np.zeros(0),
        key=key,
    )


def with_roots(state: PGMORLState, weights: Points, returns: Points) -> PGMORLState:
    """The warm-up's start: the untrained policies are roots of the graph, and nothing more."""
    unknown = np.full_like(returns, np.nan)
    return state.replace(
        graph=Graph(unit_length(weights), returns, np.full(len(weights), -1), unknown),
        assignment=Assignment(np.arange(len(weights)), returns, weights, unknown),
    )


def record_iteration(
    settings: "PGMORL",
    state: PGMORLState,
    tasks: PPOState,
    returns: Points,
    total: int,
    weights: Points | None = None,
) -> PGMORLState:
    """Take in the `tasks` after one more of `total` iterations, with their evaluated `returns`.

    If the assignment's weights are for scaled returns, `weights` gives them for raw ones, which is
    how the archive reports them.
    """
    offspring = Pool(
        learners_of(tasks), returns, state.assignment.weights, np.full(len(returns), -1)
    )
    _, start, end = settings._generation_of(state.iteration, total)
    reported = offspring if weights is None else offspring.replace(weights=weights)
    state = state.replace(
        tasks=tasks,
        recent=join(state.recent, reported.without_optimizers()),
        offspring_returns=np.concatenate([state.offspring_returns, returns[None]]),
    )
    polishing_start = settings._polishing_start(total)
    ended = state.iteration == end
    # Only the last offspring of each stride becomes a node of the graph.
    is_node = (state.iteration - start) % settings._stride(start, total) == 0
    if is_node and start < polishing_start:
        state = state.replace(pending=join(state.pending, offspring))
    if state.scale.size and start == 0 and (is_node or ended):
        state = state.replace(scale=_scale_of(state.offspring_returns, final=ended))
    if ended and not state.origin.size:
        state = state.replace(origin=_origin_below(state))
    if is_node or ended:
        state = state.replace(
            archive=updated_archive(settings, state), recent=emptied(state.recent)
        )
    if ended:
        state = _next_generation(settings, state, total)
    if (is_node or ended) and polishing_start <= state.iteration < total:
        state = _next_to_polish(state)
    return state


def updated_archive(settings: "PGMORL", state: PGMORLState) -> Pool:
    """The archive with the recent offspring in it. Copying it is too slow for every iteration."""
    return take(join(state.archive, state.recent), archive_rows(settings, state)[0])


def archive_rows(settings: "PGMORL", state: PGMORLState) -> tuple[np.ndarray, Points]:
    """Which rows of the archive and then the recent offspring stay, and their returns."""
    returns = np.concatenate([state.archive.returns, state.recent.returns])
    rows = front_indices(returns)
    if state.origin.size:
        rows = rows[(returns[rows] >= state.origin).all(1)]
    limit = settings._archive_limit(returns.shape[1])
    rows = rows[least_crowded(returns[rows] / state._units, limit)]
    return rows, returns[rows]


def _reached(offspring_returns: np.ndarray) -> Points:
    """The front so far, and the last offspring."""
    last = offspring_returns[-1]
    front = pareto_front(np.concatenate(offspring_returns))
    return np.concatenate([front, last[np.isfinite(last).all(1)]])


def _scale_of(offspring_returns: np.ndarray, final: bool) -> np.ndarray:
    """Each objective's range on the front or, failing that, among all offspring.

    One that has never varied gets 0 for now. In the `final` scale it gets its magnitude, or else 1.
    """
    scale = np.zeros(offspring_returns.shape[-1])
    everyone = np.concatenate(offspring_returns)
    everyone = everyone[np.isfinite(everyone).all(1)]
    if len(everyone):
        for guess in np.ptp(_reached(offspring_returns), axis=0), np.ptp(everyone, axis=0):
            scale = np.where(scale > 0, scale, guess)
    if final:
        scale = np.where(scale > 0, scale, abs(everyone).max(0, initial=0))
    return np.where(scale > 0, scale, float(final))


def _origin_below(state: PGMORLState) -> np.ndarray:
    """Below what the warm-up reached, by half its range: the front will widen."""
    points = _reached(state.offspring_returns)
    if not len(points):
        return np.zeros(points.shape[1])
    worst, span = points.min(0), np.ptp(points, axis=0)
    margin = state.scale / 2 if state.scale.size else np.maximum(span / 2, abs(worst) / 20)
    return worst - np.where(margin > 0, margin, 1)


def _next_generation(settings: "PGMORL", state: PGMORLState, total: int) -> PGMORLState:
    graph, newcomers, last_nodes = _grow_graph(state)
    pool = join(state.population, newcomers)
    offsets = (pool.returns - state.origin) / state._units
    kept = survivors(offsets, settings.num_buffers, settings.buffer_size)
    population = take(pool, kept)

    warmup = settings.warmup_iterations
    ahead = state.iteration + settings.generation_iterations - warmup
    progress = np.clip(ahead / max(settings._polishing_start(total) - warmup, 1), 0, 1)
    archive, scale = state.archive.returns, state.scale if state.scale.size else None
    members, weights, predicted = select_tasks(
        settings, graph, population.node, archive, state.origin, progress, _random(state), scale
    )
    tasks, nodes, returns = state.tasks, last_nodes, state.offspring_returns[-1]
    if members is not None:
        elites = take(population, members)
        # A task keeps its own key, so two copies of one policy explore differently.
        tasks, nodes, returns = tasks.replace(**vars(elites.learners)), elites.node, elites.returns
    predicted = np.full_like(weights, np.nan) if predicted is None else predicted
    return state.replace(
        tasks=tasks,
        assignment=Assignment(nodes, returns, weights, predicted),
        population=population,
        pending=emptied(state.pending),
        graph=graph,
    )


def _next_to_polish(state: PGMORLState) -> PGMORLState:
    """Tasks start from the archive. That has no optimisers, so each task keeps its own."""
    if len(state.archive) < 2:
        return state
    front = (state.archive.returns - state.origin) / state._units
    rows, weights = gaps.aim_across_steps(front, len(state.assignment.node), _random(state))
    chosen = take(state.archive, rows)
    policy, moments = chosen.learners.policy, chosen.learners.return_moments
    return state.replace(
        tasks=state.tasks.replace(policy=policy, return_moments=moments),
        assignment=Assignment(chosen.node, chosen.returns, weights, np.full_like(weights, np.nan)),
    )


def _random(state: PGMORLState) -> np.random.Generator:
    return np.random.default_rng([*np.asarray(jax.random.key_data(state.key)), state.iteration])


def _grow_graph(state: PGMORLState) -> tuple[Graph, Pool, np.ndarray]:
    """The graph with a chain of new nodes for each task, their policies, and each chain's end."""
    assignment = state.assignment
    by_task = np.arange(len(state.pending)).reshape(-1, len(assignment.node)).T
    nodes = len(state.graph) + np.arange(by_task.size).reshape(by_task.shape)
    chains = np.column_stack([assignment.node, nodes])
    newcomers = take(state.pending, by_task.ravel()).replace(node=nodes.ravel())
    predicted = assignment.predicted.repeat(by_task.shape[1], axis=0)
    added = Graph(
        unit_length(newcomers.weights), newcomers.returns, chains[:, :-1].ravel(), predicted
    )
    return join(state.graph, added), newcomers, chains[:, -1]
