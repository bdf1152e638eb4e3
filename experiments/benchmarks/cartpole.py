"""PPO on CartPole, with the same settings as its peers."""

import jax

import jaxrl
from experiments.benchmarks.floors import ppo_needs, weights
from experiments.benchmarks.timing import Case, Work, compiled
from jaxrl.algorithms.ppo import PPO

STEPS, EPOCHS, MINIBATCHES, RATE = 128, 4, 4, 3e-4
TOTAL = 102_400  # a whole run, from untrained short episodes to long ones


def ours(num_envs: int) -> Work:
    ppo = PPO(
        total_steps=max(TOTAL, num_envs * STEPS),
        num_envs=num_envs,
        num_steps=STEPS,
        num_epochs=EPOCHS,
        num_minibatches=MINIBATCHES,
        learning_rate=RATE,
        learning_rate_decay=0.0,
        value_clip=0.2,
        entropy_coef=0.01,
        standardize_advantages="minibatch",
        normalize_returns="none",
    )
    env = jaxrl.make("cartpole")
    steps = ppo.num_updates(env) * num_envs * STEPS
    needs = ppo_needs(weights([4, 64, 64, 2]) + weights([4, 64, 64, 1]), EPOCHS)
    return compiled(PPO.train, ppo, jax.random.key(0), env, steps=steps, needs=needs)


def rejax_ppo(num_envs: int) -> Work:
    import rejax

    algorithm = rejax.PPO.create(
        env="CartPole-v1",
        total_timesteps=TOTAL,
        eval_freq=TOTAL,
        skip_initial_evaluation=True,
        num_envs=num_envs,
        num_steps=STEPS,
        num_epochs=EPOCHS,
        num_minibatches=MINIBATCHES,
        learning_rate=RATE,
        max_grad_norm=0.5,
        agent_kwargs={"activation": "tanh"},
    ).replace(eval_callback=lambda *_: 0)
    return compiled(lambda key: algorithm.train(key), jax.random.key(0), steps=TOTAL)


def stable_baselines_ppo(num_envs: int) -> Work:
    import stable_baselines3
    from stable_baselines3.common.env_util import make_vec_env

    rollout = num_envs * STEPS
    model = stable_baselines3.PPO(
        "MlpPolicy",
        make_vec_env("CartPole-v1", num_envs),
        n_steps=STEPS,
        n_epochs=EPOCHS,
        batch_size=rollout // MINIBATCHES,
        learning_rate=RATE,
        clip_range_vf=0.2,
        ent_coef=0.01,
        device="cpu",
        seed=0,
    )
    return Work(lambda: model.learn(2 * rollout, reset_num_timesteps=False), 2 * rollout)


PEERS = {"Rejax": rejax_ppo, "Stable-Baselines3": stable_baselines_ppo}
CASES = [Case("PPO on CartPole", 16, ours, PEERS)]
