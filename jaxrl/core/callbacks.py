"""Calls from a compiled program to Python."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback


def call_host(function: Callable[..., Any], results: Any, *arrays: Any) -> Any:
    """`function(*arrays)` in NumPy, whose results have the shapes and dtypes of `results`.

    A whole `vmap` is one call, with its axes in front of every argument and result. The arguments
    may be views of XLA's memory, so `function` must neither change nor keep them.
    """

    def fill(_: Any, buffers: Any, *given: Any) -> None:
        found = function(*map(np.asarray, given))
        for buffer, value in zip(jax.tree.leaves(buffers), jax.tree.leaves(found), strict=True):
            np.asarray(buffer)[...] = value

    def copy(*given: Any) -> Any:
        found = function(*map(np.asarray, given))
        return jax.tree.map(lambda value, like: np.asarray(value, like.dtype), found, results)

    return jax.lax.platform_dependent(
        *arrays,
        # Working on XLA's own buffers, this takes a twentieth of the time of `pure_callback`.
        cpu=buffer_callback(fill, results, vmap_method="broadcast_all"),
        default=lambda *given: jax.pure_callback(
            copy, results, *given, vmap_method="broadcast_all"
        ),
    )
