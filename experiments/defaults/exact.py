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
    """The share of the exact hypervolume that PGMORL reaches, with six objectives."""
    env, algorithm, shares = from_gymnasium("mo_gymnasium:fruit-tree-v0"), PGMORL(), []
    for seed in seeds:
        front = algorithm.front(algorithm.train(jax.random.key(seed), env)[0])
        shares.append(front.hypervolume() / hypervolume(env.known_front(), front.origin))
    return {"share": estimate_mean(shares), "by seed": shares}
