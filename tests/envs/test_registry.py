import subprocess
import sys

import jax
import jax.numpy as jnp
import pytest

import jaxrl
from jaxrl.envs import registry, rice
from tests import probes


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cartpol", {}, "one of .*'cartpole', .*not 'cartpol'"),
        ("cartpole", {"length": 1}, "'length'; its options are: gravity"),
        ("cartpole", {"gravity": "high"}, "gravity must be a number"),
        ("cartpole", {"max_steps": 0}, "max_steps must be a whole number"),
        ("rice", {"levels": 1}, "levels must be a whole number from 2"),
        ("rice", {"observation": "tiny"}, "observation must be one of"),
        ("rice", {"negotiation": "no"}, "negotiation must be one of"),
        ("rice", {"calibration": "regions.csv"}, "rice.load_calibration"),
    ],
)
def test_bad_options_are_refused(name, options, message):
    with pytest.raises(ValueError, match=message):
        jaxrl.make(name, **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"initial_capital": -jnp.ones(27)}, "initial_capital must be above 0"),
        ({"initial_labor": jnp.ones(5)}, r"initial_labor must have shape \(27,\)"),
        ({"num_periods": 200}, "with its xl_g, region '.*' grows or shrinks without bound"),
        ({"num_periods": 0}, "num_periods must be a whole number"),
        ({"num_periods": 10.0}, "num_periods must be a whole number"),
    ],
)
def test_a_calibration_changed_in_python_is_checked(change, message):
    with pytest.raises(ValueError, match=message):
        jaxrl.make("rice", calibration=rice.load_calibration().replace(**change))


def test_make_lets_tracers_through():
    def build(value):
        calibration = rice.load_calibration().replace(damage_coefficient=value)
        return jaxrl.make("cartpole", gravity=value), jaxrl.make("rice", calibration=calibration)

    cartpole, world = jax.vmap(build)(jnp.array([1.0, 2.0]))
    assert cartpole.gravity.tolist() == world.calibration.damage_coefficient.tolist() == [1, 2]


def test_users_can_register_but_not_replace_a_built_in(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    jaxrl.register("endless", probes.Endless)
    assert "endless" in jaxrl.available()
    assert jaxrl.make("endless", terminates=True) == probes.Endless(True)
    with pytest.raises(ValueError, match="built-in"):
        jaxrl.register("rice", probes.Endless)


def test_an_env_needs_no_heavy_library_and_changes_no_setting():
    program = """
import sys, jax
before = dict(jax.config.values)
import jaxrl
jaxrl.make("rice")
assert not {"pandas", "matplotlib", "orbax"} & set(sys.modules)
assert all(jax.config.values[name] == value for name, value in before.items())
"""
    subprocess.run([sys.executable, "-c", program], check=True)
