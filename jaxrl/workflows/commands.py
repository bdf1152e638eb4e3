"""The commands and where they live. Nothing here imports JAX, so that `jaxrl --help` is quick."""

import os
import pkgutil
from collections.abc import Callable
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, NamedTuple


class Command(NamedTuple):
    help: str
    location: str

    def load(self) -> Any:
        """A `Workflow`, or a function whose parameters become the flags."""
        return pkgutil.resolve_name(self.location)


class OnRun(NamedTuple):
    """A command that makes no run folder: what the command line needs of a workflow."""

    config_type: type
    start: Callable[..., Any]
    leading_settings: tuple[str, ...] = ()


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
    "rice coalitions": Command(
        "find which coalitions of regions are stable, with and without transfers",
        "jaxrl.workflows.rice.coalitions_job:WORKFLOW",
    ),
    "saoe train": Command(
        "train an order-execution policy, and test it against standard schedules",
        "jaxrl.workflows.saoe.training:WORKFLOW",
    ),
    "saoe backtest": Command(
        "compare execution schedules, and a trained policy, on bars and orders",
        "jaxrl.workflows.saoe.backtesting:WORKFLOW",
    ),
    "saoe calibrate": Command(
        "estimate the spread from bars or quotes, and the impact from your own fills",
        "jaxrl.workflows.saoe.calibrating:WORKFLOW",
    ),
    "saoe analyze": Command(
        "report on your own fills, beside the standard schedules",
        "jaxrl.workflows.saoe.analyzing:WORKFLOW",
    ),
    "td nexting": Command(
        "predict every channel of a sensor log, online", "jaxrl.workflows.td.job:WORKFLOW"
    ),
    "td control": Command(
        "learn to act from tile features, by Sarsa or an actor-critic",
        "jaxrl.workflows.td.control_job:WORKFLOW",
    ),
    "bridge bid": Command(
        "rank the calls from a hand, and say what the auction has shown",
        "jaxrl.workflows.bridge.bid_job:WORKFLOW",
    ),
    "bridge bidder": Command(
        "train a bidder by imitation and self-play", "jaxrl.workflows.bridge.bidder_job:WORKFLOW"
    ),
    "bridge match": Command(
        "match two bidders in duplicate, scored double dummy",
        "jaxrl.workflows.bridge.match_job:WORKFLOW",
    ),
    "bridge solve": Command(
        "deal or read boards, and solve their double-dummy tables and par",
        "jaxrl.workflows.bridge.solve_job:WORKFLOW",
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
    "pgmorl interpolate": Command(
        "fill a run's front with blends of its policies, or find one for a preference",
        "jaxrl.workflows.pgmorl.interpolate_job:WORKFLOW",
    ),
    "robot draw": Command(
        "draw a run's robot, as an animation and a strip of frames",
        "jaxrl.workflows.robot:WORKFLOW",
    ),
    "ppo train": Command("train PPO on any env", "jaxrl.workflows.ppo:WORKFLOW"),
    "dqn train": Command(
        "train Double DQN on any env with one discrete action", "jaxrl.workflows.dqn:WORKFLOW"
    ),
}
_FROM_PYTHON = {"train": Command("", "jaxrl.workflows.any_learner:WORKFLOW")}


def installed() -> dict[str, Command]:
    """Ours, and those that other packages give as entry points named "subject verb"."""
    others = {
        point.name: Command(f"from {point.module}", f"{point.module}:{point.attr}")
        for point in entry_points(group="jaxrl.commands")
        if len(words := point.name.split()) == 2 and words[0] != "resume"
    }
    return COMMANDS | others | COMMANDS


def open_run(folder: str | os.PathLike[str]) -> tuple[Any, Any]:
    """The run, and the workflow that wrote it."""
    from jaxrl.core.errors import InputError
    from jaxrl.runs import Run

    run, known = Run(Path(folder)), COMMANDS | _FROM_PYTHON
    if (command := run.config.get("command")) not in known:
        raise InputError(f"{run.path} is from the command {command!r}, which this jaxrl lacks")
    return run, known[command].load()
