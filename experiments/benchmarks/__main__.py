import argparse
import concurrent.futures
import json
import multiprocessing
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from experiments.benchmarks import report
from experiments.benchmarks.measure import measure, survey

SUBJECTS = ("rice", "cartpole", "saoe", "td", "bridge", "pgmorl", "physics")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.benchmarks")
    parser.add_argument("subject", nargs="?", choices=SUBJECTS, help="by default, all")
    parser.add_argument("--out", type=Path, default=Path("benchmarks.json"))
    parser.add_argument("--rounds", type=int, default=5, help="timings behind each median")
    options = parser.parse_args()

    subjects = [options.subject] if options.subject else SUBJECTS
    machine, cases = in_new_process(survey, subjects)
    print(f"{machine['device']}, {machine['cores']} cores, JAX {machine['versions']['jax']}")
    print(report.HEADER)
    results = []
    for subject, index, pinned in cases:
        for row in sweep(subject, index, pinned, options.rounds, machine["platform"] == "cpu"):
            print(report.line(row), flush=True)
            results.append(row)
            options.out.write_text(json.dumps({"machine": machine, "results": results}, indent=2))
    report.chart(results, machine["device"], options.out.with_suffix(".png"))


def sweep(
    subject: str, index: int, pinned: bool, rounds: int, on_cpu: bool
) -> Iterator[dict[str, Any]]:
    """The case's own size and ten times it; on an accelerator, on until its memory is full."""
    for scale in (1, 10) if on_cpu else (10**power for power in range(7)):
        try:
            yield in_new_process(measure, subject, index, scale, pinned and on_cpu, rounds)
        except Exception as error:
            if on_cpu or "RESOURCE_EXHAUSTED" not in str(error):
                raise
            return


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    context = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    main()
