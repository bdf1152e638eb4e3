"""Opening run folders, whichever command wrote them.

A folder holds no code. So an env, learner or network that is not built in is passed again, and is
checked against what the run recorded. `env` may also be anything that `jaxrl.make` takes.
"""

import os
import shutil
import warnings
from typing import Any

import flax.linen as nn
import jax

from jaxrl.algorithms import Policy
from jaxrl.runs import Run, hosts, provenance
from jaxrl.runs.given import Given
from jaxrl.workflows.commands import open_run

Folder = str | os.PathLike[str]


def resume(
    folder: Folder, network: nn.Module | None = None, *, env: Any = None, learner: Any = None
) -> Run:
    """Finish a run from its newest checkpoint. A finished run is left as it is.

    `network`, `env` and `learner` are needed only if the run had one of your own.
    """
    with hosts.together() as scratch:
        run, workflow = open_run(folder)
        if run.finished:
            print(f"{run.path} is already finished; --init-from trains its policy further")
        else:
            own = Run(shutil.copytree(run.path, scratch)) if scratch else run
            with jax.enable_x64(run.config["float64"]):
                workflow.resume(own, Given(env, learner, network))
    return run


def load_policy(
    folder: Folder, network: nn.Module | None = None, *, env: Any = None, learner: Any = None
) -> Policy:
    """The policy in a run's newest checkpoint, with its observation normaliser.

    `network`, `env` and `learner` are needed only if the run had one of your own.
    """
    run, workflow = open_run(folder)
    return workflow.load_policy(run, Given(env, learner, network))


def load_env(
    folder: Folder, network: nn.Module | None = None, *, env: Any = None, learner: Any = None
) -> Any:
    """The env that a run trained in, with the same options and data.

    `env` is needed only if that was one of your own. The other two are not used.
    """
    run, workflow = open_run(folder)
    if changed := provenance.changed_copies(run):
        warnings.warn(f"{changed[0]} has changed since the run began", stacklevel=2)
    return workflow.load_env(run, Given(env))
