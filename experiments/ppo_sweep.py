"""Three learning rates and four seeds of PPO on CartPole, as one compiled function."""

import jax
import jax.numpy as jnp

import jaxrl
from jaxrl.algorithms.ppo import PPO


def run(env, learning_rate, key):
    train_key, eval_key = jax.random.split(key)
    ppo = PPO(total_steps=100_000, learning_rate=learning_rate)
    state, _ = ppo.train(train_key, env)
    return jaxrl.evaluate(env, state.policy, eval_key, num_episodes=20).mean()


rates, keys = jnp.array([1e-4, 1e-3, 1e-2]), jax.random.split(jax.random.key(0), 4)
sweep = jax.jit(jax.vmap(jax.vmap(run, (None, None, 0)), (None, 0, None)))
returns = sweep(jaxrl.make("cartpole"), rates, keys)  # [rates, seeds]
for rate, row in zip(rates, returns, strict=True):
    print(f"learning rate {rate:.0e}: return {row.mean():.0f} ± {row.std():.0f}")
