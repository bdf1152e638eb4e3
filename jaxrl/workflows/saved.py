"""Opening run folders, whichever command wrote them."""

import os
import shutil
import warnings
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax

from jaxrl.algorithms.ppo import Policy
from jaxrl.core.errors import InputError
from jaxrl.runs import Run, hosts, provenance
from jaxrl.workflows.commands import COMMANDS


def resume(folder: str | os.PathLike[str], network: nn.Module | None = None) -> Run:
    """Finish a run from its newest checkpoint. A finished run is left as it is.

    `network` is needed only if the run was started with a network of your own.
    """
    with hosts.together() as scratch:
        run, workflow = _open(folder)
        if run.finished:
            print(f"{run.path} is already finished")
        else:
            own = Run(shutil.copytree(run.path, scratch)) if scratch else run
            with jax.enable_x64(run.config["float64"]):
                workflow.resume(own, network)
    return run


def load_policy(folder: str | os.PathLike[str], network: nn.Module | None = None) -> Policy:
    """The policy in a run's newest checkpoint, with its observation normaliser.

    `network` is needed only if the run was started with a network of your own.
    """
    run, workflow = _open(folder)
    return workflow.load_policy(run, network)


def load_env(folder: str | os.PathLike[str]) -> Any:
    """The env that a run trained in, with the same options and data."""
    run, workflow = _open(folder)
    if changed := provenance.changed_copies(run):
        warnings.warn(f"{changed[0]} has changed since the run began", stacklevel=2)
    return workflow.load_env(run)


def _open(folder: str | os.PathLike[str]) -> tuple[Run, Any]:
    run = Run(Path(folder))
    command = run.config.get("command")
    if command not in COMMANDS:
        raise InputError(f"{run.path} is from the command {command!r}, which this jaxrl lacks")
    return run, COMMANDS[command].load()
