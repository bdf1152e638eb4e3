import argparse
import concurrent.futures
import json
import multiprocessing
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from experiments.benchmarks import answers, report
from experiments.benchmarks.measure import measure, survey

SUBJECTS = ("rice", "cartpole", "saoe", "td", "bridge", "pgmorl", "physics")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.benchmarks")
    parser.add_argument(
        "subject", nargs="?", choices=[*answers.ANSWERS, *SUBJECTS], help="by default, all"
    )
    parser.add_argument("--out", type=Path, default=Path("benchmarks.json"))
    parser.add_argument("--rounds", type=int, default=5, help="timings behind each median")
    parser.add_argument("--seeds", type=int, nargs="+", default=[21, 22, 23], help="of answers")
    options = parser.parse_args()

    subjects = [options.subject] if options.subject else [*answers.ANSWERS, *SUBJECTS]
    machine, cases = in_new_process(survey, [x for x in subjects if x in SUBJECTS])
    print(f"{machine['device']}, {machine['cores']} cores, JAX {machine['versions']['jax']}")
    found: dict[str, Any] = {"machine": machine, "answers": [], "results": []}

    def keep(table: str, row: dict[str, Any], line: str) -> None:
        print(line, flush=True)
        found[table].append(row)
        options.out.write_text(json.dumps(found, indent=2))

    if asked := [answer for x in subjects for answer in answers.ANSWERS.get(x, ())]:
        print(answers.HEADER)
        for row in (answers.measure(answer, options.seeds) for answer in asked):
            keep("answers", row, answers.line(row))
    if cases:
        print(report.HEADER)
        for subject, index, pinned in cases:
            for row in sweep(subject, index, pinned, options.rounds, machine["platform"] == "cpu"):
                keep("results", row, report.line(row))
        report.chart(found["results"], machine["device"], options.out.with_suffix(".png"))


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
