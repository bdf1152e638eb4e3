"""Checks on users' settings, made once on the host. Tracers pass."""

import math
from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.core.pytree import is_traced


def check_count(name: str, value: Any, low: int = 1, high: float = math.inf) -> None:
    """Raise `InputError` unless `value` is a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number {_span(low, high)}, not {value!r}")


def check_seed(seed: Any) -> None:
    """Raise `InputError` unless `seed` fits 32 bits. A larger one would repeat a smaller's run."""
    check_count("seed", seed, low=0, high=2**32 - 1)


def check_number(name: str, value: Any, low: float = 0.0, high: float = math.inf) -> None:
    """Raise `InputError` unless every entry of `value` is a number from `low` to `high`."""
    if is_traced(value):
        return
    array = np.asarray(value)
    if array.dtype.kind not in "iuf" or not np.all((low <= array) & (array <= high)):
        raise InputError(f"{name} must be a number {_span(low, high)}, not {value!r}")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Raise `InputError` unless `value` is one of `choices`."""
    if value not in tuple(choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def _span(low: float, high: float) -> str:
    return f"of at least {low}" if high == math.inf else f"from {low} to {high}"
