"""The settings that a command takes from one of qlib's YAML files."""

import dataclasses
import warnings
from pathlib import Path
from typing import Any

from jaxrl.core.errors import InputError
from jaxrl.networks import QlibRecurrent
from jaxrl.runs.given import Given


def applied(config: Any, path: Path) -> Any:
    """`config` with what the file sets."""
    found = _read(config, path)
    settings = found.settings | {"qlib_config": path}
    if learner := settings.get("learner"):
        settings[learner] = getattr(config, learner).replace(**found.learner)
        settings["qlib_network"] = found.network["cell"]
    return dataclasses.replace(config, **settings)


def settled(config: Any, given: Given) -> tuple[Any, Given]:
    """`given` gains the parts and the network of `config.qlib_config`, since no flag sets those."""
    if config.qlib_config is None:
        return config, given
    # The command line has applied the file already, and so has data. A call from Python has not.
    if config.data is None:
        out = {} if config.out is None else {"out": config.out}
        config = dataclasses.replace(applied(config, config.qlib_config), **out)
    found = _read(config, config.qlib_config)
    if found.notes:
        warnings.warn(f"{config.qlib_config}: " + "; ".join(found.notes), stacklevel=2)
    own = {name: part for name, part in vars(given.env or found.parts).items() if part is not None}
    network = given.network or (QlibRecurrent(**found.network) if found.network else None)
    return config, given._replace(env=found.parts.replace(**own), network=network)


def _read(config: Any, path: Path) -> Any:
    from jaxrl.readers.saoe.qlib_config import read_config

    found = read_config(Path(path).expanduser())
    if found.is_backtest == hasattr(config, "learner"):
        raise InputError(f"{path} is for jaxrl saoe {'backtest' if found.is_backtest else 'train'}")
    return found
