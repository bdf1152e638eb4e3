"""A user's own objects, by where they are defined: "module:name" or "path/to/file.py:name"."""

import contextlib
import functools
import hashlib
import importlib.util
import operator
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from jaxrl.core.errors import InputError


def resolve(reference: str) -> Any:
    """The object. This runs its module or file, whose own errors pass through as they are."""
    source, _, name = reference.rpartition(":")
    if not (source and all(part.isidentifier() for part in name.split("."))) or name.endswith(
        ".py"
    ):
        raise InputError(f"{reference!r} must name an object, as pump.py:Pump or my_envs:Pump do")
    module = _file(source) if source.endswith(".py") else _module(source)
    try:
        return operator.attrgetter(name)(module)
    except AttributeError:
        own = [k for k, v in vars(module).items() if getattr(v, "__module__", 0) == module.__name__]
        raise InputError(
            f"{source} has no {name}; it defines {', '.join(own) or 'nothing'}"
        ) from None


def absolute(reference: str) -> str:
    """`reference` as it holds from any working directory."""
    source, _, name = reference.rpartition(":")
    if source.endswith(".py"):
        return f"{Path(source).expanduser().absolute()}:{name}"
    local = Path(f"{source}.py")
    return f"{local.absolute()}:{name}" if source.isidentifier() and local.is_file() else reference


def of(kind: type) -> str | None:
    """The reference to a class, unless importing it would run a script again, or cannot find it."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if not file or kind.__module__ == "__main__" or "<" in kind.__qualname__:
        return None
    return f"{kind.__module__ if '.' in kind.__module__ else file}:{kind.__qualname__}"


def _module(name: str) -> ModuleType:
    if not all(part.isidentifier() for part in name.split(".")):
        raise InputError(f"{name!r} is neither a module's name nor a file that ends in .py")
    try:
        with _searching(Path.cwd()):
            return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise InputError(f"there is no module {name}; install it, or name its .py file") from None


def _file(name: str) -> ModuleType:
    path = Path(name).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"{name}: no such file")
    return _run(path, path.read_bytes())


@functools.cache  # so that an unchanged file gives the same classes, and their compiled code
def _run(path: Path, source: bytes) -> ModuleType:
    module = ModuleType(
        f"{path.stem.replace('.', '_')}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    )
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    with _searching(path.parent):
        exec(compile(source, path, "exec"), vars(module))
    return module


@contextlib.contextmanager
def _searching(folder: Path) -> Iterator[None]:
    """As for a script, its neighbours can be imported. They come last, to hide no package."""
    sys.path.append(str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.reverse()
        sys.path.remove(str(folder))
        sys.path.reverse()
