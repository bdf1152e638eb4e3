"""Order execution in the setting of qlib's example: 48 five-minute bars, and 8 steps."""

import functools

import jax
import jax.numpy as jnp

import jaxrl
from experiments.benchmarks.floors import bytes_of, ppo_needs, weights
from experiments.benchmarks.timing import Case, Needs, Work, compiled, in_other_python
from jaxrl.algorithms.ppo import PPO
from jaxrl.envs import saoe
from jaxrl.networks import QlibRecurrent

EPISODES_PER_MINIBATCH = 400  # about 1,024 steps of an untrained policy, which is qlib's minibatch


def example_env(days: int = 1000, **parts) -> saoe.Saoe:
    market = saoe.synthetic_market(num_dates=days // 4, num_ticks=48)
    return jaxrl.make(
        "saoe",
        market=market,
        ticks_per_step=6,
        orders=saoe.generate_orders(market, window=("10:00", "13:55")),
        reward=saoe.PAPenaltyReward(4.0, 0.01),
        **parts,
    )


def stepping(num_envs: int, days: int = 1000) -> Work:
    """Whole episodes, starts included, keeping every reward and the last state with its history."""

    def episodes(env, orders, actions):
        def step(state, action):
            state = jax.vmap(env.step)(state, action)
            return state, state.reward

        return jax.lax.scan(step, jax.vmap(env.start)(orders), actions)

    env = example_env(days, action=saoe.TwapRelative())
    orders = env.orders[jax.random.choice(jax.random.key(0), len(env.orders.day), (num_envs,))]
    actions = jnp.ones((env.max_steps, num_envs))
    needs = Needs(bytes=2 * bytes_of(env.reset, jax.random.key(0)))
    return compiled(episodes, env, orders, actions, steps=actions.size, needs=needs)


def learning(num_envs: int) -> Work:
    env = example_env(action=saoe.Categorical(4, 8), observation=saoe.FullHistory(8))
    ppo = PPO(
        num_envs=num_envs,
        num_steps=None,
        num_epochs=25,
        num_minibatches=max(1, num_envs // EPISODES_PER_MINIBATCH),
        learning_rate=1e-4,
        learning_rate_decay=0.0,
        gamma=1.0,
        lam=1.0,
        clip=0.3,
        value_clip=0.3,
        value_coef=2.0,
        entropy_coef=0.01,
        max_grad_norm=100.0,
        standardize_advantages="minibatch",
    )
    state = ppo.init(jax.random.key(0), env, QlibRecurrent())
    work = compiled(PPO.step, ppo, state, env, steps=0)
    steps = int(work.run()[1].env_steps)
    # An episode reads one row of padding, and then six bars before each step but its first.
    rows, cell = (num_envs + 6 * (steps - num_envs)) / steps, 2 * weights([64, 3 * 64])
    per_step = weights([2, 64]) + cell + weights([3 * 64, 64, 32, 6])
    needs = ppo_needs(rows * (weights([5, 64]) + cell) + per_step, ppo.num_epochs)
    return Work(work.run, steps, work.compile_seconds, needs)


def pyqlib(job: str, num_envs: int) -> Work:
    return in_other_python("JAXRL_QLIB_PYTHON", "saoe_qlib.py", job, str(num_envs))


CASES = [
    Case("Execution step and reward", 512, stepping, {"pyqlib": functools.partial(pyqlib, "step")}),
    Case("Execution step, 512 envs", 1000, functools.partial(stepping, 512), {}, unit="days"),
    Case(
        "Execution PPO, qlib's network",
        EPISODES_PER_MINIBATCH,
        learning,
        {"pyqlib": functools.partial(pyqlib, "ppo")},
        max_rounds=3,
    ),
]
