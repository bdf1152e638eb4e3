"""RICE-N with 27 regions: the step, the observation, the training loop and an ensemble."""

import functools
import time
from typing import Any

import jax
import numpy as np

import jaxrl
from experiments.benchmarks import rice_numpy
from experiments.benchmarks.floors import bytes_of, ppo_needs, weights
from experiments.benchmarks.timing import Case, Needs, Work, compiled
from jaxrl.algorithms.ppo import PPO
from jaxrl.analysis import tally
from jaxrl.analysis.rice import uncertainty
from jaxrl.envs.rice import Rice, load_calibration
from jaxrl.envs.rice.calibration import PARAMETERS
from jaxrl.runs.given import Given
from jaxrl.workflows.rice import EnsembleConfig, TrainConfig, ensemble_job

KEY = jax.random.key(0)


def random_actions(env: Rice, *batch: int) -> jax.Array:
    return jax.random.randint(KEY, (env.max_steps, *batch, *env.action_space.shape), 0, env.levels)


def episodes(num_envs: int, observe: bool, **options: Any) -> Work:
    """Whole episodes of random actions. Every step stores every field, and its observation."""

    def play(env: Rice, actions: jax.Array) -> Any:
        def outputs(state: Any) -> Any:
            return state, jax.vmap(env.observe)(state) if observe else None

        def step(carry: Any, action: jax.Array) -> tuple[Any, None]:
            # The barrier makes the last outputs count as read, so that none can be dropped.
            state, _ = jax.lax.optimization_barrier(carry)
            return outputs(jax.vmap(env.step)(state, action)), None

        start = jax.vmap(env.reset)(jax.random.split(KEY, num_envs))
        return jax.lax.scan(step, outputs(start), actions)[0]

    env = jaxrl.make("rice", **options)
    seen = bytes_of(env.observe, env.reset(KEY)) if observe else 0
    actions = random_actions(env, num_envs)
    needs = Needs(bytes=2 * bytes_of(env.reset, KEY) + actions[0, 0].nbytes + seen)
    return compiled(play, env, actions, steps=env.max_steps * num_envs, needs=needs)


def compact(num_envs: int) -> Work:
    """The work that JICE, the original's own JAX version, is raced on."""
    world = load_calibration("20-regions")
    return episodes(num_envs, observe=True, calibration=world, observation="compact")


def by_regions(regions: int) -> Work:
    world = load_calibration()
    tiled = {
        name: np.resize(np.broadcast_to(getattr(world, name), world.num_regions), regions)
        for name, parameter in PARAMETERS.items()
        if parameter.regional
    }
    world = world.replace(region_names=tuple(map(str, range(regions))), **tiled)
    return episodes(8, observe=True, calibration=world, observation="split")


def training(num_envs: int) -> Work:
    """A rollout and its update, with the original's features and a logit for each level."""
    config = TrainConfig()
    env = jaxrl.make("rice", observation="split")
    ppo = config.ppo.replace(num_envs=num_envs)
    state = ppo.init(KEY, env, config.network.build())
    shared, own = (env.observation_space[name].shape[-1] for name in ("shared", "own"))
    hidden, logits = config.network.hidden, env.action_space.shape[-1] * env.levels
    per_region = sum(weights([own, *hidden, outputs]) for outputs in (logits, 1))
    needs = ppo_needs(2 * shared * hidden[0] + env.num_players * per_region, ppo.num_epochs)
    return compiled(PPO.step, ppo, state, env, steps=env.max_steps * num_envs, needs=needs)


def ensemble(draws: int) -> Work:
    """What `jaxrl rice ensemble` computes: whole episodes in chunks, and their quantiles."""
    config = EnsembleConfig(draws=draws)
    worlds, _ = ensemble_job.build(config, ensemble_job.WORKFLOW.prepare(config, None, Given()))
    empty, start = worlds.empty_tally(), time.perf_counter()
    play_chunk = uncertainty.play_chunk.lower(worlds, empty, config.chunk_size).compile()
    seconds = time.perf_counter() - start

    def run() -> Any:
        sums = empty
        while int(sums.count) < draws:
            sums, _ = play_chunk(worlds, sums)
        return tally.quantiles(sums, [0.05, 0.5, 0.95]), tally.sensitivities(sums)

    return Work(run, draws * worlds.env.max_steps, seconds)


def plain_numpy(_: int) -> Work:
    env = jaxrl.make("rice")
    calibration, actions = jax.device_get((env.calibration, random_actions(env)))
    return Work(lambda: rice_numpy.play(calibration, actions), env.max_steps)


def copy_observations(num_envs: int) -> Work:
    source, target = np.ones((2, num_envs, *jaxrl.make("rice").observation_space.shape), np.float32)
    return Work(lambda: np.copyto(target, source), num_envs)


NUMPY = {"plain NumPy": plain_numpy}
CASES = [
    Case(
        "RICE step and observation",
        64,
        functools.partial(episodes, observe=True),
        NUMPY | {"copying them": copy_observations},
    ),
    Case("RICE step", 64, functools.partial(episodes, observe=False), NUMPY),
    Case("RICE step and compact observation, 20 regions", 64, compact, {}),
    Case("RICE step and split observation", 27, by_regions, {}, unit="regions"),
    Case("RICE PPO, two cores", TrainConfig.ppo.num_envs, training, NUMPY, pinned=False),
    Case("RICE ensemble, two cores", 10_000, ensemble, NUMPY, False, max_rounds=3, unit="draws"),
]
