from pathlib import Path

import pytest

from jaxrl.workflows.commands import COMMANDS
from tests.runs import walk


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A working directory in which `jaxrl random walk` has five steps to take."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(COMMANDS, walk.WORKFLOW.command, walk.COMMAND)
    Path("steps.txt").write_text(walk.STEPS)
    return tmp_path
