"""Recorded cases, and a stand-in for training that lets the bookkeeping run without PPO."""

import gzip
import json

import jax
import numpy as np

from jaxrl.algorithms.pgmorl import bookkeeping
from jaxrl.algorithms.ppo import PPOState
from tests.probes import DATA


def recorded(name):
    return json.loads(gzip.decompress((DATA / "pgmorl" / f"{name}.json.gz").read_bytes()))


def tasks_holding(returns):
    """Tasks whose policy, optimiser and statistics are all just their returns."""
    rows = np.zeros(len(returns))
    return PPOState(returns, returns, returns, None, rows, rows, None)


def run(settings, learn, size, total, origin=()):
    """The state after `total` iterations of `returns = learn(returns, weights)`."""
    weights = settings.warmup_weights(size)
    returns = np.ones_like(weights)
    state = bookkeeping.blank_state(tasks_holding(returns), size, jax.random.key(0))
    state = bookkeeping.with_roots(state, weights, returns).replace(origin=np.array(origin, float))
    for _ in range(total):
        returns = learn(state.tasks.policy, state.assignment.weights)
        state = bookkeeping.record_iteration(
            settings, state, tasks_holding(returns), returns, total
        )
    return state
