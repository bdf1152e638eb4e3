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
    "rice optimize": Command(
        "find the planner's optimum, a Nash equilibrium and the social cost of carbon",
        "jaxrl.workflows.rice.optimize_job:WORKFLOW",
    ),
    "rice ensemble": Command(
        "play a policy in many worlds with uncertain parameters",
        "jaxrl.workflows.rice.ensemble_job:WORKFLOW",
    ),
    "saoe train": Command(
        "train an order-execution policy, and test it against standard schedules",
        "jaxrl.workflows.saoe.training:WORKFLOW",
    ),
    "saoe backtest": Command(
        "compare execution schedules, and a trained policy, on bars and orders",
        "jaxrl.workflows.saoe.backtesting:WORKFLOW",
    ),
    "td nexting": Command(
        "predict every channel of a sensor log, online", "jaxrl.workflows.td.job:WORKFLOW"
    ),
    "bridge belief": Command(
        "learn the hidden hands from recorded boards", "jaxrl.workflows.bridge.belief_job:WORKFLOW"
    ),
    "bridge lead": Command(
        "rank the opening leads from a hand", "jaxrl.workflows.bridge.lead_job:WORKFLOW"
    ),
    "bridge train": Command(
        "train a player by imitation and self-play", "jaxrl.workflows.bridge.train_job:WORKFLOW"
    ),
    "pgmorl train": Command(
        "train a Pareto front of policies, on any env with several objectives",
        "jaxrl.workflows.pgmorl.job:WORKFLOW",
    ),
    "robot draw": Command(
        "draw a run's robot, as an animation and a strip of frames",
        "jaxrl.workflows.robot.job:WORKFLOW",
    ),
    "ppo train": Command("train PPO on any registered env", "jaxrl.workflows.ppo:WORKFLOW"),
}
