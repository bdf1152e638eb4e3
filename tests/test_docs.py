"""The examples in the README and the docs run as written."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from jaxrl import cli
from jaxrl.envs import registry, rice
from jaxrl.workflows.commands import COMMANDS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


SLOW_PAGES = [
    "bidding",
    "bridge",
    "nexting",
    "pgmorl",
    "physics",
    "learners",
    "robots",
    "saoe",
    "td-control",
]
EXTRAS = {
    "adapters.md": ("gymnasium", "pettingzoo"),
    "physics.md": ("mujoco",),
    "robots.md": ("mujoco",),
}
EXAMPLES = [
    pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.stem in SLOW_PAGES))
    for page in PAGES
    if blocks(page, "python")
]


@pytest.mark.parametrize("page", EXAMPLES)
def test_python_examples(page, tmp_path, monkeypatch):
    for module in EXTRAS.get(page.name, ()):
        pytest.importorskip(module, reason=f"needs {module}: pip install '.[dev]'")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "_registered", {})
    (tmp_path / "example.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    runpy.run_path("example.py")


def test_commands_have_the_flags_shown():
    text = "".join(block for page in PAGES for block in blocks(page, "sh"))
    commands = re.findall(r"jaxrl ((?!resume)\w+ \w+)(.*)", re.sub(r"[\[\]]|\\\n", "", text))
    assert len(commands) >= 4
    for name, flags in commands:
        flags = re.sub(r"--init-from \S+", "", flags)  # it reads that run's settings
        options = cli._cluster_parser().parse_known_args(shlex.split(flags))[1]
        cli._settings(COMMANDS[name].load(), name, options)


def test_the_csv_example_loads(tmp_path):
    (tmp_path / "example.csv").write_text(*blocks(ROOT / "docs" / "rice.md", "csv"))
    calibration = rice.load_calibration(tmp_path / "example.csv")
    assert (calibration.region_names, calibration.num_periods) == (("north", "south"), 30)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https:|#)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
