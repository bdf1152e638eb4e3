"""Telling networks apart by what they compute, where their parameters have the same shapes."""

import math
from typing import Any

import jax
import numpy as np

from jaxrl.algorithms.policy import Policy, encode
from jaxrl.core import Box, Env, Space
from jaxrl.core.players import View

_LENGTH = 16
_TOLERANCE = 0.02  # above the rounding of half precision, and far below another activation


def fingerprint(policy: Policy, env: Env) -> list[float]:
    """Some outputs of the network, for made-up parameters and observations.

    `policy` may come from `jax.eval_shape`.
    """
    random = np.random.RandomState(0)  # the one generator whose stream NumPy never changes

    def parameter(like: Any) -> np.ndarray:
        fan_in = math.prod(like.shape[:-1]) if len(like.shape) > 1 else 4
        return (random.standard_normal(like.shape) / fan_in**0.5).astype(like.dtype)

    def observation(space: Space) -> np.ndarray:
        shape = (1, 4, *([] if policy.seating.simultaneous else [1]), *space.shape)
        draw = np.asarray(random.standard_normal(shape))
        is_real = isinstance(space, Box) and np.issubdtype(space.dtype, np.floating)
        return (draw if is_real else draw > 0).astype(jax.dtypes.canonicalize_dtype(space.dtype))

    @jax.jit
    def outputs(params: Any, view: View) -> Any:
        bare = policy.replace(observation_moments=(None,) * len(policy.observation_moments))
        return policy.network.apply({"params": params}, encode(bare, view), bare.initial_memory(4))

    no = np.zeros((1, 4), bool)
    to_move = np.broadcast_to(policy.seating.to_move(0), (1, 4, env.num_players))
    view = View(jax.tree.map(observation, env.observation_space), None, to_move, no, no)  # type: ignore[arg-type]
    with jax.default_matmul_precision("highest"):
        leaves = jax.tree.leaves(outputs(jax.tree.map(parameter, policy.params), view)[:2])
    values = np.concatenate([np.ravel(leaf).astype(float) for leaf in leaves])
    return np.nan_to_num(values[np.linspace(0, len(values) - 1, _LENGTH).astype(int)]).tolist()


def matches(recorded: list[float], found: list[float]) -> bool:
    return math.dist(recorded, found) <= _TOLERANCE * math.hypot(*recorded)
