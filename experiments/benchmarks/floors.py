"""The least time that a piece of work could take, by this machine's matmul and copy rates."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from experiments.benchmarks.timing import Needs, Work, compiled

_MATRIX = 512
_LEAST_COPY = 65_536  # bytes; below it the call would cost more than the copy


def limits(num_bytes: int) -> dict[str, Work]:
    """Work whose steps are operations, and bytes moved. The copy is as large as the job."""
    on_cpu, size = jax.default_backend() == "cpu", max(num_bytes // 2, _LEAST_COPY)
    matrix = jnp.ones((_MATRIX if on_cpu else 16 * _MATRIX,) * 2)
    if on_cpu:
        source, target = np.ones((2, size), np.uint8)
        copy = Work(functools.partial(np.copyto, target, source), 2 * size)
    else:
        copy = compiled(jnp.copy, jnp.ones(size, jnp.uint8), steps=2 * size)
    return {
        "matmul": compiled(jnp.matmul, matrix, matrix, steps=2 * len(matrix) ** 3),
        "copy": copy,
    }


def floor_rate(needs: Needs, matmul: float, copy: float) -> float:
    """Steps a second if only the slower of the arithmetic and the copying took time."""
    return 1 / max(needs.operations / matmul, needs.bytes / copy)


def weights(widths: Sequence[int]) -> int:
    """Of dense layers from each width to the next."""
    return sum(a * b for a, b in itertools.pairwise(widths))


def ppo_needs(products: float, epochs: int) -> Needs:
    """For a network that takes `products` multiplications a step.

    It runs once to play, and in each epoch once forward and twice over for the gradient.
    """
    return Needs(operations=2 * products * (1 + 3 * epochs))


def bytes_of(function: Any, *arguments: Any) -> int:
    """The size of what `function` returns."""
    leaves = jax.tree.leaves(jax.eval_shape(function, *arguments))
    return sum(leaf.size * leaf.dtype.itemsize for leaf in leaves)
