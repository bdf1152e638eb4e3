"""Envs, learners and networks as JSON: to tell whether one is the same, or to build it again.

Only dataclasses of jaxrl's own are ever built, so a description cannot bring in other code.
"""

import dataclasses
import functools
import math
import pkgutil
import re
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.core.pytree import to_numpy

_OURS = re.compile(r"jaxrl\.(core|envs|algorithms|networks|physics)[\w.]*:\w+")
_UNRECORDED = ("_class", "parent")  # filled in by `Polymorphic` and by Flax
_NUMBER_TYPES = {"float": float, "int": int, "bool": bool}


def describe(value: Any, arrays: dict[str, np.ndarray] | None = None) -> Any:
    """`value` as JSON. An array becomes its shape and two sums, and is added to `arrays`."""
    arrays = {} if arrays is None else arrays
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": str(value)}
    if isinstance(value, bool | int | float | str | None):
        return value
    if isinstance(value, np.ndarray | jax.Array):
        arrays[name := str(len(arrays))] = array = np.asarray(to_numpy(value))
        return {"array": name, "shape": list(array.shape), "sums": checksum(array)}
    if isinstance(value, type):
        return {"type" if value in _NUMBER_TYPES.values() else "code": value.__name__}
    if (names := _field_names(value)) is not None:
        location = _location(type(value))
        return {
            "class": type(value).__name__,
            **({"location": location} if _OURS.fullmatch(location) else {}),
            "fields": {name: describe(getattr(value, name), arrays) for name in names},
        }
    if isinstance(value, tuple | list):
        return [describe(item, arrays) for item in value]
    if isinstance(value, Mapping):
        return {"items": {str(name): describe(item, arrays) for name, item in value.items()}}
    if isinstance(value, functools.partial):
        return {"code": describe((value.func, value.args, value.keywords))}
    if hasattr(value, "__name__"):
        return {"code": str(value.__name__)}
    return {"class": type(value).__name__}


def checksum(array: np.ndarray) -> list[float]:
    """Unlike a digest, these survive the rounding that differs between machines."""
    if array.dtype.kind not in "biuf":
        return []
    values = np.arcsinh(np.nan_to_num(array.astype(float).ravel()))
    weights = 1 + np.arange(len(values)) % 7
    return [float(np.maximum(sign * values, 0) @ weights) for sign in (1, -1)]


def is_ours(description: Any, with_arrays: bool = True) -> bool:
    """Whether `build` can make it."""
    if isinstance(description, dict):
        foreign = "code" in description or (
            "class" in description and "location" not in description
        )
        if foreign or ("array" in description and not with_arrays):
            return False
        description = list((description.get("fields") or description.get("items", {})).values())
    return not isinstance(description, list) or all(is_ours(x, with_arrays) for x in description)


def build(description: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """The inverse of `describe`, with lists as tuples and arrays on the device."""
    match description:
        case list():
            return tuple(build(item, arrays) for item in description)
        case {"number": text}:
            return float(text)
        case {"type": name}:
            return _NUMBER_TYPES[name]
        case {"array": name}:
            return jax.device_put(arrays[name])
        case {"items": items}:
            return {name: build(item, arrays) for name, item in items.items()}
        case {"location": location, "fields": fields}:
            return _our_class(location)(**build({"items": fields}, arrays))
    return description


def differences(recorded: Any, found: Any, place: str = "") -> Iterator[str]:
    """How `found` departs from `recorded`. A field that was not recorded is no departure."""
    if isinstance(recorded, dict) and isinstance(found, dict) and recorded.keys() <= found.keys():
        for name in recorded:
            inner = place if name in ("fields", "items", "code") else f"{place}.{name}".lstrip(".")
            if name not in ("location", "array"):
                yield from differences(recorded[name], found[name], inner)
    elif isinstance(recorded, list) and isinstance(found, list) and len(recorded) == len(found):
        if inside := [x for pair in zip(recorded, found, strict=True) for x in differences(*pair)]:
            plain = not any(isinstance(item, dict) for item in recorded)
            yield (
                f"{place} was {recorded}, and is now {found}" if plain else f"{place}: {inside[0]}"
            )
    elif isinstance(recorded, float) and isinstance(found, int | float):
        if not math.isclose(recorded, found, rel_tol=1e-6):
            yield f"{place} was {recorded:.7g}, and is now {found:.7g}"
    elif recorded != found:
        yield f"{place or 'it'} was {_brief(recorded)}, and is now {_brief(found)}"


def _field_names(value: Any) -> list[str] | None:
    if dataclasses.is_dataclass(value):
        fields = (field.name for field in dataclasses.fields(value) if field.init)
        return [name for name in fields if name not in _UNRECORDED]
    return list(value._fields) if isinstance(value, tuple) and hasattr(value, "_fields") else None


def _location(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _our_class(location: str) -> Any:
    try:
        kind = pkgutil.resolve_name(location) if _OURS.fullmatch(location) else None
    except (ImportError, AttributeError):
        kind = None
    is_record = dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")
    if not (is_record and isinstance(kind, type) and _OURS.fullmatch(_location(kind))):
        raise InputError(f"the run names {location!r}, which is not a class of this jaxrl")
    return kind


def _brief(description: Any) -> str:
    if not isinstance(description, dict):
        return repr(description)
    return str(description.get("class") or description.get("code") or list(description))
