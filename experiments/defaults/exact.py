"""Default learners on a game and on a front whose best results are known."""

from typing import Any

import jax

import jaxrl
from jaxrl.adapters import from_gymnasium, from_pgx
from jaxrl.algorithms.pgmorl import PGMORL, hypervolume
from jaxrl.algorithms.ppo import PPO
from jaxrl.analysis.estimates import estimate_mean

GAMES = 4000


def tic_tac_toe(seeds: list[int]) -> dict[str, Any]:
    """The share of games that PPO loses to random play after self-play. Best play loses none."""
    env, losses = from_pgx("tic_tac_toe"), {"sampled": [], "likeliest": []}
    for seed in seeds:
        train_key, play_key = jax.random.split(jax.random.key(seed))
        policy = PPO().train(train_key, env)[0].policy
        for name, shares in losses.items():
            player = policy.replace(greedy=name == "likeliest")
            contest = jaxrl.evaluate_against(env, player, None, play_key, GAMES)
            shares.append(float(contest.loss_rate))
    return {name: {"lost": estimate_mean(x), "by seed": x} for name, x in losses.items()}


def fruit_tree(seeds: list[int]) -> dict[str, Any]:
    """How soon PGMORL has 95% of the exact hypervolume, with six objectives. It cannot lose it."""
    env, algorithm = from_gymnasium("mo_gymnasium:fruit-tree-v0"), PGMORL()
    best, shares, iterations = hypervolume(env.known_front(), env.reference_point), [], []
    for seed in seeds:
        state, share = algorithm.init(jax.random.key(seed), env), 0.0
        while share < 0.95 and state.iteration < algorithm.num_updates(env):
            state, info = algorithm.update(state, env)
            share = info.hypervolume / best
        shares.append(share)
        iterations.append(state.iteration)
    return {"shares": shares, "iterations": estimate_mean(iterations), "by seed": iterations}
