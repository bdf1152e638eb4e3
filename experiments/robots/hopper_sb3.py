"""Stable-Baselines3's PPO on Gymnasium's Hopper-v5, on one thread, to set beside jaxrl's.

It needs PyTorch, which jaxrl does not, so give it a venv of its own:

    pip install stable-baselines3 "gymnasium[mujoco]"
    python experiments/robots/hopper_sb3.py --settings zoo --seed 0

"zoo" are the settings that RL Baselines3 Zoo publishes for Hopper. Both normalise observations and
rewards. The policy's mean action is scored on 100 fresh episodes.
"""

import argparse
import json
import platform
import time
from importlib.metadata import version

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

SETTINGS = {
    "defaults": {},
    "zoo": {
        "n_steps": 512,
        "batch_size": 32,
        "n_epochs": 5,
        "gamma": 0.999,
        "gae_lambda": 0.99,
        "learning_rate": 9.80828e-5,
        "ent_coef": 0.00229519,
        "vf_coef": 0.835671,
        "max_grad_norm": 0.7,
        "policy_kwargs": {
            "log_std_init": -2,
            "ortho_init": False,
            "activation_fn": torch.nn.ReLU,
            "net_arch": {"pi": [256, 256], "vf": [256, 256]},
        },
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Train Stable-Baselines3's PPO on Hopper-v5.")
    parser.add_argument("--settings", choices=SETTINGS, default="zoo")
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(1)
    settings = SETTINGS[args.settings]

    env = VecNormalize(make_vec_env("Hopper-v5", seed=args.seed), gamma=settings.get("gamma", 0.99))
    model = PPO("MlpPolicy", env, seed=args.seed, device="cpu", **settings)
    start = time.process_time()
    model.learn(args.steps)
    cpu_seconds = time.process_time() - start

    fresh = make_vec_env("Hopper-v5", n_envs=10, seed=1_000_000 + 10 * args.seed)
    fresh = VecNormalize(fresh, training=False, norm_reward=False)
    fresh.obs_rms = env.obs_rms
    returns, lengths = evaluate_policy(model, fresh, 100, return_episode_rewards=True)
    packages = ("stable-baselines3", "torch", "gymnasium", "mujoco")
    result = {
        **vars(args),
        "return": np.mean(returns),
        "return_std": np.std(returns, ddof=1),
        "episode_length": np.mean(lengths),
        "training_return": np.mean([episode["r"] for episode in model.ep_info_buffer]),
        "training_cpu_seconds": cpu_seconds,
        "versions": {"python": platform.python_version(), **{p: version(p) for p in packages}},
    }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
