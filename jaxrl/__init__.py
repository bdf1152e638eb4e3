"""Published reinforcement-learning systems as fast, pure JAX functions."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from jaxrl import _moved

__version__ = "0.1.0"

sys.meta_path.insert(0, _moved.Finder())

# Loaded on first use, so that `jaxrl --help` needs no JAX and an env needs no pandas.
_HOMES = {
    "Box": "core",
    "Discrete": "core",
    "Env": "core",
    "InputError": "core",
    "MultiDiscrete": "core",
    "State": "core",
    "TurnBasedEnv": "core",
    "TurnBasedState": "core",
    "evaluate": "core",
    "evaluate_against": "core",
    "rollout": "core",
    "available": "envs",
    "make": "envs",
    "register": "envs",
    "load_env": "workflows.saved",
    "load_front": "workflows.pgmorl",
    "load_policy": "workflows.saved",
    "pretrained": "analysis.bridge.bidders",
    "resume": "workflows.saved",
    "train": "workflows.any_learner",
}
_SUBMODULES = (
    "adapters",
    "algorithms",
    "analysis",
    "core",
    "envs",
    "networks",
    "runs",
    "testing",
    "workflows",
)
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from jaxrl import adapters as adapters
    from jaxrl import testing as testing
    from jaxrl.analysis.bridge.bidders import pretrained as pretrained
    from jaxrl.core import Box as Box
    from jaxrl.core import Discrete as Discrete
    from jaxrl.core import Env as Env
    from jaxrl.core import InputError as InputError
    from jaxrl.core import MultiDiscrete as MultiDiscrete
    from jaxrl.core import State as State
    from jaxrl.core import TurnBasedEnv as TurnBasedEnv
    from jaxrl.core import TurnBasedState as TurnBasedState
    from jaxrl.core import evaluate as evaluate
    from jaxrl.core import evaluate_against as evaluate_against
    from jaxrl.core import rollout as rollout
    from jaxrl.envs import available as available
    from jaxrl.envs import make as make
    from jaxrl.envs import register as register
    from jaxrl.workflows.any_learner import train as train
    from jaxrl.workflows.pgmorl import load_front as load_front
    from jaxrl.workflows.saved import load_env as load_env
    from jaxrl.workflows.saved import load_policy as load_policy
    from jaxrl.workflows.saved import resume as resume


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"jaxrl.{_HOMES[name]}"), name)
    if name in _SUBMODULES:
        return importlib.import_module(f"jaxrl.{name}")
    raise AttributeError(f"module 'jaxrl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES, "__version__"]
