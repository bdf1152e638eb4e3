"""The time to an answer: whole commands, from the shell to a stated quality."""

import contextlib
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from experiments.benchmarks.report import rounded

HEADER = "| Answer | Cores | Seconds | Quality | Released, seconds | Its quality |\n"
HEADER += "| --- " * 6 + "|"
RELEASED = "JAXRL_RELEASED_PYTHON"


class Answer(NamedTuple):
    """A row of the table.

    Attributes:
        command: What follows `jaxrl`.
        released: The same for the released commit, if it has such a command.
        quality: The summary's entry that judges the result.
        stop: Ends the run early, at the first row of `metrics.csv` for which it is true.
        warm: Time a second run, which finds the first one's compiled code.
    """

    title: str
    command: str
    released: str | None
    quality: str | None = None
    stop: Callable[[dict[str, str]], bool] | None = None
    cores: int = 1
    warm: bool = False


class Timing(NamedTuple):
    """One run. If it ended without the answer, `seconds` are those of the whole run."""

    seconds: float
    quality: float | None
    answered: bool = True


def _has_the_papers_front(row: dict[str, str]) -> bool:
    return float(row["hypervolume"] or 0) >= 5.77e6  # Xu et al. (2020), table 1


_FRONT = "pgmorl train --env mo-"
_STARTED = (
    *(f"rice {verb}" for verb in ("train", "optimize", "ensemble")),
    *("saoe train", "td nexting", "bridge train"),
    *("ppo train --env cartpole", "pgmorl train --env lqg2"),
)
ANSWERS = {
    "answers": [
        Answer("RICE by PPO", "rice train", "rice train", "mean_return"),
        Answer("RICE by gradients", "rice train --learner gradient", "rice train", "mean_return"),
        Answer(
            "HalfCheetah, the paper's hypervolume",
            f"{_FRONT}halfcheetah --preset fast",
            f"{_FRONT}halfcheetah --preset paper",
            "hypervolume",
            _has_the_papers_front,
        ),
        *(
            Answer(f"The quick preset on {x}", _FRONT + x, _FRONT + x, "hypervolume", cores=2)
            for x in ("halfcheetah", "hopper", "swimmer", "walker2d")
        ),
    ],
    "starts": [
        Answer(f"First update of `{x}`, {kind}", x, x, None, lambda _: True, 2, kind == "warm")
        for x in _STARTED
        for kind in ("cold", "warm")
    ],
}


def measure(answer: Answer, seeds: list[int]) -> dict[str, Any]:
    """Medians over the seeds. The two versions take turns, so drift hits both alike."""
    versions = {"jaxrl": (sys.executable, answer.command)}
    if answer.released and RELEASED in os.environ:
        versions["released"] = os.environ[RELEASED], answer.released
    runs = [{name: _timed(answer, *x, seed) for name, x in versions.items()} for seed in seeds]
    result: dict[str, Any] = {"work": answer.title, "cores": answer.cores, "seeds": seeds}
    for name in versions:
        seconds, qualities, answered = zip(*(run[name] for run in runs), strict=True)
        quality = statistics.median(qualities) if answer.quality else None
        result[name] = {"seconds": statistics.median(seconds), "quality": quality}
        result[name]["is_lower_bound"] = not all(answered)
        result[name]["by_seed"] = [run[name] for run in runs]
    return result


def line(row: dict[str, Any]) -> str:
    cells = [row["work"], str(row["cores"])]
    for found in row["jaxrl"], row.get("released", {}):
        seconds, quality = found.get("seconds"), found.get("quality")
        bound = "at least " if found.get("is_lower_bound") else ""
        cells.append(bound + rounded(seconds) if seconds else "")
        cells.append("" if quality is None else rounded(quality, 4))
    return f"| {' | '.join(cells)} |"


def _timed(answer: Answer, python: str, command: str, seed: int) -> Timing:
    with tempfile.TemporaryDirectory() as scratch:
        for attempt in range(1 + answer.warm):
            out = Path(scratch, str(attempt))
            words = [python, "-m", "jaxrl", *command.split(), "--seed", str(seed), "--out", out]
            with _running(words, scratch, answer.cores) as process:
                found = watch(answer, process, out)
        return found


def watch(answer: Answer, process: subprocess.Popen, out: Path) -> Timing:
    """Wall seconds until the run in `out` has the answer or ends, and its quality then."""
    start, seen = time.perf_counter(), 0
    while answer.stop:
        ended, rows = process.poll() is not None, _whole_rows(out / "metrics.csv")
        if row := next(filter(answer.stop, rows[seen:]), None):
            quality = answer.quality and float(row[answer.quality])
            return Timing(time.perf_counter() - start, quality)
        if ended:
            break
        seen = len(rows)
        time.sleep(max(0.02, (time.perf_counter() - start) / 500))
    if process.wait():
        raise RuntimeError(f"{process.args} failed")
    quality = json.loads((out / "summary.json").read_bytes()).get(answer.quality)
    return Timing(time.perf_counter() - start, quality, answered=not answer.stop)


def _whole_rows(path: Path) -> list[dict[str, str]]:
    lines = path.read_text(encoding="utf-8").split("\n")[:-1] if path.exists() else []
    return list(csv.DictReader(lines))


@contextlib.contextmanager
def _running(words: list[Any], scratch: str, cores: int) -> Iterator[subprocess.Popen]:
    def pin() -> None:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-cores:])

    with subprocess.Popen(
        [*words, "--no-progress"],
        cwd=scratch,  # so that no Python finds the clone's jaxrl in place of its own
        env=os.environ | {"JAX_COMPILATION_CACHE_DIR": str(Path(scratch, "compiled"))},
        stdout=subprocess.DEVNULL,
        preexec_fn=pin if hasattr(os, "sched_setaffinity") else None,
    ) as process:
        try:
            yield process
        finally:
            process.kill()
