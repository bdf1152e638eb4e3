"""Timing that stays fair on a machine whose speed drifts."""

import dataclasses
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax


class Needs(NamedTuple):
    """What one step cannot do without: floating-point operations, and bytes read and written."""

    operations: float = 0
    bytes: float = 0


@dataclasses.dataclass(frozen=True)
class Work:
    """`run` does `steps` live env steps each time it is called, and waits for the result.

    Work in another process has no `steps`: its `run` returns its own rate.
    """

    run: Callable[[], Any]
    steps: int | None
    compile_seconds: float = 0.0
    needs: Needs | None = None


@dataclasses.dataclass(frozen=True)
class Case:
    """A row of the table.

    Attributes:
        size: In `unit`s. The case is also run at ten times it.
        ours: Builds our work for a size.
        peers: The same for each peer, by name. One that raises `ImportError` is reported missing.
        pinned: One core and CPU time; otherwise all cores and wall time.
        max_rounds: A cap for a case whose peer is slow.
    """

    title: str
    size: int
    ours: Callable[[int], Work]
    peers: dict[str, Callable[[int], Work]]
    pinned: bool = True
    max_rounds: int = 1000
    unit: str = "envs"


def compiled(
    function: Callable[..., Any], *arguments: Any, steps: int, needs: Needs | None = None
) -> Work:
    start = time.perf_counter()
    executable = jax.jit(function).lower(*arguments).compile()
    seconds = time.perf_counter() - start
    return Work(lambda: jax.block_until_ready(executable(*arguments)), steps, seconds, needs)


def in_other_python(variable: str, script: str, *arguments: str) -> Work:
    """A peer whose pins may clash with JAX's, run by the Python that `variable` names."""
    command = [os.environ.get(variable, sys.executable), "-P", Path(__file__).with_name(script)]
    peer = subprocess.Popen(
        [*command, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    if peer.stdout.readline() != "ready\n":
        raise ImportError(script)

    def run() -> float:
        print(file=peer.stdin, flush=True)
        return float(peer.stdout.readline())

    return Work(run, None)


def race(
    works: dict[str, Work], clock: Callable[[], float], rounds: int, seconds: float = 0.3
) -> dict[str, list[float]]:
    """Each work's steps per second in every round. They take turns, so drift hits all alike."""
    rates: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(rounds):
        for name, work in works.items():
            if work.steps is None:
                rates[name].append(work.run())
                continue
            start, calls = clock(), 0
            while clock() - start < seconds:
                work.run()
                calls += 1
            rates[name].append(calls * work.steps / (clock() - start))
    return rates


def median_ratio(ours: list[float], theirs: list[float]) -> float:
    return statistics.median(a / b for a, b in zip(ours, theirs, strict=True))
