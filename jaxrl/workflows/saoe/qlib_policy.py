"""qlib's trained policies, as policies of ours."""

import os
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl.algorithms.policy import new_policy
from jaxrl.algorithms.ppo import Policy
from jaxrl.core import Discrete
from jaxrl.core.errors import InputError
from jaxrl.envs import saoe
from jaxrl.networks import QlibRecurrent
from jaxrl.networks.qlib import GATES
from jaxrl.readers.saoe.qlib_weights import read_tensors

_LINEAR_LAYERS = {
    "market_embedding": "raw_fc.0",
    "private_embedding": "pri_fc.0",
    "direction_0": "dire_fc.0",
    "direction_1": "dire_fc.2",
    "joint_0": "fc.0",
    "joint_1": "fc.2",
}
_RNNS = {"market": "raw_rnn", "private": "pri_rnn"}


def load_qlib_policy(path: str | os.PathLike[str], env: saoe.Saoe) -> Policy:
    """The greedy policy in a qlib `.pth` file: a state dict or a trainer checkpoint, PPO or DQN.

    Nothing in the file is run. The network's kind and sizes follow from its weights. `env` needs
    `observation=saoe.FullHistory()`, and the features and number of actions it was trained with.
    """
    network, params = read_network(path)
    return policy_for(env, network, params, str(path))


def policy_for(env: saoe.Saoe, network: QlibRecurrent, params: Any, source: str) -> Policy:
    """The greedy policy with `params`. Raises `InputError` if they do not fit `env`."""
    features, actions = len(params["trunk"]["market_embedding"]["kernel"]), num_actions(params)
    if env.market.features.shape[-1] != features or env.action_space != Discrete(actions):
        raise InputError(
            f"{source} takes {features} features and has {actions} actions, but the env has "
            f"{env.market.features.shape[-1]} features and the actions {env.action_space}"
        )
    policy = jax.eval_shape(lambda: new_policy(jax.random.key(0), env, network, normalize=False))
    if jax.tree.map(np.shape, policy.params) != jax.tree.map(np.shape, params):
        raise InputError(f"{source}: the sizes of its layers do not fit together")
    params = jax.tree.map(lambda leaf: jnp.asarray(leaf, float), params)
    return policy.replace(params=params, greedy=True)


def num_actions(params: Any) -> int:
    return len(params["action"]["bias"])


def action_of(params: Any) -> saoe.Categorical:
    """qlib's action, with as many choices as these weights have."""
    return saoe.Categorical(num_actions(params) - 1, finish=True)


def read_network(path: str | os.PathLike[str]) -> tuple[QlibRecurrent, Any]:
    """The network in a `.pth` file, and its parameters with those of the action and value heads."""
    tensors = read_tensors(Path(path).expanduser())
    # qlib's DQN keeps its network under "model", and has no critic.
    actor = "model" if "model.layer_out.0.weight" in tensors else "actor"

    def linear(pattern: str) -> dict[str, np.ndarray]:
        for name, rank in ((pattern.format("weight"), 2), (pattern.format("bias"), 1)):
            if name not in tensors or tensors[name].ndim != rank:
                raise InputError(
                    f"{path} is not a policy with qlib's Recurrent network: see {name}"
                )
        return {
            "kernel": tensors[pattern.format("weight")].T,
            "bias": tensors[pattern.format("bias")],
        }

    trunk = {
        ours: linear(f"{actor}.extractor.{theirs}.{{}}") for ours, theirs in _LINEAR_LAYERS.items()
    }
    depth = max(1, sum(name.startswith(f"{actor}.extractor.raw_rnn.weight_ih") for name in tensors))
    for ours, theirs in _RNNS.items():
        for layer in range(depth):
            for part, suffix in (("input", "ih"), ("state", "hh")):
                trunk[f"{ours}_{part}_{layer}"] = linear(
                    f"{actor}.extractor.{theirs}.{{}}_{suffix}_l{layer}"
                )
    hidden, output = trunk["joint_1"]["kernel"].shape
    cells = {gates * hidden: cell for cell, gates in GATES.items()}
    cell = cells.get(len(trunk["market_state_0"]["bias"]), "gru")  # a misfit shows in `policy_for`
    no_critic = {"kernel": np.zeros((output, 1)), "bias": np.zeros(1)}
    value = no_critic if actor == "model" else linear("critic.value_out.{}")
    params = {"trunk": trunk, "action": linear(f"{actor}.layer_out.0.{{}}"), "value": value}
    return QlibRecurrent(cell, hidden, output, depth), params
