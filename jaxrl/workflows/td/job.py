"""`jaxrl td nexting`: from a sensor log to a finished run folder."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from jaxrl.algorithms.td.history import History
from jaxrl.analysis.nexting.predictors import Predictors, Progress
from jaxrl.readers.sensors import stream
from jaxrl.readers.sensors.log import read_log
from jaxrl.readers.sensors.stream import Stream
from jaxrl.readers.tables.report import Report
from jaxrl.runs import Run
from jaxrl.runs.folder import Row
from jaxrl.runs.given import Given
from jaxrl.runs.loop import Chunk, run_chunks
from jaxrl.workflows.td import forecasts, live, report
from jaxrl.workflows.td.config import NextingConfig, dialect_of, settled, validate
from jaxrl.workflows.workflow import Workflow

_SIMULATED_SAMPLES = 100_000


def nexting(config: NextingConfig | None = None) -> Run:
    """Run `jaxrl td nexting`, and return its folder."""
    return WORKFLOW.start(config or NextingConfig())


class _Inputs(NamedTuple):
    stream: Stream
    blocks: Iterator[np.ndarray]  # the samples, which leave memory once they are saved
    stamps: pd.DataFrame | None
    predictors: Predictors
    chunk_steps: int


class _Workflow(Workflow[NextingConfig]):
    command = "td nexting"
    files = (*stream.FILES, *report.FILES, *forecasts.FILES, live.FILE)
    config_type = NextingConfig

    def settle(self, config: NextingConfig, given: Given) -> tuple[NextingConfig, Given]:
        return settled(config), given

    def prepare(self, config: NextingConfig, run: Run | None, given: Given) -> _Inputs:
        validate(config)
        source, blocks, stamps = (
            (Stream.open(run.path), iter(()), None) if run else _new_stream(config)
        )
        source.positions(config.plot)  # refuses a name that is no channel
        predictors = Predictors.of(config, len(source.channels), source.num_samples, config.warmup)
        jax.eval_shape(predictors.init)  # the learners check their settings
        steps = run.config["chunk_steps"] if run else _chunk_steps(source, predictors)
        return _Inputs(source, blocks, stamps, predictors, steps)

    def save_inputs(self, inputs: _Inputs, run: Run) -> None:
        inputs.stream.save(run.path, inputs.blocks)
        if inputs.stamps is not None:
            stream.save_times(run.path, inputs.stamps)

    def facts(self, inputs: _Inputs) -> dict[str, Any]:
        return {"chunk_steps": inputs.chunk_steps}

    def work(self, run: Run, config: NextingConfig, inputs: _Inputs) -> dict[str, Any]:
        source, _, _, predictors, steps = inputs
        methods = predictors.methods
        # A run saved in format 1, which has no `features`, did not keep its earlier predictions.
        keeps = config.predictions and config.features is not None

        def advance(progress: Progress, rows: Sequence[Row]) -> Chunk:
            start = len(rows) * steps
            progress, tally, predictions = predictors.advance(
                progress, *source.read(run.path, start, steps + 1), start
            )
            if keeps:
                forecasts.keep(run, start, predictions)
            errors = pd.DataFrame(tally.rmse.swapaxes(1, 2).reshape(-1, len(methods))).mean()
            row: Row = {"samples": min(start + steps + 1, source.num_samples)}
            row |= {f"{name}_rmse": error for name, error in zip(methods, errors, strict=True)}
            finite = np.isfinite(progress.learners[config.learner].weights).all()
            return Chunk(progress, row, bool(finite))

        # One step more than there are transitions, since that step scores the last prediction.
        num_chunks = math.ceil(source.num_samples / steps)
        progress = run_chunks(
            run,
            jax.jit(lambda: predictors.init())(),
            advance,
            num_chunks,
            checkpoint_seconds=config.checkpoint_seconds,
            progress=config.progress,
            shown=(f"{config.learner}_rmse", "repeat_rmse"),
        )
        (last,), _ = source.read(run.path, source.num_samples - 1, 1)
        history = progress.history or History.empty(len(last))
        state = live.state_after(progress.learners[config.learner], history, last)
        live.Predictor(config, source.channels, state).save(run.path / live.FILE)
        if keeps:
            forecasts.write(run, source, config.timescales)
        padding = num_chunks * steps - (source.num_samples - 1)
        return report.write(run, config, source, predictors, progress, padding)


def _new_stream(config: NextingConfig) -> tuple[Stream, Iterator[np.ndarray], Any]:
    if config.data is None:
        samples = config.samples or _SIMULATED_SAMPLES
        return *stream.simulated(config.seed, samples, config.channels), None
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
    name = Path(config.data).name
    stamps = None if log.stamps is None else log.stamps.iloc[: config.samples]
    try:
        return *stream.cleaned(log, name, config.samples, config.max_gap, notes), stamps
    finally:  # what was left out may be why nothing is left to predict
        notes.tell(config.data)


def _chunk_steps(source: Stream, predictors: Predictors) -> int:
    """Short enough for a learning curve, and for a chunk to take no more than a few seconds."""
    weights = predictors.chosen.horde.num_demons * predictors.chosen.num_features
    return max(min(1000, source.num_samples // 25, 300_000_000 // weights), 1)


WORKFLOW = _Workflow()
