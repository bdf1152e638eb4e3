"""Recorded and random games, and compiled functions that the bridge tests share."""

import functools

import jax
import numpy as np

import jaxrl
from jaxrl.envs import bridge
from tests.probes import DATA

ENV = jaxrl.make("bridge")
ROWS, LONGEST = 600, 423  # every batch is padded to this shape, so that it compiles once


@functools.cache
def recorded(name):
    return dict(np.load(DATA / "bridge" / f"{name}.npz"))


def conditions(data):
    return data["dealer"], data["vul_ns"], data["vul_ew"]


def in_batches(function, few=ROWS):
    """`vmap(function)` on NumPy arrays of any number of rows; cheaper for `few` or less."""
    compiled = jax.jit(jax.vmap(function))

    def run(*arguments):
        count = len(jax.tree.leaves(arguments)[0])
        size = few if count <= few else ROWS
        batches = np.arange(-count % size + count).reshape(-1, size) % count
        parts = [jax.device_get(compiled(*take(arguments, rows))) for rows in batches]
        return jax.tree.map(lambda *leaves: np.concatenate(leaves)[:count], *parts)

    return run


def take(tree, rows):
    return jax.tree.map(lambda leaf: np.asarray(leaf)[rows], tree)


_replay = in_batches(bridge.replay, few=16)
observe = in_batches(ENV.observe)
mask = in_batches(ENV.action_mask)
step = in_batches(ENV.step)


def replay(trajectories, dealer=0, vul_ns=False, vul_ew=False):
    padded = np.full((len(trajectories), LONGEST), -1, np.int8)
    for row, actions in zip(padded, trajectories, strict=True):
        row[: len(actions)] = actions
    given = zip((dealer, vul_ns, vul_ew), (np.int8, bool, bool), strict=True)
    return _replay(padded, *(np.broadcast_to(x, len(padded)).astype(t) for x, t in given))


def position(trajectory, *conditions):
    return take(replay([trajectory], *conditions), 0)


def actions(text):
    return [bridge.action_id(name) for name in text.split()]


def cut(trajectories, lengths):
    return np.where(np.arange(trajectories.shape[1]) < np.c_[lengths], trajectories, -1)


@functools.cache
def random_games():
    """Legal games from `reset`. Half of the calls are passes, or all would end in 7NT."""
    random = np.random.default_rng(0)
    states = jax.device_get(jax.jit(jax.vmap(ENV.reset))(jax.random.split(jax.random.key(0), ROWS)))
    by_seat = np.argsort(in_batches(lambda state: state.deal)(states), axis=1)
    columns = list(by_seat.reshape(ROWS, 4, 13).transpose(2, 1, 0).reshape(52, ROWS))
    preference = np.r_[np.ones(52), 6, 3, 3, 0.8 ** np.arange(35)]
    while not states.terminated.all():
        weights = mask(states) * preference
        action = (weights / random.exponential(size=weights.shape)).argmax(1).astype(np.int8)
        columns.append(np.where(states.terminated, -1, action))
        states = step(states, action)
    games = {"trajectories": np.stack(columns, 1).astype(np.int8), "states": states}
    return games | {name: getattr(states, name) for name in ("dealer", "vul_ns", "vul_ew")}


# North has all the clubs, East the diamonds, South the hearts and West the spades.
SUITS_DEAL = list(range(52))
