"""Arithmetic on arrays whose last axis holds one robot in each lane.

Every loop that XLA makes of them runs along the lanes, and so uses the CPU's vector units. A
constant has a last axis of size 1, or is a plain number. Sums and products skip a plain zero.
"""

import functools
import operator
from collections.abc import Iterable
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Array

from jaxrl.core.fusion import MOST_UNROLLED, fence
from jaxrl.core.pytree import Tree


def constant(values: Any) -> Any:
    """`values` for every lane, or one number if they are all the same."""
    values = np.asarray(values, float)
    values = np.where(abs(values) < 1e-14, 0, values)
    return float(values.flat[0]) if (values == values.flat[0]).all() else values[..., None]


def times(a: Any, b: Any) -> Any:
    return 0.0 if _is_zero(a) or _is_zero(b) else a * b


def total(terms: Iterable[Any]) -> Any:
    """The sum, also over the first axis of an array. Written out, it fuses with what it feeds."""
    if isinstance(terms, jax.Array) and len(terms) > MOST_UNROLLED:
        return terms.sum(0)
    kept = [term for term in terms if not _is_zero(term)]
    return functools.reduce(operator.add, kept) if kept else 0.0


def contract(a: Array, b: Array) -> Array:
    """The sum of `a[k] * b[k]`, as far as the shorter goes."""
    if min(len(a), len(b)) > MOST_UNROLLED and a.ndim == b.ndim:
        return (a[: len(b)] * b[: len(a)]).sum(0)
    return total(map(operator.mul, a, b))


def mix(matrix: np.ndarray, rows: Any) -> Any:
    """A constant `matrix` times `rows`, `[columns, lanes]`."""
    matrix = np.where(abs(matrix) < 1e-14, 0, matrix).astype(float)
    if not isinstance(rows, jax.Array):
        return constant(matrix @ np.broadcast_to(rows, (matrix.shape[1], 1))[:, 0])
    if not matrix.any():
        return 0.0
    used = np.flatnonzero(matrix.any(0))
    return total([matrix[:, k, None] * rows[k] for k in used])


@jax.tree_util.register_pytree_node_class
class Vector:
    """Its components are arrays of their own. In a plane, a turn has just one."""

    __array_ufunc__ = None  # so that NumPy leaves a product with it to us

    def __init__(self, components: Iterable[Any]) -> None:
        self.components = tuple(components)

    @classmethod
    def fixed(cls, values: Any) -> Self:
        """From a constant `[..., components]`."""
        return cls(map(constant, np.moveaxis(values, -1, 0)))

    def __iter__(self) -> Any:
        return iter(self.components)

    def __len__(self) -> int:
        return len(self.components)

    def __getitem__(self, index: int) -> Any:
        return self.components[index]

    def __add__(self, other: "Vector") -> "Vector":
        return Vector(total(pair) for pair in zip(self, other, strict=True))

    def __sub__(self, other: "Vector") -> "Vector":
        return self + Vector(-x for x in other)

    def __mul__(self, factor: Any) -> "Vector":
        return Vector(times(x, factor) for x in self)

    def dot(self, other: "Vector") -> Any:
        return total(times(a, b) for a, b in zip(self, other, strict=True))

    def cross(self, other: "Vector") -> "Vector":
        def minor(i: int, j: int) -> Any:
            return total([times(self[i], other[j]), -times(self[j], other[i])])

        match len(self), len(other):
            case 3, 3:
                return Vector([minor(1, 2), minor(2, 0), minor(0, 1)])
            case 2, 2:
                return Vector([minor(0, 1)])
            case 1, 2:
                return Vector([-other[1], other[0]]) * self[0]
        return Vector([0.0])

    def tree_flatten(self) -> tuple[tuple[Any, ...], None]:
        return self.components, None

    @classmethod
    def tree_unflatten(cls, _: None, components: Iterable[Any]) -> Self:
        return cls(components)


def mixed(matrix: np.ndarray, tree: Tree) -> Tree:
    """`mix` for every leaf."""
    return fence(jax.tree.map(lambda rows: mix(matrix, rows), tree))


def indexed(tree: Tree, index: Any) -> Tree:
    """`leaf[index]`, for every leaf that is not a plain number."""
    return jax.tree.map(lambda x: x if isinstance(x, float) else x[index], tree)


def _is_zero(value: Any) -> bool:
    return isinstance(value, float) and value == 0
