"""The acceleration under the constraints, in the plane and in space alike.

It minimises the convex cost `a' M a / 2 - f' a + sum(D min(0, r)^2) / 2`. Given the active rows,
that is a linear system. So Newton's method takes the rows that are active at a trial point and
solves it, until the solution has the same active rows: it is then exact.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxrl.core.fusion import fence
from jaxrl.physics.rigid.lanes import contract, total

MOST_ITERATIONS = 40
_FULL_STEPS = 5  # these can go round in a cycle, so later ones search along the line
_BISECTIONS = 16

_Search = tuple[Array, Array, Array, Array, Array]


def solve_linear(columns: Float[Array, "size+1 size lanes"]) -> Float[Array, "size lanes"]:
    """By Gauss-Jordan elimination, which a positive definite matrix allows without pivoting."""
    size = len(columns) - 1
    for k in range(size):
        row = fence(columns[1:, k] / columns[0, k])[:, None]
        is_pivot = (np.arange(size) == k)[:, None]
        columns = fence(jnp.where(is_pivot, row, columns[1:] - columns[0] * row))
    return columns[0]


def solve(
    smooth: Array, constraints: Sequence[Any], guess: Array, wanted: Bool[Array, " lanes"]
) -> tuple[Array, Array, Array]:
    """The acceleration, the trial point that gave it, and the iterations that each lane took.

    A lane that reaches `MOST_ITERATIONS` gets the solution for its best trial point, which is
    finite. No lane's result depends on another's.
    """

    def iterate(carry: _Search) -> _Search:
        trial, _, searching, taken, count = carry
        answer = solution_at(smooth, constraints, trial)
        going_on = searching * _changes(constraints, trial, answer)
        better = jax.lax.cond(
            count < _FULL_STEPS,
            lambda: answer,
            lambda: _search_line(smooth, constraints, trial, answer),
        )
        return (
            jnp.where(going_on > 0, better, trial),
            answer,
            going_on,
            taken + searching,
            count + 1,
        )

    def unfinished(carry: _Search) -> Array:
        *_, searching, _, count = carry
        return (count == 0) | ((searching.max() > 0) & (count < MOST_ITERATIONS))

    start = guess, guess, wanted.astype(float), jnp.zeros(len(wanted)), jnp.zeros((), int)
    trial, answer, _, taken, _ = jax.lax.while_loop(unfinished, iterate, start)
    return answer, trial, taken


def solution_at(smooth: Array, constraints: Sequence[Any], trial: Array) -> Array:
    """The acceleration, were the rows that are active at `trial` the right ones."""

    def add(system: Array, rows: Any) -> Array:
        return rows.added_to(system, fence(jnp.where(rows.residual(trial) < 0, rows.weight, 0)))

    system = functools.reduce(lambda system, rows: rows.fold(add, system), constraints, smooth)
    return solve_linear(fence(system))


def _changes(constraints: Sequence[Any], trial: Array, answer: Array) -> Array:
    """1 where a row is active at only one of the two, by more than rounding could explain."""
    rounding = 16 * jnp.finfo(answer.dtype).eps

    def wrong(rows: Any) -> Array:
        after = rows.residual(answer)
        excess = jnp.where(rows.residual(trial) < 0, after, -after)
        return jnp.where(excess > rounding * abs(rows.reference), rows.weight, 0)

    return (_sum(constraints, wrong) > 0).astype(float)


def _search_line(smooth: Array, constraints: Sequence[Any], start: Array, end: Array) -> Array:
    """The point of least cost between the two, or just beyond it, so that the active rows move."""
    step = end - start

    def bisect(done: Array, share: Array) -> Array:
        width = 0.5 ** (done + 1.0)
        point = fence(start + (share - width) * step)

        def rise(rows: Any) -> Array:
            rate = rows.residual(step) + rows.reference
            return rows.weight * jnp.minimum(rows.residual(point), 0) * rate

        slope = contract(fence(contract(smooth, point) - smooth[-1]), step) + _sum(
            constraints, rise
        )
        return jnp.where(slope > 0, share - width, share)

    return start + jax.lax.fori_loop(0, _BISECTIONS, bisect, jnp.ones(start.shape[1:])) * step


def _sum(constraints: Sequence[Any], function: Callable[[Any], Array]) -> Array:
    """`[lanes]`, from a number for each row."""
    sums = (
        each.fold(lambda so_far, rows: so_far + function(rows), jnp.zeros(each.weight.shape[-2:]))
        for each in constraints
    )
    return total([jnp.zeros(1), *(total(fence(by_row)) for by_row in sums)])
