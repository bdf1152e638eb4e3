"""The acceleration under the constraints, in the plane and in space alike.

It minimises the convex cost `a' M a / 2 - f' a + sum(D min(0, r)^2) / 2`. Given the active rows,
that is a linear system. So Newton's method takes the rows that are active at a trial point and
solves it, until the solution has the same active rows: it is then exact.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from jaxrl.core.fusion import fence
from jaxrl.physics.rigid import symmetric
from jaxrl.physics.rigid.lanes import contract, total
from jaxrl.physics.rigid.symmetric import System

MOST_ITERATIONS = 40
_FULL_STEPS = 5  # these can go round in a cycle, so later ones search along the line
_BISECTIONS = 16

_Search = tuple[Array, Array, Array, Array, Array]


def solve(
    smooth: System, constraints: Sequence[Any], guess: Array, wanted: Bool[Array, " lanes"]
) -> tuple[Array, Array, Array]:
    """The acceleration, the trial point that gave it, and the iterations that each lane took.

    `constraints` are the joints' limits, and then each kind of contact. A lane that reaches
    `MOST_ITERATIONS` gets the solution for its best trial point, which is finite. No lane's result
    depends on another's.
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


def solution_at(smooth: System, constraints: Sequence[Any], trial: Array) -> Array:
    """The acceleration, were the rows that are active at `trial` the right ones."""

    def active(rows: Any) -> Array:
        return fence(jnp.where(rows.residual(trial) < 0, rows.weight, 0))

    (limits, *contacts), system = constraints, smooth
    for kind in contacts:
        system = kind.fold(lambda system, rows: rows.added_to(system, active(rows)), system)
    return symmetric.solve(limits.added_to(symmetric.rows_of(system, len(trial)), active(limits)))


def _changes(constraints: Sequence[Any], trial: Array, answer: Array) -> Array:
    """1 where a row is active at only one of the two, by more than rounding could explain."""
    rounding = 16 * jnp.finfo(answer.dtype).eps

    def wrong(rows: Any) -> Array:
        after = rows.residual(answer)
        excess = jnp.where(rows.residual(trial) < 0, after, -after)
        return jnp.where(excess > rounding * abs(rows.reference), rows.weight, 0)

    return (_sum(constraints, wrong) > 0).astype(float)


def _search_line(smooth: System, constraints: Sequence[Any], start: Array, end: Array) -> Array:
    """The point of least cost between the two, or just beyond it, so that the active rows move."""
    step, columns = end - start, symmetric.columns_of(smooth, len(start))

    def bisect(done: Array, share: Array) -> Array:
        width = 0.5 ** (done + 1.0)
        point = fence(start + (share - width) * step)

        def rise(rows: Any) -> Array:
            rate = rows.residual(step) + rows.reference
            return rows.weight * jnp.minimum(rows.residual(point), 0) * rate

        slope = contract(fence(contract(columns, point) - columns[-1]), step)
        return jnp.where(slope + _sum(constraints, rise) > 0, share - width, share)

    return start + jax.lax.fori_loop(0, _BISECTIONS, bisect, jnp.ones(start.shape[1:])) * step


def _sum(constraints: Sequence[Any], function: Callable[[Any], Array]) -> Array:
    """`[lanes]`, from a number for each row."""
    sums = (
        each.fold(lambda so_far, rows: so_far + function(rows), jnp.zeros(each.weight.shape[-2:]))
        for each in constraints
    )
    return total([jnp.zeros(1), *(total(fence(by_row)) for by_row in sums)])
