"""What a program would do on an accelerator, as far as a CPU can tell."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from experiments.accelerator.cases import predictors
from jaxrl.algorithms import td
from jaxrl.algorithms.td import numerics
from jaxrl.envs import rice
from jaxrl.networks.ragged import ragged_scan


def counts(operation, function, *arguments):
    """How often `operation` occurs in the program for a CPU, and in that for CUDA."""
    traced = jax.jit(function).trace(*arguments)
    programs = (traced.lower(lowering_platforms=(name,)).as_text() for name in ("cpu", "cuda"))
    return tuple(program.count(f"stablehlo.{operation}") for program in programs)


def test_only_a_cpu_takes_the_series_for_exp():
    cpu, cuda = counts("multiply", lambda x: numerics.with_exp(lambda exp: exp(x), x), 0.01)
    assert cpu > cuda == 0


def test_only_a_cpu_folds_sums():
    found = counts("dot_general", numerics.dot_pair, np.ones((2, 64)), np.ones(64))
    assert found == (jax.__version_info__ < (0, 12), 1)


def test_only_a_cpu_updates_a_large_horde_in_blocks():
    horde, x = td.Horde(td.TD(alpha=0.1), 2001), np.zeros(3000)
    state = jax.eval_shape(lambda: horde.init(len(x)))
    assert counts("while", td.Horde.update, horde, state, td.Transition(x, 0.0, x)) == (1, 0)


def test_only_a_cpu_packs_sequences_into_few_lanes():
    def total(weight, inputs, lengths):
        def cell(weight, carry, row):
            return weight * carry + row

        return ragged_scan(
            cell, weight, jnp.ones((99, 2)), inputs, 0 * lengths, lengths[None]
        ).sum()

    lanes = "iota dim = 0 : tensor<64x"
    cpu, cuda = counts(lanes, jax.grad(total), 0.5, np.ones((5, 99, 2)), np.arange(99) % 5)
    assert cpu > cuda == 0


def rounded_products(function, *arguments):
    """The products of floats that a GPU would round to 10 bits, at the precision that users get."""
    with jax.default_matmul_precision(None):
        program = jax.jit(function).trace(*arguments).lower(lowering_platforms=("cuda",)).as_text()
    products = re.findall(r"stablehlo\.(?:dot_general|convolution).*xf32>.*", program)
    return [line for line in products if "HIGHEST" not in line]


def test_a_product_without_its_precision_is_found():
    assert rounded_products(jnp.matmul, *np.ones((2, 3, 3)))
    assert not rounded_products(numerics.dot, *np.ones((2, 3)))


ROBOTS = [name for name in jaxrl.available() if re.search("cheetah|hopp|walk|swim|ant|human", name)]


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name in ROBOTS))
        for name in jaxrl.available()
        if name not in ROBOTS or not name.startswith("mo-") or name == "mo-humanoid"
    ],
)
def test_no_env_rounds_its_products(name):
    if name in ROBOTS:
        pytest.importorskip("mujoco", reason="needs mujoco: pip install '.[mujoco]'")
    env = jaxrl.make(name, **({"physics": "jax"} if name in ROBOTS else {}))
    assert not rounded_products(one_step, env, jax.random.key(0))


def test_no_climate_model_rounds_its_products():
    for temperature, carbon in ("FaIR", "FaIR"), ("DFaIR", "DFaIR"), ("Dice", "AR5"):
        env = jaxrl.make(
            "rice",
            temperature=getattr(rice, f"{temperature}Temperature")(),
            carbon=getattr(rice, f"{carbon}Carbon")(),
            transfers=rice.CarbonDividend(),
            negotiation=True,
        )
        assert not rounded_products(one_step, env, jax.random.key(0))


def one_step(env, key):
    state = env.step(env.reset(key), env.action_space.sample(key))
    return state, env.observe(state)


@pytest.mark.parametrize("learner", predictors().values(), ids=predictors())
def test_no_td_learner_rounds_its_products(learner):
    sparse = isinstance(learner, td.SparseAutostepTD)
    x, horde = np.arange(4) if sparse else np.ones(64), td.Horde(learner, 3)
    state = jax.eval_shape(lambda: horde.init(64, 4 if sparse else None))
    assert not rounded_products(td.Horde.update, horde, state, td.Transition(x, 1.0, x))
