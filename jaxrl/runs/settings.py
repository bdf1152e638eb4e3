"""A command's settings, to and from `config.json`."""

import dataclasses
import typing
from pathlib import Path
from typing import Any

from jaxrl.core.errors import InputError
from jaxrl.runs.folder import Run


class Unchosen:
    """Marks a default that may still give way, unlike the same value from the user."""


class _UnchosenInt(Unchosen, int): ...


class _UnchosenFloat(Unchosen, float): ...


class _UnchosenText(Unchosen, str): ...


def unchosen(value: int | float | str) -> Any:
    """`value`, as an instance of `Unchosen` too."""
    return {int: _UnchosenInt, float: _UnchosenFloat, str: _UnchosenText}[type(value)](value)


def to_json(config: Any) -> dict[str, Any]:
    return {name: x for name, x in dataclasses.asdict(config).items() if not name.startswith("_")}


def read(run: Run, kind: Any) -> Any:
    """The run's settings, as the dataclass `kind`."""
    try:
        return _from_json(kind, run.config["settings"])
    except (TypeError, AttributeError) as error:
        raise InputError(
            f"{run.path / 'config.json'} is damaged or from a newer jaxrl: {error}"
        ) from None


def holds_paths(kind: Any) -> bool:
    return kind is Path or any(map(holds_paths, typing.get_args(kind)))


def follow_preset(config: Any, name: str, preset: Any) -> None:
    """In `__post_init__`, set the field `name` to `preset()` unless the user has given it.

    The field `_preset` remembers what was set, so that `dataclasses.replace` chooses anew.
    """
    if any(getattr(config, name) is x for x in (getattr(type(config), name), config._preset)):
        object.__setattr__(config, name, preset())
        object.__setattr__(config, "_preset", getattr(config, name))


def _from_json(kind: Any, value: Any) -> Any:
    if dataclasses.is_dataclass(kind) and isinstance(kind, type):
        hints = typing.get_type_hints(kind)
        return kind(**{name: _from_json(hints.get(name), item) for name, item in value.items()})
    if isinstance(value, list):
        return tuple(_from_json(kind, item) for item in value)
    return Path(value) if isinstance(value, str) and holds_paths(kind) else value
