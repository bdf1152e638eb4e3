"""The saved policy that a run starts from. The run keeps a copy, so the source may go."""

import dataclasses
import json
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.core.pytree import is_key, named_leaves
from jaxrl.runs import descriptions, snapshots
from jaxrl.runs.folder import Run

FILE = "initial.npz"
_ACTING = "params", "observation_moments", "unit_actions"  # what a `Policy` acts by
VALUE_UNITS = "return_moments", "reward_moments", "centering"  # the fields that give them


class WarmStart(NamedTuple):
    """What is taken over from a run.

    Attributes:
        source: Its folder, for messages.
        policy: The fields by which a `Policy` acts, or the leaves of a policy of another kind.
        trunk: The description of its network.
        units: Those of the learner's fields in which its values are measured.
    """

    source: str
    policy: dict[str, Any]
    trunk: Any
    units: dict[str, Any]

    @classmethod
    def of(cls, source: Run, policy: Any, units: dict[str, Any]) -> "WarmStart":
        if not hasattr(policy, "unit_actions"):
            return cls(str(source.path), named_leaves(policy), None, units)
        fields = {name: getattr(policy, name) for name in _ACTING}
        return cls(str(source.path), fields, descriptions.describe(policy.network.trunk), units)

    def network(self) -> Any:
        """The source's network, if it is a built-in one."""
        return descriptions.build(self.trunk, {}) if descriptions.is_ours(self.trunk) else None

    def adopt(self, state: Any) -> Any:
        """A new learner's `state`, with this policy. Raises `InputError` if it does not fit."""
        state = _with(state, policy=self.like(state.policy))
        for name, units in self.units.items():
            if _shapes(getattr(state, name, None)) == _shapes(units):
                state = _with(state, **{name: units})
        return state

    def like(self, fresh: Any) -> Any:
        """This policy in the place of the `fresh` one."""
        is_ours = self.trunk is not None and hasattr(fresh, "unit_actions")
        faults: list[str] = []
        if is_ours:
            faults += descriptions.differences(
                self.trunk, descriptions.describe(fresh.network.trunk)
            )
        old = _shapes(self.policy["params"] if is_ours else self.policy)
        new = _shapes(fresh.params if is_ours else fresh)
        faults += (
            f"{name} was {old.get(name, 'absent')}, and is now {new.get(name, 'absent')}"
            for name in old | new
            if old.get(name) != new.get(name)
        )
        if faults:
            raise InputError(
                f"the policy of {self.source} does not fit this network and env: {faults[0]}"
            )
        saved = jax.tree.map(_in_current_precision, self.policy)
        if is_ours:
            return fresh.replace(**saved)
        leaves = [x if is_key(x) else saved[name] for name, x in named_leaves(fresh).items()]
        return jax.tree.unflatten(jax.tree.structure(fresh), leaves)

    def save(self, run: Run) -> None:
        arrays: dict[str, np.ndarray] = {}
        parts = descriptions.describe((self.policy, self.units), arrays)
        snapshots.write(run, FILE, arrays | {"text": json.dumps([self.source, self.trunk, parts])})

    @classmethod
    def load(cls, run: Run) -> "WarmStart":
        with snapshots.read(run, FILE) as saved:
            source, trunk, parts = json.loads(str(saved["text"]))
            policy, units = descriptions.build(parts, saved)
        return cls(source, policy, trunk, units)


def _with(state: Any, **fields: Any) -> Any:
    if "policy" in fields and hasattr(state, "_with_policy"):
        return state._with_policy(fields["policy"])
    if dataclasses.is_dataclass(state) and not isinstance(state, type):
        return dataclasses.replace(state, **fields)
    return state._replace(**fields)


def _shapes(tree: Any) -> dict[str, tuple[int, ...]]:
    return {name: np.shape(x) for name, x in named_leaves(tree).items() if not is_key(x)}


def _in_current_precision(leaf: Any) -> Any:
    return leaf.astype(float) if getattr(leaf, "dtype", None) == jnp.float32 else leaf
