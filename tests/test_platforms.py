"""A form that suits CPUs is chosen by where a program runs, not by the machine that traces it."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl.algorithms import td
from jaxrl.algorithms.td import numerics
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
