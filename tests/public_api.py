"""What is promised to users, a line for each name. The record only ever grows. To add to it:

python -m tests.public_api
"""

import dataclasses
import importlib
import inspect
import re
import typing
from pathlib import Path

import jaxrl
from jaxrl.workflows.commands import COMMANDS

RECORD = Path(__file__).parent / "data/public_api.txt"
MODULES = """
    adapters algorithms.pgmorl algorithms.ppo algorithms.td core envs envs.bridge envs.classic
    envs.rice envs.saoe networks runs testing workflows.bridge workflows.pgmorl
    workflows.ppo workflows.rice workflows.robot workflows.saoe workflows.td
    algorithms algorithms.dqn algorithms.gradient analysis.rice drawing workflows.dqn
"""


def surface():
    described = {}
    for module in ("jaxrl", *(f"jaxrl.{name}" for name in MODULES.split())):
        for name in importlib.import_module(module).__all__:
            path, value = f"{module}.{name}", getattr(importlib.import_module(module), name)
            if callable(value) and described.setdefault(value, path) != path:
                yield f"{path} = {described[value]}"
            elif inspect.isclass(value):
                yield from _class(path, value)
            else:
                yield path + (_parameters(value) if callable(value) else "")
    for name in jaxrl.available():
        yield f"env {name}"
    for name, command in COMMANDS.items():
        yield f"command {name}: {' '.join(_flags(command.load().config_type))}"


def recorded():
    return RECORD.read_text(encoding="utf-8").splitlines()


def broken(promised, current):
    """The lines of `promised` that a program can no longer rely on."""
    now = dict(map(_split, current))
    lines = ((line, *_split(line)) for line in promised)
    return [line for line, name, old in lines if name not in now or not _serves(now[name], old)]


def _split(line):
    name, rest = re.match(r"(.*?)((?:[(:]| = ).*|)$", line).groups()
    return name, rest


def _serves(new, old):
    if old.startswith(":"):
        return set(old.split()) <= set(new.split())
    if not (old.startswith("(") and new.startswith("(")):
        return new == old
    new, old = ([part for part in text[1:-1].split(", ") if part] for text in (new, old))
    ordered, before = ([x.rstrip("=") for x in p[: [*p, "*"].index("*")]] for p in (new, old))
    kept = all(part in new or f"{part}=" in new for part in old)
    optional = all(part in (*old, "*") or part.endswith("=") for part in new)
    return kept and optional and ordered[: len(before)] == before


def _class(path, kind):
    yield path + (_parameters(kind) if dataclasses.is_dataclass(kind) else "")
    for name in getattr(kind, "_fields", ()):
        yield f"{path}.{name}"
    # What it inherits from a base that is not ours is that library's promise.
    own = {
        name for base in kind.__mro__ if base.__module__.startswith("jaxrl") for name in vars(base)
    }
    fields = {*getattr(kind, "__dataclass_fields__", ()), *getattr(kind, "_fields", ())}
    for name in sorted(own - fields - {"replace", "scope"}):
        if name.startswith("_"):
            continue
        member = getattr(kind, name)
        is_method = callable(member) and not inspect.isclass(member)
        yield f"{path}.{name}{_parameters(member) if is_method else ''}"


def _parameters(function):
    """Their order and kinds, and which may be left out."""
    signature = inspect.signature(function)
    bare = [
        each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else 0)
        for name, each in signature.parameters.items()
        if not name.startswith("_") and name not in ("self", "parent")
    ]
    return str(inspect.Signature(bare)).replace("=0", "=")


def _flags(config_type):
    hints = typing.get_type_hints(config_type)
    for field in dataclasses.fields(config_type):
        if dataclasses.is_dataclass(hints[field.name]):
            yield from _flags(hints[field.name])
        elif not field.name.startswith("_"):
            yield "--" + field.name.replace("_", "-")


if __name__ == "__main__":
    lines = dict.fromkeys([*recorded(), *surface()])
    RECORD.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
