"""qlib's trained policies, read from PyTorch's files without PyTorch."""

import math
import os
import zipfile
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl.algorithms.ppo import Policy
from jaxrl.algorithms.ppo.policy import new_policy
from jaxrl.core import Discrete
from jaxrl.core.errors import InputError
from jaxrl.envs import saoe
from jaxrl.networks import QlibRecurrent
from jaxrl.networks.qlib import GATES
from jaxrl.tables.files import open_zip
from jaxrl.tables.pickles import Record, read_records

MAX_BYTES = 500_000_000  # after decompression
_STORAGES = {"torch.FloatStorage": "<f4", "torch.DoubleStorage": "<f8", "torch.HalfStorage": "<f2"}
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
    network, params = read_network(Path(path).expanduser())
    return policy_for(env, network, params, str(path))


def policy_for(env: saoe.Saoe, network: QlibRecurrent, params: Any, source: str) -> Policy:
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


def read_network(path: Path) -> tuple[QlibRecurrent, Any]:
    """The trunk, and the parameters of it and of its heads."""
    tensors = _read_tensors(path)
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


def _read_tensors(path: Path) -> dict[str, np.ndarray]:
    if path.is_file() and not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not a zip as PyTorch has saved since 1.6")
    with open_zip(path, MAX_BYTES) as archive:
        members = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    if "data.pkl" not in members or members.get("byteorder", b"little") != b"little":
        raise InputError(f"{path} was not saved by PyTorch on a little-endian machine")
    saved = _mapping(read_records(members["data.pkl"], str(path)), path)
    if "vessel" in saved:
        saved = _mapping(_mapping(saved["vessel"], path).get("policy"), path)
    wanted = [name for name in saved if str(name).startswith(("actor.", "critic.value", "model."))]
    return {name: _tensor(saved[name], members, f"{path}: {name}") for name in wanted}


def _mapping(value: Any, path: Path) -> dict[Any, Any]:
    if isinstance(value, Record) and value.name == "collections.OrderedDict":
        return value.items
    if not isinstance(value, dict):
        found = value.name if isinstance(value, Record) else type(value).__name__
        raise InputError(f"{path} holds {found} in place of a state dict; nothing was run")
    return value


def _tensor(record: Any, members: dict[str, bytes], place: str) -> np.ndarray:
    if not isinstance(record, Record) or record.name != "torch._utils._rebuild_tensor_v2":
        raise InputError(f"{place} is not a tensor; nothing was run")
    try:
        (_, storage, key, *_), offset, shape, strides, *_ = record.arguments
        flat = np.frombuffer(members[f"data/{key}"], _STORAGES[storage.name])
        if math.prod(shape) > len(flat):
            raise IndexError("it is larger than its storage")
        # Indexing checks its bounds, which a strided view would not.
        values = flat[offset + np.tensordot(strides, np.indices(shape), 1)]
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{place} is damaged: {error}") from None
    if not np.isfinite(values).all():
        raise InputError(f"{place} is not finite")
    return values
