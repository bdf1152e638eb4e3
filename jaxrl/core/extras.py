"""Libraries that only some users install."""

import importlib
from typing import Any

from jaxrl.core.errors import InputError


class MissingExtraError(ImportError, InputError):
    """An `ImportError` that the command line shows as it does bad input, with no traceback."""


def require(module_name: str, extra: str) -> Any:
    """The module, or `MissingExtraError` with the command that installs jaxrl's `extra`."""
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{error.name} is not installed; in jaxrl\'s folder, run: pip install ".[{extra}]"'
        ) from None
