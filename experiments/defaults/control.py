"""Default PPO beside Rejax's settings, which are tuned for each task, on gymnax's envs.

Each library trains as its manual shows, compiles once, and keeps policies along the way. Those are
then played with sampled actions, as Rejax does, on the same fresh episodes. Our trainer chooses
compiler options, so we are also timed without them, inside one `jax.jit` as Rejax is.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

import jaxrl
from jaxrl.adapters import from_gymnax
from jaxrl.algorithms.ppo import PPO
from jaxrl.analysis.estimates import estimate_mean
from jaxrl.core import sharding
from jaxrl.networks import CNN
from jaxrl.runs.trainer import own_steps

CHECKPOINTS, EPISODES = 20, 50
NEAR = 0.95  # of the way from random play to Rejax's final return

# From the configs in keraJLi/rejax, for its PPO.
_NAMES = (
    "total_timesteps num_envs num_steps num_epochs num_minibatches learning_rate max_grad_norm "
    "gamma ent_coef normalize_observations activation"
)
_TUNED = {
    "CartPole-v1": (100_000, 5, 100, 5, 5, 7.5e-4, 0.5, 0.99, 0.01, False, "tanh"),
    "Acrobot-v1": (100_000, 5, 100, 5, 5, 7.5e-4, 0.5, 0.99, 0.01, True, "tanh"),
    "Pendulum-v1": (150_000, 100, 100, 10, 10, 1e-3, 10, 0.995, 0.0, True, "swish"),
    "MountainCarContinuous-v0": (200_000, 5, 100, 10, 10, 3e-4, 10, 0.9, 0.0, False, "relu"),
    "Breakout-MinAtar": (1_000_000, 32, 32, 4, 4, 2.5674e-4, 1, 0.995, 0.01, False, "tanh"),
}
TASKS = tuple(_TUNED)
Train = Callable[[jax.Array], Any]  # from a key to what was kept at each checkpoint


class Curves(NamedTuple):
    """CPU seconds since compilation began, and mean returns, both `[seeds, checkpoints]`."""

    seconds: np.ndarray
    returns: np.ndarray

    def seconds_to(self, goal: float) -> float:
        """The median over the seeds, for which never is infinite."""
        return float(np.median(np.where(self.returns >= goal, self.seconds, np.inf).min(1)))


def ours(task: str, seeds: list[int], in_one_jit: bool = False) -> Curves:
    env, ppo = from_gymnax(task), PPO()
    network = CNN() if "MinAtar" in task else None
    updates = -(-ppo.num_updates(env) // CHECKPOINTS)

    def stretch(state: Any, _: None) -> tuple[Any, Any]:
        state = jax.lax.fori_loop(0, updates, lambda _, state: ppo.step(state, env)[0], state)
        return state, state.policy

    def whole(key: jax.Array) -> Any:
        return jax.lax.scan(stretch, ppo.init(key, env, network), length=CHECKPOINTS)[1]

    def compile_chunks() -> Train:
        """What `jaxrl.train` runs, without the run folder."""
        phase = own_steps(ppo, env)
        phase.compile(ppo.init(jax.random.key(0), env, network), env)

        def train(key: jax.Array) -> Any:
            state, kept = sharding.placed(ppo.init(key, env, network), False, copy=True), []
            for number in range(CHECKPOINTS):
                state = phase.advance(state, number * updates, updates).state
                kept.append(jax.tree.map(np.array, state.policy))
            return jax.tree.map(lambda *leaves: np.stack(leaves), *kept)

        return train

    return _curves(env, _jitted(whole) if in_one_jit else compile_chunks, lambda x: x, seeds)


def theirs(task: str, seeds: list[int]) -> Curves:
    import rejax

    env, settings = from_gymnax(task), dict(zip(_NAMES.split(), _TUNED[task], strict=True))
    algorithm = rejax.PPO.create(
        env=task,
        eval_freq=max(
            settings["total_timesteps"] // CHECKPOINTS, settings["num_envs"] * settings["num_steps"]
        ),
        skip_initial_evaluation=True,
        agent_kwargs={"activation": settings.pop("activation")},
        **settings,
    ).replace(eval_callback=lambda algorithm, state, key: state)

    def as_policy(state: Any) -> Any:
        act, shape = algorithm.make_act(state), env.action_space.shape
        return lambda observation, mask, key: act(observation, key).reshape(shape)

    return _curves(env, _jitted(lambda key: algorithm.train(key)[1]), as_policy, seeds)


def compare(task: str, seeds: list[int]) -> dict[str, Any]:
    chance = float(jaxrl.evaluate(from_gymnax(task), None, jax.random.key(0)).mean())
    curves = {"jaxrl": ours(task, seeds), "rejax": theirs(task, seeds)}
    curves["jaxrl in one jit"] = ours(task, seeds, in_one_jit=True)
    goal = chance + NEAR * (curves["rejax"].returns[:, -1].mean() - chance)
    results = {
        name: {
            "return": estimate_mean(its.returns[:, -1]),
            "returns": its.returns[:, -1].tolist(),
            "seconds_to_goal": its.seconds_to(goal),
            "seconds_in_all": float(np.median(its.seconds[:, -1])),
        }
        for name, its in curves.items()
    }
    return {"random": chance, "goal": float(goal), **results}


def _jitted(train: Train) -> Callable[[], Train]:
    return lambda: jax.jit(train).lower(jax.random.key(0)).compile()


def _curves(
    env: jaxrl.Env,
    build: Callable[[], Train],
    as_policy: Callable[..., Any],
    seeds: list[int],
) -> Curves:
    jax.clear_caches()
    start = time.process_time()
    compiled = build()
    compiling = time.process_time() - start

    @jax.jit
    def score(kept: Any, key: jax.Array) -> jax.Array:
        def play(one: Any) -> jax.Array:
            return jaxrl.evaluate(env, as_policy(one), key, num_episodes=EPISODES).mean()

        return jax.lax.map(play, kept)

    seconds, returns = [], []
    for seed in seeds:
        train_key, play_key = jax.random.split(jax.random.key(seed))
        start = time.process_time()
        kept = jax.block_until_ready(compiled(train_key))
        training = time.process_time() - start
        returns.append(np.asarray(score(kept, play_key)))
        seconds.append(compiling + np.linspace(0, training, len(returns[-1]) + 1)[1:])
    return Curves(np.array(seconds), np.array(returns))
