"""`jaxrl robot draw`: the pictures of a run's policy, or of points on its front."""

import dataclasses
from pathlib import Path
from typing import Any

import flax.linen as nn
import numpy as np
from tyro.conf import Positional

import jaxrl
from jaxrl.core.checks import check_count
from jaxrl.core.errors import InputError
from jaxrl.drawing.film import MAX_ROBOTS, check_robot, draw
from jaxrl.runs import Run
from jaxrl.workflows.commands import OnRun

__all__ = ["DrawConfig", "draw_run"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class DrawConfig:
    """Draw a run's robot, as an animation (GIF) and as a strip of frames (PNG).

    Attributes:
        run: The folder of a run on a robot. An unfinished one is drawn at its last checkpoint.
        out: The path of the two files, without .gif or .png; by default RUN/robot.
        weights: For a PGMORL run, draw the policy with the best returns under these weights.
        points: For a PGMORL run, draw this many policies from across the front; by default 3.
        start: Where in the episode to begin, in seconds.
        seconds: How much of the episode to show.
        frames: The number of frames in the strip.
        greedy: Take the most likely actions, and not sampled ones.
        seed: Chooses the episode.
    """

    run: Positional[Path]
    out: Path | None = None
    weights: tuple[float, ...] | None = None
    points: int | None = None
    start: float = 0.0
    seconds: float = 10.0
    frames: int = 8
    greedy: bool = True
    seed: int = 0


def draw_run(config: DrawConfig, network: nn.Module | None = None) -> tuple[Path, Path]:
    """Write the GIF and the PNG, and return their paths.

    `network` is needed only if the run was started with a network of your own.
    """
    run, env = Run(config.run), jaxrl.load_env(config.run)
    check_robot(env)
    if run.config["command"] == "pgmorl train":
        policies = _from_front(config, jaxrl.load_front(run, network=network), env.objective_names)
    elif (config.weights, config.points) != (None, None):
        raise InputError(f"weights and points choose from a front, and {run.path} has one policy")
    else:
        policies = {"": jaxrl.load_policy(run, network=network)}
    stem = Path(config.out or run.path).expanduser()
    if stem.is_dir():
        stem /= "robot"
    elif stem.suffix.lower() in (".gif", ".png"):
        stem = stem.with_suffix("")
    gif, png = Path(f"{stem}.gif"), Path(f"{stem}.png")
    motions = {label: policy.replace(greedy=config.greedy) for label, policy in policies.items()}
    options = {name: getattr(config, name) for name in ("start", "seconds", "frames", "seed")}
    draw(env, motions, gif, png, **options)
    print(f"Saved {gif} and {png}")
    return gif, png


def _from_front(config: DrawConfig, front: Any, names: tuple[str, ...]) -> dict[str, Any]:
    """The chosen policies, by their row and returns."""
    best = front.best(config.weights)  # this refuses an empty front too
    if config.weights is None:
        count = 3 if config.points is None else config.points
        check_count("points", count, high=MAX_ROBOTS)
        rows = _spread(front.returns, count) if count > 1 else [best]
    elif config.points is None:
        rows = [best]
    else:
        raise InputError("give weights or points, but not both")

    def label(row: int) -> str:
        returns = zip(names, front.returns[row], strict=True)
        return f"Policy {row}: " + ", ".join(f"{name} {value:,.0f}" for name, value in returns)

    return {label(row): front[row] for row in rows}


def _spread(returns: np.ndarray, count: int) -> list[int]:
    """The best row in each objective, then each time the furthest from those already chosen."""
    scaled = returns / np.maximum(np.ptp(returns, axis=0), 1e-9)
    rows = list(dict.fromkeys(returns.argmax(0).tolist()))[:count]
    while len(rows) < min(count, len(returns)):
        gaps = np.linalg.norm(scaled[:, None] - scaled[rows], axis=-1).min(1)
        gaps[rows] = -1
        rows.append(int(gaps.argmax()))
    return sorted(rows, key=lambda row: -returns[row, 0])


WORKFLOW = OnRun(DrawConfig, draw_run)
