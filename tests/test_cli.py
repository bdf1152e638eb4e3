import json
import subprocess
import sys

import pytest

from jaxrl.cli import main


def test_help_needs_no_jax():
    program = "import sys; sys.modules['jax'] = None; from jaxrl.cli import main; main(['--help'])"
    result = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert all(command in result.stdout for command in ("rice train", "ppo train", "resume"))


@pytest.mark.slow
def test_ppo_solves_cartpole(tmp_path):
    assert (
        main(
            [
                *["ppo", "train", "--env", "cartpole", "--total-steps", "200000", "--out"],
                str(tmp_path),
            ]
        )
        == 0
    )
    assert json.loads((tmp_path / "summary.json").read_text())["mean_return"] >= 475


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("ppo train --env pong", "'cartpole', "),
        ("ppo train --env-options max_steps 0", "max_steps must be a whole number"),
        ("ppo train --seed -1", "seed must be a whole number from 0"),
        ("ppo train --num-envs 2 --memory gru", "4 minibatches exceed"),
        ("rice train --calibration missing.csv", "missing.csv: No such file"),
        ("rice train --levels 1", "levels must be"),
        ("resume nowhere", "nowhere is not a run folder"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(
    arguments, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert main(arguments.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("jaxrl: error: ") and message in line
    assert not list(tmp_path.iterdir())


def test_no_command_waits_for_matplotlib_before_it_starts():
    program = """
import sys
from jaxrl.workflows.commands import COMMANDS
for command in COMMANDS.values():
    command.load()
assert "matplotlib" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
