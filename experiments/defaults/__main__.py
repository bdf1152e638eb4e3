"""Run the comparisons of docs/learners.md, on one core.

pip install ".[gymnax,pgx,adapters]" rejax mo-gymnasium
python -m experiments.defaults [TASK ...]
"""

import argparse
import json
import os

if hasattr(os, "sched_setaffinity"):  # before JAX starts its threads
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

from experiments.defaults import control, exact

OTHERS = {"tic-tac-toe": exact.tic_tac_toe, "fruit-tree": exact.fruit_tree}

parser = argparse.ArgumentParser(prog="python -m experiments.defaults")
parser.add_argument("tasks", nargs="*", help=f"by default all: {[*control.TASKS, *OTHERS]}")
parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
options = parser.parse_args()
for task in options.tasks or [*control.TASKS, *OTHERS]:
    result = OTHERS[task](options.seeds) if task in OTHERS else control.compare(task, options.seeds)
    print(json.dumps({task: result}), flush=True)
