"""Every prediction of a run, kept a chunk at a time, and then written out beside its time."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
from jaxtyping import ArrayLike, Float

from jaxrl.core.errors import InputError
from jaxrl.core.files import sync
from jaxrl.readers.sensors.stream import DTYPE, TIMES, Stream, unscaled
from jaxrl.readers.tables.files import write_csv
from jaxrl.runs import Run

FILES = _RAW, _TABLE = "predictions.f32", "predictions.csv"
_CELLS = 10**6  # the most predictions in memory at once
_DIGITS = 7  # kept of a channel's range, since float32 holds no more


def keep(run: Run, start: int, predictions: Float[ArrayLike, "steps scales channels"]) -> None:
    """Save the predictions from sample `start` on, over any that a stopped run left there."""
    rows, path = np.asarray(predictions, DTYPE), run.path / _RAW
    path.touch()
    _check_length(run, start * rows[0].nbytes)
    with path.open("r+b") as file:
        file.seek(start * rows[0].nbytes)
        file.write(rows.tobytes())
    sync(path)


def write(run: Run, stream: Stream, timescales: Sequence[float]) -> None:
    names = [f"{name} [{scale:g}]" for name in stream.names for scale in timescales]
    _check_length(run, stream.num_samples * len(names) * DTYPE.itemsize)
    shape = stream.num_samples, len(timescales), len(stream.channels)
    raw, size = np.memmap(run.path / _RAW, DTYPE, "r", shape=shape), max(_CELLS // len(names), 1)
    low, high = np.array([(channel.low, channel.high) for channel in stream.channels]).T
    scales = 10.0 ** (_DIGITS - np.ceil(np.log10(high / 2 - low / 2))).clip(0, 300)
    clocks = (
        pd.read_csv(run.path / TIMES, dtype=str, keep_default_na=False, chunksize=size)
        if stream.clock
        else itertools.repeat(None)
    )
    for clock, start in zip(clocks, range(0, len(raw), size), strict=False):
        values = unscaled(raw[start : start + size].astype(float), low, high)
        values = ((values * scales).round() / scales).swapaxes(1, 2).reshape(len(values), -1)
        table = pd.DataFrame(values, range(start, start + len(values)), names)
        table = pd.concat(
            [table.index.to_series(name="sample") if clock is None else clock, table], axis=1
        )
        if not start:
            write_csv(table.iloc[:0], run.path / _TABLE)
        table.to_csv(run.path / _TABLE, mode="a", header=False, index=False, lineterminator="\n")


def _check_length(run: Run, num_bytes: int) -> None:
    path = run.path / _RAW
    if not path.exists() or path.stat().st_size < num_bytes:
        raise InputError(
            f"{path} is missing or cut short; remove {run.path / 'checkpoint'} to start again"
        )
