"""Projected gradient ascent on a batch of problems at once."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from jaxrl.algorithms.ascent import loop
from jaxrl.core.checks import check_count
from jaxrl.core.compiling import SOONER, jit_with
from jaxrl.core.pytree import Polymorphic, jit, select

MAX_STEPS = 10_000_000
STEPS_PER_CHUNK = 25
_STEPS_PER_REVISION = 100
# Slopes differ by many orders between regions, and the smallest must still count.
_ADAM = optax.scale_by_adam(b2=0.99, eps=1e-12)


class Search(Polymorphic):
    """Problems along the first axis of a point, which is a pytree of numbers from 0 to 1."""

    def start(self) -> Any:
        raise NotImplementedError

    def payoffs(self, point: Any) -> Float[Array, " problems"]:
        """What each problem maximises. Only its own part of `point` may carry a gradient."""
        raise NotImplementedError

    def revise(self, point: Any) -> Any:
        """`point` after any jumps that no slope would lead to. It is called every 100 steps."""
        return point

    @property
    def step_size(self) -> float:
        """At the start. It falls to 0 along a cosine."""
        return 0.03


class Ascent(struct.PyTreeNode):
    """A search under way, with the best point that each problem has met."""

    point: Any
    payoffs: Float[Array, " problems"]
    best_point: Any
    best_payoffs: Float[Array, " problems"]
    moments: Any
    steps: Array


@jit
def begin(search: Search) -> Ascent:
    # A weak type would change in the first step, and so compile `climb` twice.
    point = jax.tree.map(lambda leaf: leaf.astype(leaf.dtype), search.start())
    unknown = jnp.full(len(jax.tree.leaves(point)[0]), -jnp.inf, float)
    return Ascent(point, unknown, point, unknown, _ADAM.init(point), jnp.zeros((), int))


@functools.partial(jit_with, SOONER)
def climb(search: Search, ascent: Ascent, total_steps: int) -> Ascent:
    """The next chunk of `total_steps` steps."""

    def step(ascent: Ascent, _: Array, size: Array) -> Ascent:
        payoffs, pull_back = jax.vjp(search.payoffs, ascent.point)
        (slopes,) = pull_back(jnp.ones_like(payoffs))
        direction, moments = _ADAM.update(slopes, ascent.moments)
        moved = jax.tree.map(lambda x, dx: jnp.clip(x + size * dx, 0, 1), ascent.point, direction)
        better = payoffs > ascent.best_payoffs
        best = select(better, (ascent.point, payoffs), (ascent.best_point, ascent.best_payoffs))
        return Ascent(moved, payoffs, *best, moments, ascent.steps + 1)

    if type(search).revise is not Search.revise:
        is_due = ascent.steps % _STEPS_PER_REVISION == STEPS_PER_CHUNK
        point = jax.lax.cond(is_due, search.revise, lambda point: point, ascent.point)
        # After a jump, the sizes of earlier slopes would mislead Adam.
        jumped = (ravel_pytree(point)[0] != ravel_pytree(ascent.point)[0]).any()
        moments = select(jumped, _ADAM.init(point), ascent.moments)
        ascent = ascent.replace(point=point, moments=moments)
    return loop.cosine_chunk(
        step,
        ascent,
        first=ascent.steps,
        size=STEPS_PER_CHUNK,
        total_steps=total_steps,
        peak_rate=search.step_size,
    )


def num_chunks(total_steps: int) -> int:
    return loop.count_chunks(total_steps, STEPS_PER_CHUNK)


def solve(search: Search, steps: int) -> Ascent:
    check_count("steps", steps, high=MAX_STEPS)
    ascent = begin(search)
    for _ in range(num_chunks(steps)):
        ascent = climb(search, ascent, steps)
    return ascent
