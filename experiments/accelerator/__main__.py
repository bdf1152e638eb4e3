"""Check the recorded values on this device, and time every env and learner at several batch sizes.

It needs `pip install ".[test,mujoco]"` and JAX for the device, and downloads nothing.
"""

import argparse
import concurrent.futures
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

# The tests' processes share the device, so none may claim its memory at the start.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax

import jaxrl
from experiments.accelerator.cases import cases
from experiments.benchmarks.measure import survey
from experiments.benchmarks.report import rounded
from experiments.benchmarks.timing import Work, race

ROOT = Path(__file__).parents[2]
PARITY = (
    "tests/envs/rice/test_traces.py",
    "tests/envs/saoe/test_simple_traces.py",
    "tests/envs/saoe/test_backtest_traces.py",
    "tests/envs/bridge/test_recorded.py",
    "tests/envs/classic",
    "tests/algorithms/td/test_recorded.py",
    "tests/physics/test_rigid.py::test_a_step_is_near_c_mujocos_in_float32",
)
PARITY_SHARE = 0.35  # of the time
OUT_OF_TIME, TOO_LARGE = "out of time", "too large"

Cell = dict[str, Any]


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m experiments.accelerator", description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1024, 64, 16_384], help="in turn")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these rows of the table")
    parser.add_argument("--tests", nargs="*", default=PARITY, help="in place of the usual ones")
    parser.add_argument("--minutes", type=float, default=8, help="no work starts after this")
    parser.add_argument("--out", type=Path, default=Path("accelerator.json"))
    options = parser.parse_args(arguments)
    started, chosen = time.monotonic(), cases()
    if unknown := set(options.only or ()) - set(chosen):
        parser.error(f"there is no row {min(unknown)!r}; choose from: {'; '.join(chosen)}")
    chosen = {name: case for name, case in chosen.items() if name in (options.only or chosen)}

    machine = survey([])[0]
    print(f"{machine['device']}, JAX {jax.__version__}", flush=True)
    parity = check_parity(options.tests, 60 * options.minutes * PARITY_SHARE)
    print(f"Parity: {parity['summary']}", flush=True)
    rows: dict[str, dict[int, Cell]] = {name: {} for name in chosen}
    for size in options.sizes:
        for name, cell in sweep(chosen, size, started + 60 * options.minutes).items():
            rows[name][size] = cell
        jax.clear_caches()  # a process can map only so many compiled kernels
        results = {"machine": machine, "parity": parity, "rows": rows}
        results["seconds"] = round(time.monotonic() - started)
        options.out.write_text(json.dumps(results, indent=2), encoding="utf-8")
        options.out.with_suffix(".md").write_text(table(rows), encoding="utf-8")
    print(f"{table(rows)}Saved {options.out} and its table, after {results['seconds']} s")
    failed = any("error" in cell for cells in rows.values() for cell in cells.values())
    return int(failed or not parity["passed"])


def check_parity(tests: list[str], seconds: float) -> dict[str, Any]:
    """Run `tests` with the compiler's optimisations and the precision that users get."""
    if not tests:
        return {"passed": True, "summary": "not asked for"}
    workers = min(8, os.cpu_count() or 1) if len(tests) > 1 else 0
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", f"-n{workers}", *tests]
    command += ["-m", "not mjx", "-k", "not float64", "--dist=worksteal", "-p", "no:cacheprovider"]
    variables = os.environ | {"JAXRL_TEST_OPTIMIZED": "1"}
    try:
        done = subprocess.run(
            command, cwd=ROOT, env=variables, capture_output=True, text=True, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        return {"passed": False, "summary": f"{OUT_OF_TIME}; raise --minutes"}
    log = (done.stderr + done.stdout).strip()
    return {"passed": not done.returncode, "summary": log.rpartition("\n")[2], "log": log}


def sweep(chosen: dict[str, Callable[[int], Work]], size: int, deadline: float) -> dict[str, Cell]:
    """Compile on all cores, and then time each case with nothing beside it."""

    def build(case: Callable[[int], Work]) -> Work | None:
        # The timing that follows needs time too.
        return case(size) if time.monotonic() < deadline - len(chosen) / 2 else None

    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        built = {name: pool.submit(build, case) for name, case in chosen.items()}
    return {name: measure(built.pop(name).result, deadline) for name in chosen}


def measure(result: Callable[[], Work | None], deadline: float) -> Cell:
    try:
        if (work := result()) is None or time.monotonic() > deadline:
            return {"skipped": OUT_OF_TIME}
        work.run()
        rates = race({"work": work}, time.perf_counter, rounds=3, seconds=0.1)["work"]
    except Exception as error:  # one row's failure must not cost the others their figures
        lacks_memory = isinstance(error, jaxrl.InputError) and "of memory" in str(error)
        if lacks_memory or "RESOURCE_EXHAUSTED" in str(error):
            return {"skipped": TOO_LARGE}
        return {"error": f"{type(error).__name__}: {error}"}
    return {"steps_per_second": statistics.median(rates), "compile_seconds": work.compile_seconds}


def table(rows: dict[str, dict[int, Cell]]) -> str:
    def text(cell: Cell) -> str:
        rate = cell.get("steps_per_second")
        return rounded(rate) if rate else cell.get("skipped", "failed; see the JSON")

    sizes = sorted(next(iter(rows.values())))
    lines = [["Steps a second, by batch size", *(f"{size:,}" for size in sizes)]]
    lines += [["---"] * (1 + len(sizes))]
    lines += [[name, *(text(cells[size]) for size in sizes)] for name, cells in rows.items()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


if __name__ == "__main__":
    sys.exit(main())
