"""Whether negotiation still cools once regions learn: the study in docs/rice-negotiation.md.

Under each protocol the regions train for the same number of episodes. Their outcome is scored
before and during training, and at the end by what each region would gain from a best response.
"""

import argparse
import dataclasses
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from tqdm.auto import tqdm

import jaxrl
from jaxrl.analysis.estimates import estimate_mean
from jaxrl.analysis.rice.yardsticks import policy_gains
from jaxrl.envs import rice
from jaxrl.workflows.plots import panels
from jaxrl.workflows.rice import TrainConfig, job

PROTOCOLS = {"none": False, "bilateral": rice.Bilateral(), "basic-club": rice.BasicClub()}
PLOTTED = {
    "temperature_rise": "temperature rise, °C",
    "floor": "mean agreed floor on mitigation",
    "mean_return": "mean return",
}
EVAL_EPISODES = 8


def gini(amounts, people):
    """Between regions `[..., regions]`, each weighted by its people."""
    per_head = amounts / people
    gaps = abs(per_head[..., None] - per_head[..., None, :])
    total = (gaps * people[..., None] * people[..., None, :]).sum((-2, -1))
    return total / (2 * people.sum(-1) * amounts.sum(-1))


@jax.jit
def measure(env, policy, key):
    states = jaxrl.rollout(env, policy, key, num_envs=EVAL_EPISODES).state
    scores, stride = rice.score(env, states), env.steps_per_period
    periods = jax.tree.map(lambda leaf: leaf[stride - 1 :: stride], states)
    people = periods.labor[-2]  # those who lived through the last period
    figures = {
        "temperature_rise": scores.temperature_rise,
        "gross_output": scores.gross_output,
        "consumption_gini": gini(periods.consumption[-1], people),
        "mean_return": scores.mean_return,
        "mitigation": periods.mitigation,
        "floor": periods.min_mitigation,
    }
    return jax.tree.map(jnp.mean, figures)


def trial(protocol, seed, options):
    """A row for the untrained agents, and one after each quarter of the training."""
    config = TrainConfig(learner=options.learner, continuous=options.learner == "gradient")
    env = jaxrl.make(
        "rice",
        calibration=rice.load_calibration(options.calibration),
        negotiation=PROTOCOLS[protocol],
        observation="compact",
        continuous=config.continuous,
        trade=options.trade,
    )
    steps, lam = options.episodes * env.max_steps, config.ppo.lam ** (1 / env.steps_per_period)
    config = dataclasses.replace(
        config,
        ppo=config.ppo.replace(total_steps=steps, lam=lam),
        gradient=config.gradient.replace(total_steps=steps),
    )
    learner, (train_key, eval_key) = job.learner_of(config), jax.random.split(jax.random.key(seed))
    state, updates = learner.init(train_key, env, job.network_of(config)), learner.num_updates(env)
    for update in tqdm(range(updates + 1), f"{protocol}, seed {seed}", mininterval=10):
        if update in {updates * quarter // 4 for quarter in range(5)}:
            figures = jax.tree.map(float, measure(env, state.policy, eval_key))
            if update == updates:
                gains = policy_gains(env, state.policy, eval_key).mean(1)
                figures |= {"mean_gain": gains.mean(), "largest_gain": gains.max()}
            episodes = options.episodes * update // updates
            yield {"protocol": protocol, "seed": seed, "episodes": episodes, **figures}
        if update < updates:
            state, _ = jax.block_until_ready(learner.step(state, env))


def report(trials, out):
    groups = trials.drop(columns="seed").groupby(["protocol", "episodes"], sort=False)
    means, lows, highs = (groups.agg(lambda x, i=i: estimate_mean(x)[i]) for i in range(3))
    shown = means.map("{:.4g}".format) + " ± " + (highs - means).map("{:.3g}".format)
    print(f"Means and 95% intervals over {trials['seed'].nunique()} seeds\n{shown.to_string()}")
    title = "RICE-N in training (mean and 95% interval over seeds)"
    with panels(out / "negotiation.png", title, 1, len(PLOTTED)) as grid:
        for axes, (name, label) in zip(grid, PLOTTED.items(), strict=True):
            axes.set(xlabel="episodes", ylabel=label)
            for protocol in trials["protocol"].unique():
                mean, low, high = (table.loc[protocol, name] for table in (means, lows, highs))
                axes.plot(mean, marker="o", label=protocol)
                axes.fill_between(mean.index, np.asarray(low), np.asarray(high), alpha=0.2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learner", choices=("ppo", "gradient"), default="ppo")
    parser.add_argument("--protocols", choices=PROTOCOLS, nargs="+", default=list(PROTOCOLS))
    parser.add_argument("--calibration", default="27-regions")
    parser.add_argument("--trade", action="store_true")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--episodes", type=int, default=1200)
    parser.add_argument("--out", type=Path, default=Path("runs/rice-negotiation"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    rows = []
    for seed in range(options.seeds):
        for protocol in options.protocols:
            for row in trial(protocol, seed, options):
                rows.append(row)
                pd.DataFrame(rows).to_csv(options.out / "trials.csv", index=False)
    report(pd.DataFrame(rows), options.out)


if __name__ == "__main__":
    main()
