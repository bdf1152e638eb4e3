"""What is timed: every env under random play, and one update of every learner."""

import functools
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import jaxrl
from experiments.benchmarks.timing import Work
from jaxrl.algorithms import td
from jaxrl.algorithms.gradient import GradientLearner
from jaxrl.algorithms.td.names import named
from jaxrl.envs import registry
from jaxrl.envs.saoe import Vwap
from jaxrl.runs import memory
from jaxrl.workflows import bridge, dqn, pgmorl, ppo, rice, saoe
from jaxrl.workflows.rice.job import network_of

STEPS, FEATURES, ACTIVE = 16, 1000, 8


def stepping(step: Callable[..., Any], init: Callable[[], Any], data: Any, steps: int) -> Work:
    """`step(init(), data)`. The state is made at the first run, so a waiting case takes no room.

    Raises `InputError` if the program would not fit in the device's memory.
    """
    start, data = time.perf_counter(), jax.device_put(data)
    first = jax.jit(init).lower()
    program = jax.jit(step).lower(first.out_info, data).compile()
    memory.check_program("it", program)
    state = functools.cache(first.compile())
    seconds = time.perf_counter() - start
    return Work(lambda: jax.block_until_ready(program(state(), data)), steps, seconds)


def random_play(name: str, size: int) -> Work:
    """Steps with their observations, masks and restarts, so that every one is live."""

    def play(key: jax.Array, env: jaxrl.Env) -> Any:
        played = jaxrl.rollout(env, None, key, num_envs=size, num_steps=STEPS)
        return played.observation, played.reward, played.final_state

    return stepping(play, lambda: jax.random.key(0), jaxrl.make(name), STEPS * size)


def update(learner: Any, network: Any, size: int, name: str, **options: Any) -> Work:
    """A first update of `size` envs, or of so many seeds for a learner that has one env."""
    env, key = jaxrl.make(name, **options), jax.random.key(0)
    if not hasattr(learner, "num_envs"):
        init, step = jax.vmap(learner.init, (0, None)), jax.vmap(learner.step, (0, None))
        return stepping(step, lambda: init(jax.random.split(key, size), env), env, STEPS * size)
    learner = learner.replace(num_envs=size)
    steps = size * (learner.num_steps or env.max_steps)
    return stepping(learner.step, lambda: learner.init(key, env, network), env, steps)


def front(name: str, size: int) -> Work:
    """One iteration of PGMORL's quick preset, whose tasks share `size` envs."""
    algorithm, env = pgmorl.preset(name), jaxrl.make(name)
    tasks = len(algorithm.warmup_weights(env.num_objectives))
    algorithm = algorithm.replace(
        ppo=algorithm.ppo.replace(num_envs=max(size // tasks, 1), total_steps=10**9)
    )
    start = time.perf_counter()
    state, info = algorithm.update(algorithm.init(jax.random.key(0), env), env)
    return Work(lambda: algorithm.update(state, env), info.env_steps, time.perf_counter() - start)


def horde(learner: td.Learner, size: int) -> Work:
    """`size` demons learn from one stream. Each of them counts as a step."""
    random, demons = np.random.default_rng(0), td.Horde(learner, size)
    sparse = isinstance(learner, td.SparseAutostepTD)
    x = random.normal(0, FEATURES**-0.5, (STEPS + 1, FEATURES))
    x = random.integers(FEATURES, size=(STEPS + 1, ACTIVE)) if sparse else x
    stream = td.Transition(x[:-1], random.normal(size=(STEPS, size)), x[1:])
    init = functools.partial(demons.init, FEATURES, ACTIVE if sparse else None)
    return stepping(demons.run, init, stream, STEPS * size)


def predictors() -> dict[str, td.Learner]:
    names = "autostep", "swift", "td", "true-online", "gtd", "tdrc"
    found = [named(name, 0.01, gamma=0.9, lam=0.5) for name in names]
    found += [td.Autostep(), td.SparseAutostepTD(gamma=0.9, lam=0.5)]
    return {type(learner).__name__: learner for learner in found}


def cases() -> dict[str, Callable[[int], Work]]:
    """By name, a function of the batch size. A learner has the settings of its command."""

    def training(learner: Any, network: Any, name: str, **options: Any) -> Callable[[int], Work]:
        return functools.partial(update, learner, network, name=name, **options)

    game, desk, bidder = rice.TrainConfig(), saoe.TrainConfig(), bridge.BidderConfig()
    envs = [name for name in jaxrl.available() if registry.is_built_in(name)]
    return {
        "PPO, cartpole": training(ppo.TrainConfig().ppo, None, "cartpole"),
        "PPO, hopper-v5": training(ppo.TrainConfig(env="hopper-v5").ppo, None, "hopper-v5"),
        "PPO, rice": training(game.ppo, network_of(game), "rice", observation="compact"),
        "PPO, saoe": training(
            desk.ppo, desk.network.build(), "saoe", action=Vwap(logarithmic=True)
        ),
        "PPO, bridge-bidding": training(
            bidder.ppo, bidder.network.build(), "bridge-bidding", reward="imps", hindsight=True
        ),
        "DQN, cartpole": training(dqn.TrainConfig.dqn, None, "cartpole"),
        "GradientLearner, lqg2": training(GradientLearner(), None, "lqg2"),
        "Sarsa, mountaincar": training(td.Sarsa(num_steps=STEPS), None, "mountaincar"),
        "ActorCritic, mountaincar": training(td.ActorCritic(num_steps=STEPS), None, "mountaincar"),
        "PGMORL, lqg2": functools.partial(front, "lqg2"),
        **{f"{name}, Horde": functools.partial(horde, x) for name, x in predictors().items()},
        **{name: functools.partial(random_play, name) for name in sorted(envs, key=_is_variant)},
    }


def _is_variant(name: str) -> bool:
    """These repeat the physics of others, so they come last in case time runs out."""
    return name.startswith("mo-") and name.endswith(("-v5", "3"))
