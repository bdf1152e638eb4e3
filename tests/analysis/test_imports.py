import subprocess
import sys

import pytest

PROGRAM = """
import sys
import jaxrl
from jaxrl.workflows.rice import nash_equilibrium, planner_optimum

assert nash_equilibrium is jaxrl.analysis.rice.nash_equilibrium
env = jaxrl.make("rice")
for plan in nash_equilibrium(env, steps=2), planner_optimum(env, trade=False, steps=2):
    assert plan.shape[:2] == (20, 27)
assert not (heavy := {"pandas", "orbax", "matplotlib"} & set(sys.modules)), heavy
"""


@pytest.mark.slow
def test_the_solvers_run_without_tables_plots_or_checkpoints():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
