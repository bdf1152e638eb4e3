"""What a finished PGMORL run prints, plots and puts in its summary."""

import warnings
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxrl.algorithms.pgmorl import PGMORL, PGMORLState, hypervolume, pareto_front
from jaxrl.algorithms.pgmorl.pareto import front_indices
from jaxrl.analysis.rice import gradient_front
from jaxrl.core import Env, InputError
from jaxrl.envs.rice import RicePlanner
from jaxrl.runs import Run
from jaxrl.runs.folder import Row
from jaxrl.workflows.pgmorl import plots, text_files


def report(run: Run, title: str, algorithm: PGMORL, env: Env, state: PGMORLState) -> dict[str, Any]:
    front, rows = algorithm.front(state), run.metrics
    source = "given" if algorithm.origin is not None else "the env's"
    if algorithm.origin is None and env.reference_point is None:
        source = "chosen from the warm-up"
    volume, sparsity = front.hypervolume(), front.sparsity()
    summary: dict[str, Any] = {
        "hypervolume": volume,
        "sparsity": sparsity,
        "front_size": len(front),
        "origin": front.origin,
        "origin_source": source,
    }
    lines = [
        f"Front of {len(front)} policies: hypervolume {volume:.6g}, sparsity {sparsity:.4g}",
        f"Origin ({source}): {_vector(front.origin)}",
    ]
    if len(front):
        summary["expected_utility"] = front.expected_utility()
        lines.append(f"Best of each objective: {_vector(front.returns.max(0))}")
    if len(front) and algorithm.eval_episodes > 1:
        episodes, discount = algorithm.eval_episodes, algorithm.eval_discount
        fresh = front.reevaluate(
            env, unseen_key(state.key), num_episodes=episodes, discount=discount
        )
        summary["fresh_hypervolume"] = fresh_volume = fresh.hypervolume()
        lines.append(f"On {episodes} fresh episodes each: hypervolume {fresh_volume:.6g}")

    names, known, levels = env.objective_names, {}, {}
    name, points = _known_front(env) if algorithm.eval_discount == 1 else ("", None)
    if points is not None:
        known[name] = points
        levels[name] = summary["known_hypervolume"] = level = hypervolume(points, front.origin)
        if len(front) and level:
            summary["igd"] = igd = front.igd(points)
            lines.append(f"That is {volume / level:.2%} of the {name}'s {level:.6g}; IGD {igd:.3g}")
        if len(front) and env.num_objectives == 2:
            summary["gap"] = gap = _median_gap(front.returns, points)
            lines.append(f"At equal {names[1]}, {names[0]} is a median of {gap:.3g} below it")

    plots.plot_fronts(run, title, state, names, known)
    plots.plot_quality(run, title, levels)
    if any(np.isfinite(row["prediction_error"]) for row in rows):
        plots.plot_predictions(run, title, algorithm, state, names)
    text_files.write_log(run, rows, lines)
    print(*lines, sep="\n")
    _warn_of_losses(state)
    if not levels or volume < 0.99 * levels[name]:
        _warn_if_stalled(rows, state)
    return summary


def unseen_key(key: jax.Array) -> jax.Array:
    """A key that training never derives from `key`, since it splits that only a few ways."""
    return jax.random.fold_in(key, 1 << 30)


def _known_front(env: Env) -> tuple[str, np.ndarray | None]:
    if isinstance(env, RicePlanner):  # its front takes an optimiser, which an env cannot call
        return "gradient front", gradient_front(env)
    if (points := env.known_front()) is None:
        return "", None
    points = np.asarray(points, float)
    if points.shape[1:] != (env.num_objectives,):
        raise InputError(
            f"{type(env).__name__}.known_front must return [points, {env.num_objectives}], "
            f"not {list(points.shape)}"
        )
    return "known front", points


def _warn_if_stalled(rows: Sequence[Row], state: PGMORLState) -> None:
    """Warn if the whole front comes from the first fifth of a run of 40 or more iterations."""
    returns = state.offspring_returns
    members = front_indices(np.concatenate(returns))
    if len(rows) < 40 or not len(members):
        return
    if (last := int(members.max()) // returns.shape[1] + 1) > len(rows) / 5:
        return
    if len(members) == 1:
        cause = "One policy is best in every objective, so they may not conflict"
    elif not state.scale.size:
        cause = "Objectives of unlike sizes can cause that; normalize_returns='popart' scales them"
    elif rows[-1]["entropy"] < rows[0]["entropy"] / 10:
        cause = "The policies have stopped exploring; raise entropy_coef or lower the learning rate"
    else:
        cause = "Unless it is complete, the learning rate may be too high or the rewards too sparse"
    warnings.warn(
        f"the front stopped growing at iteration {last} of {len(rows)}. {cause}", stacklevel=2
    )


def _median_gap(returns: np.ndarray, known: np.ndarray) -> float:
    """How far `returns` fall short of `known` in the first objective, at an equal second one."""
    first, second = pareto_front(known)[::-1].T
    return float(np.median(np.interp(returns[:, 1], second, first) - returns[:, 0]))


def _warn_of_losses(state: PGMORLState) -> None:
    offspring = np.concatenate(state.offspring_returns)
    if diverged := np.isnan(offspring).any(1).sum():
        warnings.warn(
            f"{diverged} of {len(offspring)} offspring diverged and were left out; "
            "try a lower learning rate",
            stacklevel=2,
        )
    best = pareto_front(offspring)
    if len(best) and not len(state.archive):
        warnings.warn(
            f"no policy got above the origin {_vector(state.origin)} in every objective, so the "
            f"front is empty. Train for longer, or give an origin below {_vector(best.min(0))}",
            stacklevel=2,
        )
    elif below := (best < state.origin).any(1).sum():
        print(
            f"Non-dominated policies left out for lying below the origin: {below}. "
            f"An origin below {_vector(best.min(0))} would keep them"
        )


def _vector(values: np.ndarray) -> str:
    return f"({', '.join(f'{value:.6g}' for value in values)})"
