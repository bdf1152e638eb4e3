from pathlib import Path

import pytest

from experiments.crashes import kill
from jaxrl.workflows.commands import COMMANDS
from tests.runs import walk

kill.PROCESSES.set_forkserver_preload(["jaxrl.workflows.ppo", "pandas", "pytest", "tyro"])


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A working directory in which `jaxrl random walk` has five steps to take."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(COMMANDS, walk.WORKFLOW.command, walk.COMMAND)
    Path("steps.txt").write_text(walk.STEPS)
    return tmp_path
