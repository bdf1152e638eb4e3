"""Kill each command at random moments, resume it, and compare with a run that nobody touched.

    python -m experiments.crashes.kill [--trials 1] [--seed 0] [NAME ...]

In a trial, one run is stopped at each of `MOMENTS` in turn and then left to finish. Every resume is
from another directory. Set JAX_COMPILATION_CACHE_DIR to keep the compiled code for the next time.
"""

import argparse
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from experiments.crashes.commands import TINY, write_inputs
from jaxrl import cli
from jaxrl.runs import Run, checkpoints, storage
from jaxrl.workflows.commands import COMMANDS

# Each process is forked from one that has imported jaxrl, but has not started JAX's back end.
PROCESSES = multiprocessing.get_context("forkserver")


class Moment(NamedTuple):
    """Once `reached(run, rows at the launch, rows in all)`, wait up to `seconds` and signal."""

    name: str
    reached: Callable[[Run, int, int], bool]
    seconds: float
    signal: int = signal.SIGKILL


def _rows(run: Run) -> int:
    path = run.path / "metrics.csv"
    return max(path.read_bytes().count(b"\n") - 1, 0) if path.exists() else 0


def _saving(run: Run) -> bool:
    return any(run.path.glob("checkpoint/*-tmp"))


MOMENTS = (
    Moment("start", lambda run, *_: (run.path / ".lock").exists(), 0.003),
    Moment("save", lambda run, before, _: _rows(run) > before and _saving(run), 0.05),
    Moment("any", lambda run, before, _: _rows(run) > before, 0.2),
    Moment("ctrl-c", lambda run, before, _: _rows(run) > before, 0.05, signal.SIGINT),
    Moment("report", lambda run, _, total: total in checkpoints.saved_chunks(run), 1.0),
)


def launch(main: Callable, arguments: list[str], directory: Path, log: Path):
    process = PROCESSES.Process(target=_command, args=(main, arguments, directory, log))
    process.start()
    return process


def _command(main: Callable, arguments: list[str], directory: Path, log: Path) -> None:
    os.chdir(directory)
    with log.open("a") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    sys.exit(main(arguments))


def trial(main: Callable, arguments: list[str], whole: Run, out: Path, chance: random.Random):
    """Where each signal left the run. Raises `AssertionError` unless it ends just as `whole`."""
    run, log, landings = Run(out), out.with_suffix(".log"), []
    for moment in (*MOMENTS, None):
        before = _rows(run)
        if (out / "config.json").exists():
            process = launch(main, ["resume", "."], out, log)
        else:
            process = launch(main, [*arguments, "--out", out.name], out.parent, log)
        while moment and process.is_alive() and not moment.reached(run, before, _rows(whole)):
            time.sleep(0.001)
        if moment:
            process.join(chance.uniform(0, moment.seconds))
            if process.is_alive():
                os.kill(process.pid, moment.signal)
        process.join()
        if run.finished:
            break
        assert moment and process.exitcode in (130, -moment.signal), log.read_text()
        landings.append(f"{moment.name}: {_state(run, _rows(whole))}")
    assert outcome(run) == outcome(whole), f"{out} differs from {whole.path}"
    return landings


def _state(run: Run, total: int) -> str:
    if not (run.path / "config.json").exists():
        return "before config.json"
    if total in checkpoints.saved_chunks(run):
        return "after the last checkpoint"
    return f"row {_rows(run)}" + ", in mid-save" * _saving(run)


def outcome(run: Run) -> dict:
    """All that a run has to show for itself: its files, its summary and its last state."""
    found = {}
    for path in run.path.rglob("*"):
        name = path.relative_to(run)
        if name.name == "checkpoint":  # its files have random names
            newest = path.resolve() / str(checkpoints.saved_chunks(Run(path.parent))[-1])
            arrays = storage.read(newest).items()
            found[str(name)] = {key: (x.dtype, x.shape, x.tobytes()) for key, x in arrays}
        elif "checkpoint" not in name.parts:
            found[str(name)] = path.is_file() and path.read_bytes()
    # The first names the folder, and the second has the time taken.
    return found | {"config.json": None, "summary.json": run.summary | {"seconds": None}}


def _trials(home: Path, name: str, count: int, chance: random.Random) -> None:
    arguments = [*TINY[name].split(), "--no-progress", "--checkpoint-seconds", "0"]
    process = launch(cli.main, [*arguments, "--out", name], home, home / f"{name}.log")
    process.join()
    assert process.exitcode == 0, (home / f"{name}.log").read_text()
    for number in range(count):
        landings = trial(cli.main, arguments, Run(home / name), home / f"{name}-{number}", chance)
        print(f"{name}: equal after {len(landings)} stops ({'; '.join(landings)})", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(TINY), metavar="NAME")
    parser.add_argument("--trials", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    modules = [command.location.partition(":")[0] for command in COMMANDS.values()]
    PROCESSES.set_forkserver_preload(["tyro", *modules])
    with tempfile.TemporaryDirectory() as home:
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", f"{home}/compiled")
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
        write_inputs(Path(home))
        chance = random.Random(options.seed)
        for name in options.names:
            _trials(Path(home), name, options.trials, chance)
