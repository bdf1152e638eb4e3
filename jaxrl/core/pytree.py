"""Small helpers for pytrees and `jit`."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array

Tree = TypeVar("Tree")
Function = TypeVar("Function", bound=Callable[..., Any])


class Polymorphic(struct.PyTreeNode):
    """A pytree whose subclasses differ in their methods, perhaps in nothing else.

    JAX 0.10 takes dataclasses with the same fields for equal, so `jit` could run one subclass's
    compiled code for another. Holding the class in a static field keeps them apart.
    """

    _class: Any = struct.field(False, default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_class", type(self))


def jit(function: Function) -> Function:
    """`jax.jit` that keeps the signature, so that type checkers accept it on methods."""
    return cast(Function, jax.jit(function))


def pad_rank(flag: Array, like: Array) -> Array:
    """`flag` with trailing axes added, so that it broadcasts along the leading axes of `like`."""
    return flag.reshape(flag.shape + (1,) * (jnp.ndim(like) - flag.ndim))


def select(flag: Array, if_true: Tree, if_false: Tree) -> Tree:
    """`where` over two pytrees; `flag` lines up with the leading axes of every leaf."""
    return jax.tree.map(lambda a, b: jnp.where(pad_rank(flag, a), a, b), if_true, if_false)


def is_key(leaf: Any) -> bool:
    return jnp.issubdtype(getattr(leaf, "dtype", float), jax.dtypes.prng_key)


def to_numpy(tree: Tree) -> Tree:
    """`tree` with NumPy leaves, and PRNG keys as their bits."""
    return jax.tree.map(lambda x: np.asarray(jax.random.key_data(x) if is_key(x) else x), tree)


def is_traced(value: Any) -> bool:
    """Whether any leaf is a tracer, whose value cannot be checked."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


def traceable_method(owner: Any, name: str) -> jax.tree_util.Partial:
    """`owner`'s method as an argument for `jit`. If `owner` is a pytree, its leaves are traced."""
    if jax.tree_util.all_leaves([owner]):
        return jax.tree_util.Partial(owner if name == "__call__" else getattr(owner, name))
    return jax.tree_util.Partial(getattr(type(owner), name), owner)


def strongly_typed(tree: Tree) -> Tree:
    """`tree` with array leaves of no weak type, which would make a loop compile twice."""

    def convert(leaf: Any) -> Array:
        array = jnp.asarray(leaf)
        return array.astype(array.dtype) if jax.typeof(array).weak_type else array

    return jax.tree.map(convert, tree)


def all_finite(tree: Any) -> Array:
    real = [x for x in jax.tree.leaves(tree) if jnp.issubdtype(jnp.result_type(x), jnp.floating)]
    return jnp.isfinite(jnp.concatenate([jnp.zeros(1), *map(jnp.ravel, real)])).all()


def named_leaves(tree: Any) -> dict[str, Any]:
    """Each leaf by its dotted path, such as `policy.params.value.bias`."""
    pairs = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in pairs}
