"""Batch sizes that suit the device, and what a run records of it."""

import dataclasses
from typing import Any, TypeVar

import jax

from jaxrl.runs.settings import Unchosen, unchosen

ACCELERATOR_FACTOR = 16
# Growing these together keeps the number of updates, for which the other settings were tuned.
_SIZES = "num_envs", "total_steps", "batch_size", "buffer_size"

Settings = TypeVar("Settings")


def scalable(learner: Any) -> Any:
    """`learner` as a command's default, whose sizes are for a CPU and may grow on other devices."""
    sizes = {name: getattr(learner, name) for name in _SIZES if hasattr(learner, name)}
    return learner.replace(**{name: unchosen(int(size)) for name, size in sizes.items()})


def sized(config: Settings) -> Settings:
    """`config` with larger batches on an accelerator, unless the user has given any size."""
    if jax.default_backend() == "cpu" or not dataclasses.is_dataclass(config):
        return config
    fields = {x.name: getattr(config, x.name) for x in dataclasses.fields(config) if x.repr}
    sizes = {name: fields[name] for name in _SIZES if name in fields}
    if sizes and all(isinstance(size, Unchosen) for size in sizes.values()):
        factor = ACCELERATOR_FACTOR * (jax.device_count() if fields.get("shard") else 1)
        changed = {name: factor * size for name, size in sizes.items()}
    else:
        changed = {name: new for name, old in fields.items() if (new := sized(old)) is not old}
    return dataclasses.replace(config, **changed) if changed else config  # type: ignore[type-var]


def facts() -> dict[str, Any]:
    """For `config.json`."""
    kind = jax.local_devices()[0].device_kind
    return {
        "device": {"platform": jax.default_backend(), "kind": kind, "count": jax.device_count()}
    }
