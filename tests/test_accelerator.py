"""`python -m experiments.accelerator`, at a tiny size."""

import json

import pytest

import jaxrl
from experiments.accelerator import __main__ as accelerator
from experiments.accelerator.cases import cases
from jaxrl.envs import registry


def test_every_env_has_a_row_and_every_parity_test_exists():
    assert set(filter(registry.is_built_in, jaxrl.available())) < set(cases())
    assert all((accelerator.ROOT / test.split("::")[0]).exists() for test in accelerator.PARITY)


def test_a_row_that_fails_or_does_not_fit_says_so():
    def fail(message):
        raise RuntimeError(message)

    chosen = {"full": lambda _: fail("RESOURCE_EXHAUSTED"), "broken": lambda _: fail("oh")}
    assert accelerator.sweep(chosen, 8, deadline=float("inf")) == {
        "full": {"skipped": "too large"},
        "broken": {"error": "RuntimeError: oh"},
    }
    assert accelerator.sweep(chosen, 8, deadline=0)["full"] == {"skipped": "out of time"}


@pytest.mark.slow
def test_the_command_writes_its_table(tmp_path):
    rows = ["PPO, cartpole", "Sarsa, mountaincar", "PGMORL, lqg2", "SparseAutostepTD, Horde"]
    rows += ["TD, Horde", "lqg2"]
    arguments = ["--sizes", "8", "--tests", "tests/envs/classic/test_cartpole.py", "--only", *rows]
    assert accelerator.main([*arguments, "--out", str(tmp_path / "cpu.json")]) == 0
    results = json.loads((tmp_path / "cpu.json").read_text())
    assert " passed" in results["parity"]["summary"]
    assert all(results["rows"][name]["8"]["steps_per_second"] > 0 for name in rows)
    assert len((tmp_path / "cpu.md").read_text().splitlines()) == 2 + len(rows)
