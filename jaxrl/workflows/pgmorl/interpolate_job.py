"""`jaxrl pgmorl interpolate`: a front's families, and the policies between its points."""

import dataclasses
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
from tyro.conf import Positional

import jaxrl
from jaxrl.algorithms.pgmorl import Blends, ContinuousFront, hypervolume, sparsity
from jaxrl.core.checks import check_seed
from jaxrl.runs import Run
from jaxrl.workflows.commands import OnRun
from jaxrl.workflows.pgmorl import job, plots, text_files
from jaxrl.workflows.pgmorl.report import unseen_key


@dataclasses.dataclass(frozen=True, kw_only=True)
class InterpolateConfig:
    """Fill the gaps of a run's front with blends of its policies, or find one for a preference.

    Attributes:
        run: The folder of a run of jaxrl pgmorl train.
        count: How many blends to play.
        weights: Only find the blend with the best returns under these weights.
        target: Only find the blend nearest to these returns. None leaves an objective free.
        episodes: How many are played for each return; by default, as many as in training.
        seed: Chooses those episodes, which are not the ones of training.
        env: The run's env, if that is your own.
    """

    run: Positional[Path]
    count: int = 2000
    weights: tuple[float, ...] | None = None
    target: tuple[float | None, ...] | None = None
    episodes: int | None = None
    seed: int = 0
    env: str | None = None


def interpolate(config: InterpolateConfig, network: nn.Module | None = None) -> Blends:
    """Print the result and return it. For a whole front, also write `families.png` and a table."""
    check_seed(config.seed)
    front = job.load_front(config.run, network, env=config.env)
    run, env = Run(config.run), jaxrl.load_env(config.run, env=config.env)
    trained = job.WORKFLOW.config_of(run).algorithm
    continuous = ContinuousFront(
        front,
        env,
        unseen_key(jax.random.key(config.seed)),
        num_episodes=trained.eval_episodes if config.episodes is None else config.episodes,
        discount=trained.eval_discount,
    )
    if (config.weights, config.target) != (None, None):
        found = continuous.search(config.weights, target=config.target)
        pairs = zip(env.objective_names, found.returns, strict=True)
        returns = ", ".join(f"{name} {value:.6g}" for name, value in pairs)
        print(f"blend({found.first}, {found.second}, {found.share}) gets {returns}")
        return found
    blends, sizes = continuous.fill(config.count), np.bincount(continuous.families)
    print(f"Policies in each family: {', '.join(map(str, sizes))}")
    for name, points in ("The archive", continuous.front.returns), ("With blends", blends.returns):
        print(
            f"{name}: {len(points):,} policies, hypervolume "
            f"{hypervolume(points, front.origin):.6g}, sparsity {sparsity(points):.4g}"
        )
    text_files.write_blends(run, blends)
    plots.plot_families(run, continuous, blends, env.objective_names)
    print(f"Saved families.png and interpolated/ in {run.path}")
    return blends


WORKFLOW = OnRun(InterpolateConfig, interpolate)
