"""What a run read, so that it never goes on with other data.

`config.json` has digests of the *sources*, which are the files and folders that the settings name,
and of the *copies* that the run made of them. A run with no copies reads its sources again.
"""

import dataclasses
import hashlib
import os
import typing
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jaxrl.core.errors import InputError
from jaxrl.core.files import sync
from jaxrl.runs.folder import Run, file_digest
from jaxrl.runs.settings import holds_paths

_REMEDY = "put the old one back, or start a new run"


def record(config: Any, run: Run, files: Iterable[str]) -> dict[str, Any]:
    """The entry for `config.json`. Those of `files` that are in the folder are the copies."""
    found = [path for file in files for path in (run.path / file, *run.path.glob(f"{file}/**/*"))]
    copies = [path for path in found if path.is_file()]
    for path in copies:
        sync(path)
    return {
        "copies": {path.relative_to(run).as_posix(): _digest(path, run) for path in copies},
        "sources": {
            setting: [{"path": str(path), "digest": _digest(path, run)} for path in paths]
            for setting, paths in _sources(config).items()
        },
    }


def check(run: Run) -> None:
    """Raise `InputError` if the data that the run needs has changed. Warn if only a source has."""
    if changed := changed_copies(run):
        raise InputError(f"{changed[0]} has changed since the run began; {_REMEDY}")
    for sources in _recorded(run, "sources").values():
        for source in sources:
            digest = _digest(Path(source["path"]), run)
            if digest == source["digest"]:
                continue
            fault = f"{source['path']} has {'changed' if digest else 'gone'} since the run began"
            if not _recorded(run, "copies"):
                raise InputError(f"{fault}; {_REMEDY}")
            if digest:
                warnings.warn(f"{fault}; the run goes on with its own copy", stacklevel=2)


def changed_copies(run: Run) -> list[Path]:
    """A missing copy is left to its reader, since not all of them are needed."""
    copies = {run.path / name: digest for name, digest in _recorded(run, "copies").items()}
    return [path for path, digest in copies.items() if _digest(path, run) not in (digest, None)]


def located(config: Any, run: Run) -> Any:
    """`config` with paths that hold from any working directory."""
    absolute: dict[str, Any] = {}
    for setting, sources in _recorded(run, "sources").items():
        paths = tuple(Path(source["path"]) for source in sources)
        absolute[setting] = paths if isinstance(getattr(config, setting), tuple) else paths[0]
    return dataclasses.replace(config, **absolute)


def _recorded(run: Run, kind: str) -> dict[str, Any]:
    return run.config.get("inputs", {}).get(kind, {})  # early runs have no record


def _sources(config: Any) -> dict[str, list[Path]]:
    sources = {}
    for setting, kind in typing.get_type_hints(type(config)).items():
        if setting != "out" and holds_paths(kind) and (value := getattr(config, setting)):
            paths = [value] if isinstance(value, str | os.PathLike) else value
            whole = [Path(path).expanduser().absolute() for path in paths]
            if all(path.is_file() or path.is_dir() for path in whole):  # no pipe, and no keyword
                sources[setting] = whole
    return sources


def _digest(path: Path, run: Run) -> str | None:
    """Of a file's bytes, or of the names, sizes and times in a folder, which may be vast."""
    if path.is_file():
        return file_digest(path)
    if not path.is_dir():
        return None
    own, listing = run.path.resolve(), []
    for file in sorted(path.resolve().rglob("*")):
        if file.is_file() and not file.is_relative_to(own):
            status = file.stat()
            listing.append((str(file), status.st_size, status.st_mtime_ns))
    return hashlib.sha256(ascii(listing).encode()).hexdigest()
