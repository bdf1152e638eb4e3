"""A command that costs next to nothing: a random walk whose steps come from a file."""

import dataclasses
from pathlib import Path
from unittest import mock

import numpy as np

from jaxrl import cli
from jaxrl.runs.loop import Chunk, run_chunks
from jaxrl.workflows.commands import COMMANDS, Command
from jaxrl.workflows.workflow import RunConfig, Workflow

COMMAND = Command("walk at random", "tests.runs.walk:WORKFLOW")
STEPS = "1\n2\n3\n4\n5\n"
_WIDTH = 5000  # so that the state is most of a checkpoint's bytes


@dataclasses.dataclass(frozen=True, kw_only=True)
class WalkConfig(RunConfig):
    data: Path | None = Path("steps.txt")
    copy: bool = True


class _Workflow(Workflow[WalkConfig]):
    command = "random walk"
    files = ("copy.txt",)
    config_type = WalkConfig

    def prepare(self, config, run, network):
        path = run.path / "copy.txt" if run and config.copy else Path(config.data)
        files = sorted(path.glob("*.txt")) if path.is_dir() else [path]
        return np.concatenate([np.loadtxt(file, ndmin=1) for file in files]), config.copy

    def save_inputs(self, inputs, run):
        if inputs[1]:
            np.savetxt(run.path / "copy.txt", inputs[0])

    def work(self, run, config, inputs):
        def advance(state, rows):
            noise = np.random.default_rng([config.seed, len(rows)]).random(_WIDTH, np.float32)
            place = np.asarray(state["place"]) + noise * np.float32(inputs[0][len(rows)])
            row = {"update": len(rows) + 1, "mean": float(place.mean()), "rare": np.nan}
            return Chunk({"place": place}, row, finite=True)

        start = {"place": np.zeros(_WIDTH, np.float32)}
        options = {"checkpoint_seconds": 0, "progress": False, "shown": ()}
        end = run_chunks(run, start, advance, len(inputs[0]), **options)
        return {"end": self.report(end)}

    def report(self, state):
        return state["place"][:3]


WORKFLOW = _Workflow()


def main(arguments):
    """The command line, with this command too."""
    with mock.patch.dict(COMMANDS, {WORKFLOW.command: COMMAND}):
        return cli.main(arguments)
