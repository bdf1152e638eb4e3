"""Peak memory of training 4,096 envs on 25,000 instrument-days of 240 bars.

Run from the root of a clone: python -m experiments.saoe_memory [compact|full]
"""

import resource
import sys

import jax

import jaxrl
from jaxrl.algorithms.ppo import PPO
from jaxrl.envs import saoe
from jaxrl.networks import MLP, QlibRecurrent

full = sys.argv[1:] == ["full"]
market = saoe.synthetic_market(num_instruments=100, num_dates=250, num_ticks=240)
env = jaxrl.make("saoe", market=market, observation=saoe.FullHistory() if full else saoe.Compact())
ppo = PPO(num_envs=4096, num_steps=None, num_epochs=1, num_minibatches=8)
state, info = ppo.step(ppo.init(jax.random.key(0), env, QlibRecurrent() if full else MLP()), env)
stored = sum(leaf.nbytes for leaf in jax.tree.leaves(market))
print(f"{market}: {stored / 1e6:,.0f} MB; one update of {info.env_steps:,} steps")
unit = 1 if sys.platform == "darwin" else 1024
print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6:,.0f} MB")
