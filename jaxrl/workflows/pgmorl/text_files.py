"""The text files that the original writes, under the same names and in the same layout."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxrl.algorithms.pgmorl import Blends, PGMORLState
from jaxrl.algorithms.pgmorl.state import Pool
from jaxrl.core.simplex import unit_length, unit_sum
from jaxrl.runs import Run, settings
from jaxrl.runs.folder import Row

# The flags of these settings cannot say None, so they are then left out.
_LEFT_TO_DEFAULT = "init_from", "normalize_observations"


def write_arguments(run: Run, config: Any) -> None:
    """`args.txt`: the flags that give these settings."""
    _write(run.path / "args.txt", _flags(settings.to_json(config)))


def write_log(run: Run, rows: Sequence[Row], closing: Iterable[str] = ()) -> None:
    """`log.txt`: a line for each generation, rewritten whole so that a resumed run repeats none."""
    line = (
        "generation {generation}, iteration {update}: hypervolume {hypervolume:.6g}, "
        "sparsity {sparsity:.6g}, {front_size} policies"
    )
    numbered = (row | {"update": update} for update, row in enumerate(rows, start=1))
    lines = [line.format(**row) for row in numbered if row["generation_ended"]]
    _write(run.path / "log.txt", [*lines, *closing])


def write_generation(run: Run, state: PGMORLState, start: int, with_predictions: bool) -> None:
    """The folder for the generation that began at iteration `start`, and has just ended."""
    folder, graph, tasks = run.path / str(state.iteration), state.graph, state.assignment
    tables = {
        "ep/objs.txt": state.archive.returns,
        "population/objs.txt": state.population.returns,
        "elites/elites.txt": tasks.returns,
        "elites/weights.txt": unit_sum(tasks.weights / state._units),
        "elites/offsprings.txt": np.concatenate(state.offspring_returns[start:].swapaxes(0, 1)),
    }
    if with_predictions:
        tables["elites/predictions.txt"] = tasks.predicted
    for name, table in tables.items():
        _write(folder / name, _vectors(table))
    weights = unit_length(graph.weights / state._units)
    nodes = zip(_vectors(weights), _vectors(graph.returns), graph.parent, strict=True)
    lines = [";".join(map(str, node)) for node in nodes]
    members = state.population.node
    _write(folder / "population/optgraph.txt", [len(lines), *lines, len(members), *members])


def write_final(run: Run, archive: Pool) -> None:
    moments = archive.learners.return_moments
    pairs = zip(moments.mean, moments.variance, strict=True)
    _write(run.path / "final/objs.txt", _vectors(archive.returns))
    _write(run.path / "final/weights.txt", _vectors(archive.weights))
    _write(run.path / "final/env_params.txt", (f"obj_rms: mean: {m} var: {v}" for m, v in pairs))


def write_blends(run: Run, blends: Blends) -> None:
    recipes = zip(blends.first, blends.second, blends.share, strict=True)
    _write(run.path / "interpolated/objs.txt", _vectors(blends.returns))
    _write(run.path / "interpolated/blends.txt", (",".join(map(str, row)) for row in recipes))


def _flags(values: dict[str, Any]) -> Iterator[str]:
    for name, value in values.items():
        flag = name.replace("_", "-")
        if name == "env_options":
            if value:
                yield " ".join([f"--{flag}", *(f"{k} {v}" for k, v in value.items())])
        elif isinstance(value, dict):
            yield from _flags(value)
        elif isinstance(value, bool) and name != "unit_free":  # that flag takes a value
            yield f"--{flag}" if value else f"--no-{flag}"
        elif name != "out" and (value is not None or name not in _LEFT_TO_DEFAULT):
            yield " ".join([f"--{flag}", *map(str, np.ravel(value))])


def _vectors(table: np.ndarray) -> list[str]:
    """A line for each row, with the original's six decimals, or more where they would round."""
    return [",".join(np.format_float_positional(x, min_digits=6) for x in row) for row in table]


def _write(path: Path, lines: Iterable[Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="")
