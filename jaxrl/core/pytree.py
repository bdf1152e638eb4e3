"""Small helpers for pytrees and `jit`."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp
from jaxtyping import Array

Tree = TypeVar("Tree")
Function = TypeVar("Function", bound=Callable[..., Any])


def jit(function: Function) -> Function:
    """`jax.jit` that keeps the signature, so that type checkers accept it on methods."""
    return cast(Function, jax.jit(function))


def pad_rank(flag: Array, like: Array) -> Array:
    """`flag` with trailing axes added, so that it broadcasts along the leading axes of `like`."""
    return flag.reshape(flag.shape + (1,) * (jnp.ndim(like) - flag.ndim))


def select(flag: Array, if_true: Tree, if_false: Tree) -> Tree:
    """`where` over two pytrees; `flag` lines up with the leading axes of every leaf."""
    return jax.tree.map(lambda a, b: jnp.where(pad_rank(flag, a), a, b), if_true, if_false)


def is_traced(value: Any) -> bool:
    """Whether any leaf is a tracer, whose value cannot be checked."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))
