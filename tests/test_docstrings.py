"""Each public algorithm and env cites a source, and has an example that gives what it shows."""

import doctest
import importlib
import inspect
import re
from pathlib import Path

import pytest

import jaxrl
from jaxrl.algorithms import td
from jaxrl.algorithms.dqn import DQN
from jaxrl.algorithms.gradient import GradientLearner
from jaxrl.algorithms.pgmorl import PGMORL
from jaxrl.algorithms.ppo import PPO
from jaxrl.envs import registry

PACKAGE = Path(jaxrl.__file__).parent
WITH_EXAMPLES = sorted(
    ".".join(("jaxrl", *path.relative_to(PACKAGE).with_suffix("").parts))
    for path in PACKAGE.rglob("*.py")
    if ">>> " in path.read_text(encoding="utf-8")
)


def test_every_algorithm_and_env_has_a_paper_and_an_example():
    exported = (getattr(td, name) for name in td.__all__)
    learners = {kind for kind in exported if hasattr(kind, "init")} - {td.Learner, td.Verifier}
    factories = (registry.find(name) for name in jaxrl.available() if registry.is_built_in(name))
    envs = {x if inspect.isclass(x) else inspect.signature(x).return_annotation for x in factories}
    for kind in (PPO, DQN, GradientLearner, PGMORL, *learners, *envs):
        assert re.search(r"\b(19|20)\d\d\)", kind.__doc__) and ">>> " in kind.__doc__, kind


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_examples(name):
    if "locomotion" in name:
        pytest.importorskip("mujoco", reason="needs mujoco: pip install '.[mujoco]'")
    failed, attempted = doctest.testmod(importlib.import_module(name))
    assert attempted and not failed
