"""The objects that a user passes to a run. It records them, and knows them again.

`config.json` describes each under `given`. One made of jaxrl's own classes is built again from
that, and any other must be passed again.
"""

from typing import Any, NamedTuple

import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.runs import descriptions, snapshots
from jaxrl.runs.folder import Run, resume_command

FILE = "given.npz"


PARTS = "env", "learner", "network"


class Given(NamedTuple):
    """None leaves a part to the command's settings. `reference` finds the env, for hints."""

    env: Any = None
    learner: Any = None
    network: Any = None
    reference: str | None = None


def record(run: Run, given: Given) -> dict[str, Any]:
    """The entries for `config.json`. The arrays of what can be built again go into the folder."""
    entry: dict[str, Any] = {}
    kept: dict[str, np.ndarray] = {}
    for part in PARTS:
        if (value := getattr(given, part)) is not None:
            arrays: dict[str, np.ndarray] = {}
            description = describe(value, arrays)
            entry[part] = {"built_in": descriptions.is_ours(description), "is": description}
            kept |= {f"{part}.{name}": x for name, x in arrays.items() if entry[part]["built_in"]}
    if kept:
        snapshots.write(run, FILE, kept)
    network = None if given.network is None else type(given.network).__name__
    return {"given": entry, "env_reference": given.reference, "custom_network": network}


def plain_fields(entry: dict[str, Any], kind: Any) -> dict[str, Any] | None:
    """The numbers, texts and switches among the recorded fields, if `kind` is of that class."""
    if not (isinstance(kind, type) and kind.__name__ == entry["is"]["class"]):
        return None
    known = getattr(kind, "__dataclass_fields__", ())
    fields = {k: x for k, x in entry["is"].get("fields", {}).items() if k in known}
    plain = {k: x for k, x in fields.items() if descriptions.is_ours(x, with_arrays=False)}
    return descriptions.build({"items": plain}, {})


def recall(run: Run, given: Given, parts: tuple[str, ...] = PARTS) -> Given:
    """`given` with those `parts` that the run had. Raises `InputError` if one lacks or differs."""
    for part, entry in run.config["given"].items():
        if part not in parts:
            continue
        if (value := getattr(given, part)) is not None:
            check_same(run, part, entry["is"], value)
        elif entry["built_in"]:
            given = given._replace(**{part: _build(run, part, entry["is"])})
        else:
            how = "--env or env=" if part == "env" else f"{part}="
            raise InputError(
                f"{run.path} was trained with {'an' if part == 'env' else 'a'} {part} of class "
                f"{entry['is']['class']}, and a run folder holds no code. Pass the same again with "
                f"{how}, as in: {resume_command(run)}"
            )
    return given


def check_same(run: Run, part: str, recorded: Any, value: Any) -> None:
    for difference in descriptions.differences(recorded, describe(value)):
        raise InputError(f"{run.path} was trained with another {part}: {difference}")


def describe(value: Any, arrays: dict[str, np.ndarray] | None = None) -> Any:
    """Like `descriptions.describe`, with what an env or a plain object keeps outside any field."""
    description = descriptions.describe(value, arrays)
    description.setdefault("class", type(value).__name__)
    if "fields" not in description:
        plain = bool, int, float, str
        settings = {k: v for k, v in getattr(value, "__dict__", {}).items() if isinstance(v, plain)}
        description["settings"] = descriptions.describe(settings)
    if hasattr(value, "action_space"):
        sizes = "observation_space", "action_space", "max_steps", "num_players", "num_objectives"
        description |= {name: descriptions.describe(getattr(value, name)) for name in sizes}
    return description


def _build(run: Run, part: str, description: Any) -> Any:
    arrays = {}
    if FILE in run.config["inputs"]["copies"]:
        with snapshots.read(run, FILE) as saved:
            arrays = {k.removeprefix(f"{part}."): v for k, v in saved.items()}
    return descriptions.build(description, arrays)
