"""PGMORL's fast preset beside the published results, from the fronts in experiments/fronts.

Run from the root of a clone: python -m experiments.pgmorl_table [ENV SEED...]
With an env and seeds it first trains those runs, and puts their fronts with the others.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from jaxrl.algorithms.pgmorl import hypervolume, sparsity
from jaxrl.runs import Run
from jaxrl.workflows import pgmorl
from jaxrl.workflows.plots import panels

FOLDER = Path(__file__).with_name("fronts")
# Means of hypervolume and sparsity in Xu et al. (2020), table 1, and of hypervolume over the fronts
# that are published in HisaoLabSUSTC/Hyper-MORL on GitHub.
PUBLISHED = {
    "mo-halfcheetah": (5.77e6, 440, 5.53e6),
    "mo-hopper": (2.02e7, 5000, 2.05e7),
    "mo-swimmer": (2.57e4, 9.9, 2.88e4),
    "mo-walker2d": (4.82e6, 400, 5.37e6),
    "mo-hopper3": (3.74e10, 30, 3.58e10),
    "mo-ant": (6.35e6, 3700, 7.49e6),
    "mo-humanoid": (4.64e7, 1900, 4.32e7),
}
HEADER = """\
| Env | Seeds | Hypervolume | The paper's | Hyper-MORL's | Sparsity | The paper's | Policies \
| Million steps | CPU minutes |
| --- | --- | --- | --- | --- | --- | --- | --- | --- | --- |"""


def keep(run: Run, cpu_seconds: float) -> None:
    settings = run.config["settings"]
    points = np.loadtxt(run.path / "final/objs.txt", delimiter=",", ndmin=2)
    facts = f"{run.metrics[-1]['env_steps']:.0f} env steps, {cpu_seconds:.0f} CPU seconds"
    file = FOLDER / f"{settings['env']}-{settings['seed']}.csv"
    np.savetxt(file, points, "%.7g", ",", header=facts)


def fronts(env: str) -> dict[Path, np.ndarray]:
    return {x: np.loadtxt(x, delimiter=",", ndmin=2) for x in sorted(FOLDER.glob(f"{env}-*.csv"))}


def row(env: str) -> str:
    runs = []
    for file, points in fronts(env).items():
        # The first line is the header that `keep` wrote.
        steps, seconds = (float(word) for word in file.read_text().split()[1:5:3])
        volume = hypervolume(points, np.zeros(points.shape[1]))
        runs.append((volume, sparsity(points), len(points), steps / 1e6, seconds / 60))
    volume, gaps, count, steps, minutes = pd.DataFrame(runs).mean()
    paper, its_gaps, rival = PUBLISHED[env]
    cells = f"`{env}`", len(runs), *map(scientific, (volume, paper, rival))
    rest = (f"{float(f'{x:.3g}'):,g}" for x in (gaps, its_gaps, count, steps, round(minutes, 1)))
    return f"| {' | '.join(map(str, (*cells, *rest)))} |"


def scientific(number: float) -> str:
    return f"{number:.2e}".replace("e+0", "e").replace("e+", "e")


def draw(envs: list[str], path: Path) -> None:
    with panels(path, "The fronts of the fast preset", 2, -(-len(envs) // 2)) as grid:
        for axes, env in zip(grid, envs, strict=False):
            for points in fronts(env).values():
                axes.plot(points[:, 0], points[:, 1], ".", markersize=3)
            axes.set(title=env, xlabel="first return", ylabel="second return")
        for axes in grid[len(envs) :]:
            axes.set_visible(False)


def main() -> None:
    for seed in map(int, sys.argv[2:]):
        started = time.process_time()
        config = pgmorl.TrainConfig(env=sys.argv[1], preset="fast", seed=seed)
        run = pgmorl.train(config)
        keep(run, time.process_time() - started)
    envs = [env for env in PUBLISHED if fronts(env)]
    print(HEADER, *map(row, envs), sep="\n")
    draw(envs, Path("fronts.png"))


if __name__ == "__main__":
    main()
