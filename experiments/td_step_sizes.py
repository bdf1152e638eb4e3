"""How much Sarsa(λ) on the mountain car depends on its first step size: see docs/td-control.md.

    python -m experiments.td_step_sizes docs/images/td-step-sizes.png

Each predictor's whole sweep, over step sizes and seeds, is one vmapped program.
"""

import argparse
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.scipy.ndimage import map_coordinates

import jaxrl
from jaxrl.algorithms import td
from jaxrl.algorithms.td import names as td_names
from jaxrl.workflows import plots

STEP_SIZES = np.array([0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10])  # times the active features
ACTIVE, STEPS, SEEDS = 9, 40_000, 4
NAMES = "td", "true-online", "autostep", "swift"


def sweep(name: str) -> np.ndarray:
    """`[step sizes, seeds]`: the mean length of an episode in the second half of a run."""
    env = jaxrl.make("mountaincar")

    def length(step_size: jax.Array, key: jax.Array) -> jax.Array:
        predictor = td_names.named(name, step_size / ACTIVE, gamma=0.99, lam=0.9)
        _, info = td.Sarsa(predictor=predictor, total_steps=STEPS).train(key, env)
        late = slice(len(info.episodes) // 2, None)
        return -jnp.average(info.episode_return[late], weights=info.episodes[late])

    keys = jax.random.split(jax.random.key(0), SEEDS)
    return np.asarray(jax.jit(jax.vmap(jax.vmap(length, (None, 0)), (0, None)))(STEP_SIZES, keys))


def fewest_steps(size: int = 300) -> float:
    """The mean length of an episode under value iteration, interpolated on a grid."""
    env, key = jaxrl.make("mountaincar"), jax.random.key(0)
    low, high = np.array(env.observation_space.low), np.array(env.observation_space.high)

    def steps_left(table: jax.Array, point: jax.Array, action: jax.Array) -> jax.Array:
        after = env.step(env.reset(key).replace(position=point[0], velocity=point[1]), action)
        place = (env.observe(after) - low) / (high - low) * (size - 1)
        return 1 + jnp.where(after.terminated, 0, map_coordinates(table, place, 1, "nearest"))

    def by_action(table: jax.Array, point: jax.Array) -> jax.Array:
        return jax.vmap(steps_left, (None, None, 0))(table, point, jnp.arange(3))

    def improve(_: int, table: jax.Array) -> jax.Array:
        return jax.vmap(by_action, (None, 0))(table, grid).min(1).reshape(size, size)

    grid = low + np.argwhere(np.ones((size, size))) / (size - 1) * (high - low)
    table = jax.lax.fori_loop(0, env.max_steps, improve, jnp.zeros((size, size)))
    returns = jaxrl.evaluate(
        env, lambda x, *_: by_action(table, x).argmin(), key, num_episodes=1000
    )
    return -float(returns.mean())


def draw(lengths: dict[str, np.ndarray], path: Path) -> None:
    title = f"Sarsa(λ) on the mountain car: the mean and range of {SEEDS} seeds"
    labels = "first step size, times the active features", "steps an episode (200: never arrives)"
    with plots.plot(path, title, *labels) as axes:
        for name, runs in lengths.items():
            axes.semilogx(STEP_SIZES, runs.mean(1), "o-", label=td_names.LABELS[name])
            axes.fill_between(STEP_SIZES, runs.min(1), runs.max(1), alpha=0.15)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path)
    path = parser.parse_args().picture
    lengths = {name: sweep(name) for name in NAMES}
    means = pd.DataFrame({name: x.mean(1) for name, x in lengths.items()}, STEP_SIZES)
    print(means.round().to_string(), f"\nValue iteration takes {fewest_steps():.1f} steps.")
    draw(lengths, path)
