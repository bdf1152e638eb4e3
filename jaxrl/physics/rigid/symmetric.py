"""A linear system `A x = b` whose matrix is symmetric and positive definite.

Only the rows of `[A | b]` from the diagonal on are kept. A `System` has them end to end.
"""

import functools
import operator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxrl.core.fusion import fence

System = Float[Array, "entries lanes"]


def entries(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column of each entry of a `System`. Column `size` is `b`."""
    rows, columns = np.triu_indices(size, m=size + 1)
    return rows, columns


def columns_of(system: System, size: int) -> Float[Array, "size+1 size lanes"]:
    """The whole of `[A | b]`."""
    rows, columns = entries(size)
    places = np.zeros((size + 1, size + 1), int)
    places[rows, columns] = places[columns, rows] = np.arange(len(rows))
    return system[places[:, :size]]


def rows_of(system: System, size: int) -> list[Array]:
    return jnp.split(system, np.cumsum(np.arange(size + 1, 2, -1)))


def shifted(rows: list[Array], diagonal: Any, right: Array) -> list[Array]:
    """With `diagonal` added to that of `A`, and `right` to `b`."""
    ends = [np.eye(len(row))[[0, -1], :, None] for row in rows]
    return [rows[k] + first * diagonal[k] + last * right[k] for k, (first, last) in enumerate(ends)]


@jax.custom_jvp
def solve(rows: list[Array]) -> Float[Array, "size lanes"]:
    """By the factors `A = L D L'`, which need no pivoting, and then substitution from the end.

    Each row is reduced at once by all above it, and stored once: its pivot, then the rest over it.
    """
    reduced: list[Array] = []
    for k, row in enumerate(rows):
        above = [(each[0] * each[k - j], each[k - j :]) for j, each in enumerate(reduced)]
        pivot = _less(row[0], [factor * each[0] for factor, each in above])
        whole = _less(row, [factor * each for factor, each in above])
        reduced.append(fence(whole / jnp.where(np.arange(len(row))[:, None] > 0, pivot, 1)))
    solution: list[Array] = []
    for row in reversed(reduced):
        solution.insert(0, fence(_less(row[-1], [row[1 + j] * x for j, x in enumerate(solution)])))
    return jnp.stack(solution)


@solve.defjvp
def _solve_jvp(values: Any, tangents: Any) -> tuple[Array, Array]:
    """`dx = A^-1 (db - dA x)`, which compiles far sooner than the derivative of each step above."""
    solution = solve(*values)
    whole, change = (columns_of(jnp.concatenate(*x), len(solution)) for x in (values, tangents))
    right = change[-1] - (change[:-1] * solution[:, None]).sum(0)
    return solution, jnp.linalg.solve(whole[:-1].T, right.T[..., None])[..., 0].T


def _less(start: Array, terms: list[Array]) -> Array:
    return functools.reduce(operator.sub, terms, start)
