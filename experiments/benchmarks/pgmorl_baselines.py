"""morl-baselines' side of the PGMORL benchmarks. Each line in gets a rate per CPU second."""

import contextlib
import importlib.util
import io
import json
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np


def learner(env: str):
    from morl_baselines.multi_policy.pgmorl.pgmorl import PGMORL

    return PGMORL(env, np.zeros(2), log=False, seed=0, device="cpu")


def train(env: str) -> Callable[[], float]:
    """One iteration of one task. Its defaults are the paper's, and its tasks take turns."""
    agent = learner(env).agents[0]

    def run() -> float:
        agent.train(time.time() - 1, 1, 610)
        return agent.steps_per_iteration * agent.num_envs

    return run


def select(path: str) -> Callable[[], float]:
    """The choice of one task, as a share of a generation: it repeats all its fits for each."""
    case = {name: np.array(table) for name, table in json.loads(Path(path).read_text()).items()}
    algorithm, returns = learner("mo-mountaincarcontinuous-v0"), case["returns"]
    num_tasks, algorithm.agents = len(algorithm.agents), algorithm.agents[:1]
    for weights, start, end in zip(case["weights"], case["parent"], returns, strict=True):
        if start >= 0:
            algorithm.predictor.add(weights / weights.sum(), returns[start], end)
    for node in case["population"]:
        algorithm.population.add(algorithm.agents[0], returns[node])
    algorithm.archive.evaluations = list(case["archive"])

    def run() -> float:
        algorithm._PGMORL__task_weight_selection(np.zeros(2))
        return 1 / num_tasks

    return run


def main() -> None:
    if importlib.util.find_spec("morl_baselines") is None:
        return
    warnings.simplefilter("ignore")
    os.chdir(tempfile.gettempdir())  # MuJoCo writes a log where it runs
    answers = sys.stdout
    with contextlib.redirect_stdout(io.StringIO()):
        job = {"train": train, "select": select}[sys.argv[1]](sys.argv[2])
        print("ready", file=answers, flush=True)
        for _ in sys.stdin:
            started = time.process_time()
            print(job() / (time.process_time() - started), file=answers, flush=True)


if __name__ == "__main__":
    main()
