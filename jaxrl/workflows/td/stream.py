"""The cleaned stream that a run keeps on disk, and reads a chunk at a time."""

import dataclasses
import json
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from jaxrl.core.errors import InputError
from jaxrl.readers.sensors.log import SensorLog
from jaxrl.readers.tables.layout import heading_key
from jaxrl.readers.tables.report import Report, listing
from jaxrl.runs import Run
from jaxrl.workflows.td import robot

FILES = ("stream.json", "stream.f32")
_DTYPE = np.dtype("<f4")


@dataclasses.dataclass(frozen=True)
class Channel:
    """`low` and `high` are in its own units. `held` and `missing` count samples."""

    name: str
    low: float = 0.0
    high: float = 1.0
    held: int = 0
    missing: int = 0


@dataclasses.dataclass(frozen=True)
class Stream:
    """What is known of a stream, without its samples.

    On disk each row has the readings, scaled to `[0, 1]` with NaN for a missing one, and then a
    flag: 1 if a break in time comes before it.

    Attributes:
        source: The file's name, or what else made it.
        num_samples: Its length.
        channels: Those that vary, and so are predicted.
        constant: The names of those that never change.
        empty: The names of those with no reading.
        num_breaks: The jumps in time that are too long to bridge.
        num_late: The shorter ones, of over twice the usual interval. They count as one step.
        clock: The file's columns that gave the times, if any.
    """

    source: str
    num_samples: int
    channels: tuple[Channel, ...]
    constant: tuple[str, ...] = ()
    empty: tuple[str, ...] = ()
    num_breaks: int = 0
    num_late: int = 0
    clock: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [channel.name for channel in self.channels]

    def positions(self, names: Sequence[str]) -> list[int]:
        """Where some channels are, by their names in any letter case."""
        places = {heading_key(name): place for place, name in enumerate(self.names)}
        places |= {name: place for place, name in enumerate(self.names)}
        for name in names:
            if name not in places and heading_key(name) not in places:
                raise InputError(
                    f"{self.source} has no varying channel {name!r}; it has {listing(self.names)}"
                )
        return list(dict.fromkeys(places[n if n in places else heading_key(n)] for n in names))

    def save(self, run: Run, blocks: Iterator[np.ndarray]) -> None:
        with (run.path / "stream.f32").open("wb") as file:
            for block in blocks:
                file.write(block.astype(_DTYPE).tobytes())
        text = json.dumps(dataclasses.asdict(self), indent=2)
        (run.path / "stream.json").write_text(text + "\n", encoding="utf-8")

    @classmethod
    def open(cls, run: Run) -> "Stream":
        try:
            fields = json.loads((run.path / "stream.json").read_bytes())
            fields["channels"] = tuple(Channel(**channel) for channel in fields["channels"])
            stream = cls(**fields)
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(f"{run.path / 'stream.json'} is damaged: {error}") from None
        if (run.path / "stream.f32").stat().st_size != stream.num_samples * stream._row_bytes:
            raise InputError(f"{run.path / 'stream.f32'} is damaged: it has the wrong size")
        return stream

    def read(self, run: Run, start: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Readings `[count, channels]` and break flags `[count]`. Past the end, all is missing."""
        width = len(self.channels) + 1
        rows = np.full((count, width), np.nan, _DTYPE)
        found = np.fromfile(
            run.path / "stream.f32", _DTYPE, count * width, offset=start * self._row_bytes
        )
        rows[: len(found) // width] = found.reshape(-1, width)
        return rows[:, :-1], rows[:, -1] == 1

    @property
    def _row_bytes(self) -> int:
        return (len(self.channels) + 1) * _DTYPE.itemsize


def simulated(
    seed: int, num_samples: int, channels: Sequence[str]
) -> tuple[Stream, Iterator[np.ndarray]]:
    whole = Stream("the simulated robot", num_samples, tuple(map(Channel, robot.CHANNELS)))
    kept = whole.positions(channels or whole.names)
    blocks = (
        np.pad(block[:, kept], ((0, 0), (0, 1))) for block in robot.simulate(seed, num_samples)
    )
    return dataclasses.replace(whole, channels=tuple(whole.channels[i] for i in kept)), blocks


def cleaned(
    log: SensorLog, source: str, num_samples: int | None, max_gap: int, report: Report
) -> tuple[Stream, Iterator[np.ndarray]]:
    """The first samples of `log`, scaled and with short gaps bridged. Reports what it finds."""
    readings = pd.DataFrame(log.values[:num_samples], columns=log.names)
    low, high = readings.min(), readings.max()
    varies = high > low
    if not varies.any():
        raise InputError(f"{source}: no channel ever changes, so there is nothing to predict")
    intervals = _intervals(None if log.times is None else log.times[:num_samples], len(readings))
    breaks = intervals > max_gap + 1.5
    recorded = readings.loc[:, varies]
    bridged = recorded.groupby(breaks.cumsum()).ffill(limit=max_gap) if max_gap else recorded
    missing = bridged.isna().sum()
    facts = pd.concat([low, high, recorded.isna().sum() - missing, missing], axis=1, join="inner")
    stream = Stream(
        source=source,
        num_samples=len(readings),
        channels=tuple(Channel(*row) for row in facts.itertuples()),
        constant=tuple(readings.columns[high == low]),
        empty=tuple(readings.columns[low.isna()]),
        num_breaks=int(breaks.sum()),
        num_late=int(((intervals > 2) & ~breaks).sum()),
        clock=log.clock,
    )
    _note_gaps(stream, max_gap, report)
    # Halved, since the difference of two finite numbers may overflow.
    scaled = (bridged / 2 - low[varies] / 2) / (high[varies] / 2 - low[varies] / 2)
    return stream, iter([np.column_stack([scaled.to_numpy(_DTYPE), breaks])])


def _intervals(times: np.ndarray | None, length: int) -> np.ndarray:
    """The time before each sample, as a multiple of the usual time between two ticks."""
    steps = np.zeros(length) if times is None else np.diff(times, prepend=times[0])
    return steps / np.median(steps[steps > 0]) if steps.any() else steps


def _note_gaps(stream: Stream, max_gap: int, report: Report) -> None:
    held = sum(channel.held for channel in stream.channels)
    missing = sum(channel.missing for channel in stream.channels)
    gappy = [channel.name for channel in stream.channels if channel.held or channel.missing]
    notes = {
        f"left out constant channels: {listing(stream.constant)}": stream.constant,
        f"left out channels with no reading: {listing(stream.empty)}": stream.empty,
        f"readings are missing in {listing(gappy)}: {held:,} bridged by the last one, and "
        f"{missing:,} neither learnt from nor scored (--max-gap is {max_gap})": gappy,
        f"breaks in time, across which nothing is learnt or scored: {stream.num_breaks:,}": (
            stream.num_breaks
        ),
        f"intervals of over twice the usual, each taken as one step: {stream.num_late:,}": (
            stream.num_late
        ),
    }
    for note, applies in notes.items():
        if applies:
            report.add(note)
