"""The cleaned stream that a run keeps on disk, and reads a chunk at a time."""

import dataclasses
import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jaxrl.core.errors import InputError
from jaxrl.envs import wanderer
from jaxrl.readers.sensors.log import SensorLog
from jaxrl.readers.tables.files import write_csv
from jaxrl.readers.tables.layout import heading_key
from jaxrl.readers.tables.report import Report, listing

TIMES = "times.csv"
FILES = ("stream.json", "stream.f32", TIMES)
DTYPE = np.dtype("<f4")
_TAIL = 0.005  # the share of a channel's readings, at each end, that may be wild
_FENCE = 2.0  # a wild one lies this many times the spread of the others beyond them


@dataclasses.dataclass(frozen=True)
class Channel:
    """One sensor's range, and counts of its faulty readings.

    Attributes:
        low, high: Its range, in its own units, without the wild readings.
        held: The absent readings for which the last one stands in.
        missing: The other absent ones.
        wild: The readings that lie far outside all others.
    """

    name: str
    low: float = 0.0
    high: float = 1.0
    held: int = 0
    missing: int = 0
    wild: int = 0


@dataclasses.dataclass(frozen=True)
class Stream:
    """What is known of a stream, without its samples.

    On disk each row has the readings, scaled so that the range is `[0, 1]`, with NaN for a missing
    one, and then a flag: 1 if a break in time comes before it.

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

    def save(self, folder: Path, blocks: Iterator[np.ndarray]) -> None:
        with (folder / "stream.f32").open("wb") as file:
            for block in blocks:
                file.write(block.astype(DTYPE).tobytes())
        text = json.dumps(dataclasses.asdict(self), indent=2)
        (folder / "stream.json").write_text(text + "\n", encoding="utf-8")

    @classmethod
    def open(cls, folder: Path) -> "Stream":
        try:
            fields = json.loads((folder / "stream.json").read_bytes())
            fields["channels"] = tuple(Channel(**channel) for channel in fields["channels"])
            stream = cls(**fields)
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(f"{folder / 'stream.json'} is damaged: {error}") from None
        if (folder / "stream.f32").stat().st_size != stream.num_samples * stream._row_bytes:
            raise InputError(f"{folder / 'stream.f32'} is damaged: it has the wrong size")
        return stream

    def read(self, folder: Path, start: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Readings `[count, channels]` and break flags `[count]`. Past the end, all is missing."""
        width = len(self.channels) + 1
        rows = np.full((count, width), np.nan, DTYPE)
        found = np.fromfile(
            folder / "stream.f32", DTYPE, count * width, offset=start * self._row_bytes
        )
        rows[: len(found) // width] = found.reshape(-1, width)
        return rows[:, :-1], rows[:, -1] == 1

    @property
    def _row_bytes(self) -> int:
        return (len(self.channels) + 1) * DTYPE.itemsize


def simulated(
    seed: int, num_samples: int, channels: Sequence[str]
) -> tuple[Stream, Iterator[np.ndarray]]:
    whole = Stream("the simulated robot", num_samples, tuple(map(Channel, wanderer.CHANNELS)))
    kept = whole.positions(channels or whole.names)
    blocks = (
        np.pad(block[:, kept], ((0, 0), (0, 1))) for block in wanderer.simulate(seed, num_samples)
    )
    return dataclasses.replace(whole, channels=tuple(whole.channels[i] for i in kept)), blocks


def cleaned(
    log: SensorLog, source: str, num_samples: int | None, max_gap: int, report: Report
) -> tuple[Stream, Iterator[np.ndarray]]:
    """The first samples of `log`, scaled and with short gaps bridged. Reports what it finds."""
    readings = pd.DataFrame(log.values[:num_samples], columns=log.names)
    low, high = (
        pd.Series(ends, log.names) for ends in zip(*map(_range, readings.T.to_numpy()), strict=True)
    )
    varies = high > low
    if not varies.any():
        raise InputError(f"{source}: no channel ever changes, so there is nothing to predict")
    intervals = _intervals(None if log.times is None else log.times[:num_samples], len(readings))
    breaks = intervals > max_gap + 1.5
    recorded = readings.loc[:, varies]
    bridged = recorded.groupby(breaks.cumsum()).ffill(limit=max_gap) if max_gap else recorded
    missing = bridged.isna().sum()
    held, wild = recorded.isna().sum() - missing, (readings.lt(low) | readings.gt(high)).sum()
    facts = pd.concat([low, high, held, missing, wild], axis=1, join="inner")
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
    rows = scaled(bridged.to_numpy(), low[varies].to_numpy(), high[varies].to_numpy())
    return stream, iter([np.column_stack([rows.astype(DTYPE), breaks])])


def save_times(folder: Path, stamps: pd.DataFrame) -> None:
    """The clock's cells. A number that was read as text must not be quoted as a formula."""
    numbers = stamps.select_dtypes(["object", "string"]).apply(pd.to_numeric, errors="coerce")
    negative = numbers.loc[:, (numbers < 0).any() & numbers.notna().all()]
    write_csv(stamps.assign(**dict(negative.items())), folder / TIMES)


def scaled(readings: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    # Halved, since the difference of two finite numbers may overflow.
    with np.errstate(over="ignore"):
        return ((readings / 2 - low / 2) / (high / 2 - low / 2)).clip(-1e30, 1e30)


def unscaled(shares: np.ndarray, low: ArrayLike, high: ArrayLike) -> np.ndarray:
    return 2 * (np.divide(low, 2) + shares * (np.divide(high, 2) - np.divide(low, 2)))


def _range(readings: np.ndarray) -> tuple[float, float]:
    """The least and the greatest of a channel's readings that are not wild."""
    readings = np.sort(readings[~np.isnan(readings)])
    if not len(readings):
        return np.nan, np.nan
    # A channel that mostly rests, as a rain gauge does, has its spread in the other readings.
    median = readings[len(readings) // 2]
    moving = readings[readings != median]
    if len(moving) > 2:  # in eighths, so that no difference of two readings overflows
        tail = math.ceil(_TAIL * len(moving))
        low, high = min(moving[tail], median) / 8, max(moving[-1 - tail], median) / 8
        outside = np.maximum(low - readings / 8, readings / 8 - high)
        readings = readings[outside <= _FENCE * (high - low)]
    return readings[0], readings[-1]


def _intervals(times: np.ndarray | None, length: int) -> np.ndarray:
    """The time before each sample, as a multiple of the usual time between two ticks."""
    steps = np.zeros(length) if times is None else np.diff(times, prepend=times[0])
    return steps / np.median(steps[steps > 0]) if steps.any() else steps


def _note_gaps(stream: Stream, max_gap: int, report: Report) -> None:
    held = sum(channel.held for channel in stream.channels)
    missing = sum(channel.missing for channel in stream.channels)
    gappy = [channel.name for channel in stream.channels if channel.held or channel.missing]
    wild = {channel.name: channel.wild for channel in stream.channels if channel.wild}
    notes = {
        f"wild readings, which were left out of the range of {listing(list(wild))}: "
        f"{sum(wild.values()):,}": wild,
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
