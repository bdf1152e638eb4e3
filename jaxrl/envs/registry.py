"""Envs by name."""

import dataclasses
import functools
import inspect
import pkgutil
from collections.abc import Callable
from importlib.metadata import entry_points
from typing import Any

from jaxrl.core import Env, references
from jaxrl.core.checks import check_choice
from jaxrl.core.env import check_static
from jaxrl.core.errors import InputError
from jaxrl.core.forks import call_afresh, is_stranded

# Built-in envs are named by import path, so that making one does not import the others.
_BUILT_IN = {
    "ant-v5": "jaxrl.envs.locomotion.v5:Ant",
    "bridge": "jaxrl.envs.bridge.env:Bridge",
    "bridge-bidding": "jaxrl.envs.bridge.bidding:make_bidding",
    "cartpole": "jaxrl.envs.classic.cartpole:CartPole",
    "deep-sea-treasure": "jaxrl.envs.classic.deep_sea_treasure:DeepSeaTreasure",
    "halfcheetah-v5": "jaxrl.envs.locomotion.v5:HalfCheetah",
    "hopper-v5": "jaxrl.envs.locomotion.v5:Hopper",
    "lqg2": "jaxrl.envs.classic.lqg:LQG",
    "lqg3": "jaxrl.envs.classic.lqg:LQG3",
    "mo-ant": "jaxrl.envs.locomotion.tasks:Ant",
    "mo-ant-v5": "jaxrl.envs.locomotion.v5:MOAnt",
    "mo-halfcheetah": "jaxrl.envs.locomotion.tasks:HalfCheetah",
    "mo-halfcheetah-v5": "jaxrl.envs.locomotion.v5:MOHalfCheetah",
    "mo-hopper": "jaxrl.envs.locomotion.tasks:Hopper",
    "mo-hopper-v5": "jaxrl.envs.locomotion.v5:MOHopper",
    "mo-hopper3": "jaxrl.envs.locomotion.tasks:Hopper3",
    "mo-humanoid": "jaxrl.envs.locomotion.tasks:Humanoid",
    "mo-mountaincar": "jaxrl.envs.classic.mountain_car:MountainCar",
    "mo-swimmer": "jaxrl.envs.locomotion.tasks:Swimmer",
    "mo-swimmer-v5": "jaxrl.envs.locomotion.v5:MOSwimmer",
    "mo-walker2d": "jaxrl.envs.locomotion.tasks:Walker2d",
    "mo-walker2d-v5": "jaxrl.envs.locomotion.v5:MOWalker2d",
    "mountaincar": "jaxrl.envs.classic.mountain_car:DiscreteMountainCar",
    "rice": "jaxrl.envs.rice.env:Rice",
    "rice-planner": "jaxrl.envs.rice.planner:make_planner",
    "saoe": "jaxrl.envs.saoe.env:Saoe",
    "saoe-frontier": "jaxrl.envs.saoe.frontier:liquidation",
    "swimmer-v5": "jaxrl.envs.locomotion.v5:Swimmer",
    "walker2d-v5": "jaxrl.envs.locomotion.v5:Walker2d",
}
_GROUP = "jaxrl.envs"
_registered: dict[str, Callable[..., Env]] = {}


def available() -> list[str]:
    """The names that `make` knows. Each built-in one works with no options."""
    return sorted({*_BUILT_IN, *_registered, *entry_points(group=_GROUP).names})


def is_built_in(name: str) -> bool:
    return name in _BUILT_IN


def is_registered(name: str) -> bool:
    return name in _registered


def register(name: str, factory: Callable[..., Env]) -> None:
    """Let `make(name, **options)` return `factory(**options)`. An env class will do as a factory.

    Registering a name again replaces it, as rerunning a notebook cell needs.
    """
    if name in _BUILT_IN:
        raise InputError(f"{name!r} is a built-in env; choose another name")
    _registered[name] = factory


def make(name: str, /, **options: Any) -> Any:
    """The env called `name`, of that env's own class. Raises `InputError` for a bad option.

    `name` is one of `available()`, or says where an env, its class or a function that makes it is
    defined: "my_envs:Pump" or "path/to/pump.py:Pump". That module or file is then run.

    Examples:
        >>> import jaxrl
        >>> jaxrl.make("cartpole", max_steps=200).max_steps
        200
    """
    factory = find(name)
    if not callable(factory):
        check_static(factory)
        fields = {x.name: getattr(factory, x.name) for x in dataclasses.fields(factory) if x.init}
        factory = functools.partial(factory.__class__, **fields)
    signature = inspect.signature(factory)
    if name in _BUILT_IN and is_stranded():
        return call_afresh(make, name, **options)
    try:
        signature.bind(**options)
    except TypeError as error:
        known = ", ".join(name for name in signature.parameters if name[0] != "_") or "none"
        if "render_mode" in options:  # gymnasium.make hands it to the entry point
            known += ". Pass render_mode to to_gymnasium(env, render_mode) instead"
        raise InputError(f"env {name!r}: {error}; its options are: {known}") from None
    env = factory(**options)
    if not isinstance(env, Env):
        check_static(env)
    env._validate()
    return env


def find(name: str) -> Any:
    """What `make` calls."""
    if not isinstance(name, str):
        raise InputError(f"make takes an env's name, not {name!r}")
    if name in _registered:
        return _registered[name]
    if name in _BUILT_IN:
        return pkgutil.resolve_name(_BUILT_IN[name])
    if ":" in name or name.endswith(".py"):
        return references.resolve(name)
    check_choice("the env", name, available())
    return entry_points(group=_GROUP)[name].load()
