"""Where the CPU time of a generation goes, with the fast preset, after a short warm-up.

Run from the root of a clone: python -m experiments.pgmorl_profile [ENV]
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import jaxrl
from jaxrl.algorithms.pgmorl import bookkeeping
from jaxrl.algorithms.pgmorl.state import take
from jaxrl.workflows.pgmorl import preset


def seconds(function: Callable[..., Any], *arguments: Any) -> float:
    times = []
    for _ in range(6):  # the first one compiles
        started = time.process_time()
        jax.block_until_ready(function(*arguments))
        times.append(time.process_time() - started)
    return float(np.median(times[1:]))


def main() -> None:
    name = sys.argv[1] if sys.argv[1:] else "mo-halfcheetah"
    env, settings = jaxrl.make(name), preset(name, "fast")
    ppo, length = settings.ppo, settings.generation_iterations
    steps = 10 * length * ppo.num_envs * ppo.num_steps
    settings = settings.replace(warmup_iterations=5 * length, ppo=ppo.replace(total_steps=steps))

    on_host, record = [], bookkeeping.record_iteration

    def timed(*arguments: Any) -> Any:
        started = time.process_time()
        result = record(*arguments)
        on_host.append(time.process_time() - started)
        return result

    bookkeeping.record_iteration = timed
    state, _ = settings.train(jax.random.key(0), env)
    tasks, count = jax.device_put(state.tasks), len(state.assignment.node)

    @jax.jit
    def physics(states: Any, actions: jax.Array) -> Any:
        return jax.lax.scan(lambda x, a: (jax.vmap(env.step)(x, a), None), states, actions)[0]

    task = jax.device_put(take(tasks, 0))
    played = jaxrl.rollout(env, task.policy, task.key, num_envs=count * ppo.num_envs)
    start = jax.tree.map(lambda leaf: leaf[0], played.state)
    collect = jax.jit(jax.vmap(lambda each: ppo.collect(each, env)))
    update = jax.jit(ppo.replace(weights=state.assignment.weights[0]).update)
    policies = jax.device_put(take(tasks.policy, np.arange(count * length) % count))

    stepping = length * seconds(physics, start, played.action[: ppo.num_steps, :, 0])
    parts = {
        "rollouts": length * seconds(collect, tasks),
        "updates": length * count * seconds(update, *ppo.collect(task, env), 0),
        "evaluation": seconds(settings._evaluation(env, state.key), policies),
        "archive and selection": sum(on_host[-4 * length :]) / 4,
    }
    for part, time_taken in parts.items():
        print(f"{part:25} {time_taken:6.2f} s {time_taken / sum(parts.values()):6.1%}")
    print(f"The rollouts' physics, timed by itself, takes {stepping:.2f} s.")


if __name__ == "__main__":
    main()
