"""The selection methods on lqg2, over five seeds, as shares of the exact hypervolume.

Run from the root of a clone: python -m experiments.pgmorl_selection
"""

import jax
import numpy as np

import jaxrl
from jaxrl.algorithms.pgmorl import PGMORL
from jaxrl.algorithms.pgmorl.selection import METHODS
from jaxrl.analysis.estimates import estimate_mean
from jaxrl.workflows.pgmorl import preset

EXACT = 28631.01  # the hypervolume of lqg2's exact front
SEEDS = range(5)
SETTINGS = preset("lqg2")


def quality(algorithm: PGMORL, seed: int) -> tuple[float, float]:
    state, _ = algorithm.train(jax.random.key(seed), jaxrl.make("lqg2"))
    front = algorithm.front(state)
    return 100 * front.hypervolume() / EXACT, front.sparsity()


def interval(values: np.ndarray) -> str:
    mean, _, high = estimate_mean(values)
    return f"{mean:.2f} ± {high - mean:.2f}".rjust(18)


def main() -> None:
    print(f"{'method':<18}{'hypervolume, %':>18}{'against the first':>18}{'sparsity':>18}")
    first = None
    for method in METHODS:
        algorithm = SETTINGS.replace(selection=method)
        shares, sparsities = np.transpose([quality(algorithm, seed) for seed in SEEDS])
        first = shares if first is None else first
        columns = map(interval, (shares, shares - first, sparsities))
        print(f"{method:<18}", *columns, sep="", flush=True)


if __name__ == "__main__":
    main()
