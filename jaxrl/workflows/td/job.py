"""`jaxrl td nexting`: from a sensor log to a finished run folder."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from jaxrl.readers.sensors.log import read_log
from jaxrl.readers.tables.report import Report
from jaxrl.runs import Run
from jaxrl.runs.folder import Row
from jaxrl.runs.given import Given
from jaxrl.runs.loop import Chunk, run_chunks
from jaxrl.workflows.td import report, stream
from jaxrl.workflows.td.config import NextingConfig, dialect_of, validate
from jaxrl.workflows.td.predictors import METHODS, Predictors, Progress
from jaxrl.workflows.td.stream import Stream
from jaxrl.workflows.workflow import Workflow

_SIMULATED_SAMPLES = 100_000


def nexting(config: NextingConfig | None = None) -> Run:
    """Run `jaxrl td nexting`, and return its folder."""
    return WORKFLOW.start(config or NextingConfig())


class _Inputs(NamedTuple):
    stream: Stream
    blocks: Iterator[np.ndarray]  # the samples, which leave memory once they are saved
    predictors: Predictors
    chunk_steps: int


class _Workflow(Workflow[NextingConfig]):
    command = "td nexting"
    files = (*stream.FILES, *report.FILES)
    config_type = NextingConfig

    def prepare(self, config: NextingConfig, run: Run | None, given: Given) -> _Inputs:
        validate(config)
        source, blocks = (Stream.open(run), iter(())) if run else _new_stream(config)
        source.positions(config.plot)
        predictors = Predictors.of(config, len(source.channels), source.num_samples)
        jax.eval_shape(predictors.init)  # the learners check their settings
        steps = run.config["chunk_steps"] if run else _chunk_steps(source, predictors)
        return _Inputs(source, blocks, predictors, steps)

    def save_inputs(self, inputs: _Inputs, run: Run) -> None:
        inputs.stream.save(run, inputs.blocks)

    def facts(self, inputs: _Inputs) -> dict[str, Any]:
        return {"chunk_steps": inputs.chunk_steps}

    def work(self, run: Run, config: NextingConfig, inputs: _Inputs) -> dict[str, Any]:
        source, _, predictors, steps = inputs

        def advance(progress: Progress, rows: Sequence[Row]) -> Chunk:
            start = len(rows) * steps
            progress, tally = predictors.advance(
                progress, *source.read(run, start, steps + 1), start
            )
            errors = pd.DataFrame(tally.rmse.swapaxes(1, 2).reshape(-1, len(METHODS))).mean()
            row: Row = {"samples": min(start + steps + 1, source.num_samples)}
            row |= {f"{name}_rmse": error for name, error in zip(METHODS, errors, strict=True)}
            finite = jnp.isfinite(progress.learners["autostep"].weights).all()
            return Chunk(progress, row, bool(finite))

        # One step more than there are transitions, since it brings the last verdict.
        num_chunks = math.ceil(source.num_samples / steps)
        progress = run_chunks(
            run,
            predictors.init(),
            advance,
            num_chunks,
            checkpoint_seconds=config.checkpoint_seconds,
            progress=config.progress,
            shown=("autostep_rmse", "td_rmse"),
        )
        padding = num_chunks * steps - (source.num_samples - 1)
        return report.write(run, config, source, predictors, progress, padding)


def _new_stream(config: NextingConfig) -> tuple[Stream, Iterator[np.ndarray]]:
    if config.data is None:
        return stream.simulated(config.seed, config.samples or _SIMULATED_SAMPLES, config.channels)
    notes = Report()
    log = read_log(
        config.data,
        notes,
        channels=config.channels,
        time_column=config.time_column,
        date_format=config.date_format,
        missing=[str(code) for code in config.missing],
        dialect=dialect_of(config),
    )
    try:
        return stream.cleaned(log, Path(config.data).name, config.samples, config.max_gap, notes)
    finally:  # what was left out may be why nothing is left to predict
        notes.tell(config.data)


def _chunk_steps(source: Stream, predictors: Predictors) -> int:
    """Short enough for a learning curve, and for a chunk to take no more than a few seconds."""
    weights = predictors.hordes["td"].num_demons * predictors.coder.num_features
    return max(min(1000, source.num_samples // 25, 300_000_000 // weights), 1)


WORKFLOW = _Workflow()
