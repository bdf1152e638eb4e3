"""The parts that load JAX. Each call gets a new process, so peak memory is that case's own."""

import contextlib
import importlib
import importlib.metadata
import os
import platform
import resource
import statistics
import sys
import time
from pathlib import Path
from typing import Any

PACKAGES = (
    "jaxrl",
    "jax",
    "jaxlib",
    "flax",
    "optax",
    "numpy",
    "rejax",
    "stable_baselines3",
    "open_spiel",
    "pgx",
    "mujoco-core",
)


def survey(subjects: list[str]) -> tuple[dict[str, Any], list[tuple[str, int, bool]]]:
    import jax

    cases = [
        (subject, index, case.pinned)
        for subject in subjects
        for index, case in enumerate(
            importlib.import_module(f"experiments.benchmarks.{subject}").CASES
        )
    ]
    device, info = jax.devices()[0], Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    processor = models[0] if models else platform.machine()
    installed = {d.name: d.version for d in importlib.metadata.distributions()}
    machine = {
        "platform": device.platform,
        "device": processor if device.platform == "cpu" else device.device_kind,
        "processor": processor,
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "versions": {name: installed[name] for name in PACKAGES if name in installed},
    }
    return machine, cases


def measure(subject: str, index: int, scale: int, pinned: bool, rounds: int) -> dict[str, Any]:
    # Before JAX starts its threads, which take their number from the cores allowed.
    if pinned and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    import jax

    from experiments.benchmarks.floors import floor_rate, limits
    from experiments.benchmarks.timing import median_ratio, race

    jax.config.update("jax_enable_compilation_cache", False)
    case = importlib.import_module(f"experiments.benchmarks.{subject}").CASES[index]
    size = case.size * scale
    work = case.ours(size)
    work.run()
    peak = _peak_bytes(jax.devices()[0])
    works = {"jaxrl": work}
    if work.needs:
        works |= limits(int(work.needs.bytes * (size if case.unit in ("envs", "boards") else 1)))
    named = case.peers if scale == 1 else {}
    for name, build in named.items():
        with contextlib.suppress(ImportError):
            works[name] = build(size)
    for other in list(works.values())[1:]:
        if other.steps is not None:
            other.run()

    rounds = min(rounds, case.max_rounds)
    rates = race(works, time.process_time if pinned else time.perf_counter, rounds)
    ours, peers, floor = rates["jaxrl"], dict.fromkeys(named), None
    for name in named.keys() & rates:
        theirs = rates[name]
        peers[name] = {"rate": statistics.median(theirs), "ratio": median_ratio(ours, theirs)}
    if work.needs:
        best = [
            floor_rate(work.needs, *x) for x in zip(rates["matmul"], rates["copy"], strict=True)
        ]
        floor = {f"{name}_rate": statistics.median(rates[name]) for name in ("matmul", "copy")}
        floor |= work.needs._asdict() | {"share": median_ratio(ours, best)}
    return {
        "work": case.title,
        "scale": scale,
        "size": size,
        "unit": case.unit,
        "per": "CPU second" if pinned else "wall second",
        "rate": statistics.median(ours),
        "compile_seconds": work.compile_seconds,
        "peak_megabytes": peak / 1e6,
        "peers": peers,
        "floor": floor,
    }


def _peak_bytes(device: Any) -> int:
    if device.platform != "cpu":
        return device.memory_stats()["peak_bytes_in_use"]
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
