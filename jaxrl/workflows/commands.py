"""The commands and where they live. Nothing here imports JAX, so that `jaxrl --help` is quick."""

import pkgutil
from typing import Any, NamedTuple


class Command(NamedTuple):
    help: str
    location: str

    def load(self) -> Any:
        """The workflow, with `config_type`, `start`, `resume`, `load_env` and `load_policy`."""
        return pkgutil.resolve_name(self.location)


COMMANDS = {
    "rice train": Command(
        "train all regions of the RICE-N climate-economy game", "jaxrl.workflows.rice.job:WORKFLOW"
    ),
    "ppo train": Command("train PPO on any registered env", "jaxrl.workflows.ppo:WORKFLOW"),
}
